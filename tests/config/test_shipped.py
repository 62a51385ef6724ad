"""The configs and experiment files that come with the project."""

import re

import pytest

import onmt
from onmt.bin import experiment
from onmt.config.train_config import TrainConfig, given_options
from onmt.losses.registry import loss_options
from tests.support import ROOT, sample_lines, write

PAPERS = sorted((ROOT / "config" / "papers").glob("*.yaml"))
EXPERIMENTS = sorted((ROOT / "config" / "experiments").glob("*.yaml"))


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """A working directory in which every corpus that a shipped file names is a little of the sample."""
    (tmp_path / "config").symlink_to(ROOT / "config")
    for path in (ROOT / "config").rglob("*.yaml"):
        for name in re.findall(r"corpora/[\w/.-]+\.\w+", path.read_text(encoding="utf-8")):
            write(tmp_path / name, [name, *sample_lines("train.en" if name.endswith(".en") else "train.fr", 15)])
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "path", [*PAPERS, *sorted((ROOT / "config").glob("multi30k*.yaml"))], ids=lambda path: path.stem
)
def test_a_config_trains_when_narrowed(checkout, path):
    """Everything but the widths and mBERT, which other tests cover."""
    config = TrainConfig.parse(given_options(path, {}))
    assert len(loss_options(config.objective)) >= 2
    narrow = {
        "hidden_size": 32,
        "word_vec_size": 32,
        "transformer_ff": 16,
        "src_contextual_model": None,
        "device": "cpu",
    }
    result = onmt.train(path, **narrow, train_steps=1, **({"embeddings_type": "random"} if "bert" in path.stem else {}))
    assert result.step == 1 and "BLEU" in result.best_scores


# Distinct models for one seed: the papers' rows, and the baselines.
MODELS = {
    "jung_figure8": 28,
    "jung_table8": 12,
    "jung_table9": 12,
    "jung_table11": 12,
    "misaligned": 2,
    "multi30k_fine_tuning": 4,
    "multi30k_recipe": 1,
    "multi30k_multilingual": 2,
    "multi30k": 4,
    "multi30k_losses": 5,
    "multi30k_bag_of_words": 3,
    "multi30k_consistency": 2,
    "multi30k_embeddings": 16,
    "multi30k_lookup": 4,
}
MODELS |= {"li_table3": 18, "li_table4": 18, "li_table5": 9, "li_table6": 3, "li_table7": 12}


@pytest.mark.parametrize("path", EXPERIMENTS, ids=lambda path: path.stem)
def test_an_experiment_plans_the_papers_runs(checkout, capsys, path):
    assert experiment.main(["-config", str(path), "-dry_run", "-seeds", "1"]) == 0
    assert len(set(re.findall(r"seed1-\w+", capsys.readouterr().out))) == MODELS[path.stem]


def test_shipped_files_are_found_from_any_folder_and_the_users_own_come_first(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert experiment.main(["-config", "config/compare.yaml", "-dry_run"]) == 0
    assert len(set(re.findall(r"seed\d-\w+", capsys.readouterr().out))) == 9
    write(tmp_path / "config" / "multi30k_fr_en.yaml", ["heads: 2"])
    assert given_options("config/multi30k_fr_en.yaml", {}) == {"heads": 2}
    with pytest.raises(onmt.UserError, match=r"Cannot read config/none\.yaml"):
        given_options("config/none.yaml", {})
