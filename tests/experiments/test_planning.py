import shutil
import subprocess
import sys

import pytest

from onmt.errors import UserError
from tests.experiments.support import LENGTH_METRIC, MATCHING, experiment_file, plan, run
from tests.support import ROOT, sample_lines, write

TEST = {"src": "test.fr", "ref": "test.en"}
PLUGIN = """
from onmt.losses import Loss, register_loss

@register_loss("small_states")
class SmallStates(Loss):
    def forward(self, run):
        return run.encoder_states.square().sum() * {scale}
"""


def folders(path):
    return {arm.name: arm.runs[0].training.folder.name for arm in plan(path).arms}


@pytest.mark.parametrize("matching", [MATCHING, {"losses.sentence_matching.hidden_size": 8}])
def test_a_grid_sweeps_a_loss_option_over_one_baseline(tmp_path, matching):
    variants = {"baseline": {"losses": {}}, "matching": matching}
    grid = {"losses.sentence_matching.weight": [0.5, 2]}
    planned = plan(experiment_file(tmp_path, variants=variants, grid=grid, seeds=[1, 2]))
    assert [arm.config.objective.losses for arm in planned.arms] == [
        {},
        {"sentence_matching": {"hidden_size": 8, "weight": 0.5}},
        {},
        {"sentence_matching": {"hidden_size": 8, "weight": 2}},
    ]
    assert len(planned.jobs()) == 6


def test_a_bundle_brings_its_own_tests_and_a_variant_its_own_base(tmp_path):
    other = write(tmp_path / "other.yaml", ["base: base.yaml", "dropout: 0.4"])
    reverse = {"tests": {"back": {"src": str(tmp_path / "test.en"), "ref": str(tmp_path / "test.fr")}}}
    grid = {"pair": {"fr-en": None, "en-fr": reverse | {"batch_size": 4}}}
    arms = plan(experiment_file(tmp_path, grid=grid, variants={"a": {}, "b": {"base": other}})).arms
    assert [(list(arm.tests), arm.config.batches.batch_size, arm.config.init.dropout) for arm in arms] == [
        (["test"], 16, [0.1]),
        (["test"], 16, [0.4]),
        (["back"], 4, [0.1]),
        (["back"], 4, [0.4]),
    ]


def test_a_run_is_what_it_resolves_to(tmp_path):
    path = experiment_file(tmp_path)
    moved = shutil.copy(tmp_path / "train.fr", tmp_path / "moved.fr")
    same = {
        "default": {"losses": {"cross_entropy": {"weight": 1}}, "weight_decay": 0},
        "old name": {"rnn_size": "32"},
        "moved": {"data.sample.path_src": str(moved)},
        "logging": {"report_every": 3, "pressure_every": 7, "translate.beam_size": 3},
    }
    path = experiment_file(tmp_path, variants={"baseline": {}, **same, "other": {"rnn_size": 16}})
    before = folders(path)
    assert [name for name in before if before[name] != before["baseline"]] == ["other"]
    write(moved, ["Bonjour.", *sample_lines("train.fr", 300)[1:]])
    assert [name for name, folder in folders(path).items() if folder != before[name]] == ["moved"]


def test_after_train_from_a_default_that_is_given_differs_from_one_that_is_inherited(tmp_path):
    train = {"train_from": write(tmp_path / "start.pt", ["weights"])}
    path = experiment_file(tmp_path, train=train, variants={"inherits": {}, "drops": {"losses": {}}})
    assert len(set(folders(path).values())) == 2


def test_editing_a_plugin_reruns_its_variant_and_what_goes_on_from_it(tmp_path):
    plugin = write(tmp_path / "loss.py", [PLUGIN.format(scale=1)])
    own = {"plugins": [plugin], "losses": {"small_states": {}}}
    later = {"from": "own", "plugins": [], "losses": {}}
    path = experiment_file(tmp_path, variants={"baseline": {}, "later": later, "own": own})
    before = folders(path)
    write(tmp_path / "loss.py", [PLUGIN.format(scale=2)])
    assert [name for name, folder in folders(path).items() if folder != before[name]] == ["later", "own"]


@pytest.mark.parametrize(
    ("edited", "variant"),
    [
        ("table.pt.tokens", {"pre_word_vecs_enc": "table.pt"}),
        ("codes", {"src_onmttok_kwargs": {"mode": "aggressive", "bpe_model_path": "codes"}}),
        (
            "vectors/pooling/config.json",
            {"losses": {"semantic_regression": {"vectors": "vectors", "space": "embedding"}}},
        ),
        ("metric.py", {"select": "length"}),
    ],
)
def test_every_file_that_a_run_reads_is_part_of_its_identity(tmp_path, monkeypatch, edited, variant):
    monkeypatch.chdir(tmp_path)
    for name in ("table.pt", "table.pt.tokens", "codes", "vectors/pooling/config.json"):
        write(tmp_path / name, ["one"])
    evaluate = {"metrics": ["chrF"], "plugins": [write(tmp_path / "metric.py", [LENGTH_METRIC])]}
    path = experiment_file(tmp_path, variants={"baseline": {}, "reader": variant}, evaluate=evaluate)
    before = folders(path)
    write(tmp_path / edited, [(tmp_path / edited).read_text(), "# two"])
    assert [name for name, folder in folders(path).items() if folder != before[name]] == ["reader"]


def test_pressure_is_measured_only_where_that_changes_nothing(tmp_path):
    adaptive = {"losses": {"sentence_matching": {"pressure": 0.1}}}
    variants = {"plain": MATCHING, "adaptive": adaptive, "frozen": MATCHING | {"freeze_encoder": True}}
    arms = plan(experiment_file(tmp_path, variants=variants)).arms
    assert [arm.config.objective.pressure_every for arm in arms] == [25, 0, 0]


def test_what_would_mislead_is_noted(tmp_path):
    tests = {"dev": {"src": str(tmp_path / "valid.fr"), "ref": str(tmp_path / "valid.en")}}
    variants = {"baseline": {"dropout": 0}, "copy": {"dropout": 0}}
    notes = plan(experiment_file(tmp_path, tests=tests, variants=variants, grid={"dropout": [0.1, 0.2]})).notes
    for note, words in zip(notes, ["validation corpus", "same options", "changes no run"], strict=True):
        assert words in note


def test_test_sentences_that_training_sees_are_counted(tmp_path):
    path = experiment_file(tmp_path)
    write(tmp_path / "test.fr", [*(line.upper() for line in sample_lines("train.fr", 3)), *["Du jamais vu."] * 17])
    (note,) = plan(path).notes
    assert note.startswith("3 of the 20 sources of the test set test are in the training data")


def test_the_primary_test_set_is_the_first_fair_one_unless_one_is_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tests = {"dev": {"src": "valid.fr", "ref": "valid.en"}, "news": TEST, "talks": TEST | {"tgt_lang": "fr"}}
    planned = plan(experiment_file(tmp_path, tests=tests))
    assert (planned.primary_tests(planned.arms[0]), planned.metrics) == (["news"], ["chrF", "BLEU"])
    planned = plan(experiment_file(tmp_path, tests=tests, primary={"test": "talks", "metric": "meteor"}))
    assert (planned.primary_tests(planned.arms[0]), planned.metrics) == (["talks"], ["METEOR", "chrF", "BLEU"])
    assert "stem:snowball-fr" in planned.arms[0].tests["talks"].scorer.signatures["METEOR"]


def last(overrides):
    return {"variants": {"baseline": {}, "last": overrides}}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"tests": {"t": {"src": "test.fr", "ref": "valid.en"}}}, "same number of lines"),
        ({"tests": {"t": {"src": "empty", "ref": "empty"}}}, "empty or blank"),
        ({"tests": {"t": {"src": "test.fr"}}}, "tests.t.ref is required"),
        ({"tests": {"t": TEST | {"through": "de"}}}, "through needs tgt_lang"),
        ({"tests": {"t": TEST | {"through": "de", "tgt_lang": "en"}}}, "needs a model of several languages"),
        ({"tests": {"t": TEST | {"tgt_lang": "de"}}, "train": {"tgt_lang": "en"}}, "only into en"),
        ({"primary": {"test": "tset"}}, "Did you mean 'test'"),
        ({"translate": {"mbr": "chrG"}}, "Did you mean 'chrF'"),
        ({"tests": {}}, "give a test set"),
        ({"evaluate": {"metrics": ["BLUE"]}}, "Did you mean 'BLEU'"),
        ({"select": "BLUE"}, "Did you mean 'BLEU'"),
        ({"select": "BLEU", "train": {"data.valid": None}}, "needs a validation corpus"),
        ({"seeds": [1, 1]}, "distinct"),
        ({"varaints": {}}, "Did you mean 'variants'"),
        ({"grid": {"dropout": []}}, "no values"),
        ({"grid": {"dropout": [0.1, 0.1]}}, "twice"),
        ({"grid": {"size": {"small": 1}}}, "names that each hold overrides"),
        ({"grid": {"seed": [1, 2]}}, "`seeds`"),
        ({"translate": {"beam_size": 0}}, "beam_size"),
        ({"base": "nowhere.yaml"}, "Cannot read nowhere.yaml"),
        (last({"data.sample.path_tgt": "test.en"}), "same number of lines"),
        (last({"heads": 5}), "Variant last: hidden_size (32) must be a multiple of heads"),
        (last({"losses": {"sentence_maching": {}}}), "Did you mean 'sentence_matching'"),
        (last({"embeddings_type": "GloVe", "src_embeddings": "glove.txt"}), "no file glove.txt"),
        (last({"freeze_encoder": True, "losses.sentence_matching.pressure": 1}), "does not go with freeze_encoder"),
        (last({"from": "baselin"}), "Did you mean 'baseline'"),
        (last({"from": "last"}), "leads back"),
        (last({"evaluate.lowercase": True}), "scored alike"),
    ],
)
def test_faults_are_refused_before_anything_is_written(tmp_path, monkeypatch, capsys, changes, message):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "empty", [])
    assert run(experiment_file(tmp_path, **changes)) in (1, 2)
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_users_results_are_not_replaced(tmp_path, capsys):
    write(tmp_path / "out" / "results.csv", ["mine"])
    assert run(experiment_file(tmp_path)) == 1
    assert "results.csv would be replaced" in capsys.readouterr().err
    assert (tmp_path / "out" / "results.csv").read_text() == "mine\n"


def test_an_input_is_not_replaced_by_the_results(tmp_path, capsys):
    assert run(experiment_file(tmp_path), "-report_only") == 0
    source = write(tmp_path / "out" / "results.md", sample_lines("test.fr", 20))
    assert run(experiment_file(tmp_path), "-report_only", "-tests.test.src", source) == 2
    assert "is also an input" in capsys.readouterr().err


def test_a_dry_run_lists_the_runs_and_flags_reach_into_the_file(tmp_path, capsys):
    flags = ["-dry_run", "-seeds", "4", "5", "-variants.matching", "null", "-variants.very wide.heads", "4"]
    assert run(experiment_file(tmp_path), *flags) == 0
    *runs, total = capsys.readouterr().out.splitlines()
    assert [line.split("  ")[-1] for line in runs] == [
        f"{variant}, seed {seed}" for variant in ("baseline", "very wide") for seed in (4, 5)
    ]
    assert "4 of 4 models" in total
    assert not (tmp_path / "out").exists()


def test_the_shipped_comparison_plans_nine_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    assert run("config/compare.yaml", "-dry_run", "-output", str(tmp_path)) == 0
    assert "9 of 9 models" in capsys.readouterr().out


def test_help_needs_no_heavy_library():
    code = "import sys, onmt.bin.experiment; print({'torch', 'numpy', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("variant", "message"),
    [
        ({"from": "baseline", "hidden_size": 64}, "hidden_size.*no effect"),
        ({"from": "baseline", "embeddings_type": "random"}, "embeddings_type would have no effect"),
        ({"translate": {"engine": "ctranslate2", "random_sampling_topk": 5}}, "random_sampling_topk"),
        ({"transforms": ["moses"], "src_lang": ""}, "src_lang"),
    ],
)
def test_a_variant_that_could_not_do_what_it_says_is_refused(tmp_path, variant, message):
    with pytest.raises(UserError, match=message):
        plan(experiment_file(tmp_path, variants={"baseline": {}, "other": variant}))


def test_a_swept_baseline_and_a_test_set_that_was_trained_on_get_notes(tmp_path):
    tests = {"seen": {"src": str(tmp_path / "train.fr"), "ref": str(tmp_path / "train.en")}}
    options = {
        "variants": {"a": {}, "b": {"dropout": 0}},
        "grid": {"losses.bag_of_words.weight": [1, 2]},
        "tests": tests,
    }
    notes = " ".join(plan(experiment_file(tmp_path, **options)).notes)
    assert "The baseline has bag_of_words too" in notes and "seen is also the training" in notes
