"""Configs and flags as people write them."""

import logging
import subprocess
import sys
from typing import Annotated, Literal

import pytest

from onmt import paths
from onmt.bin import train
from onmt.config.base import Options, option
from onmt.config.flags import choices, parse_flags
from onmt.config.train_config import TrainConfig, given_options
from onmt.config.yaml_file import parse_value, read_config
from onmt.errors import ConfigError, UserError, import_extra
from tests.support import flags, tiny_config, write

DATA = "data: {a: {path_src: a.fr, path_tgt: a.en, transforms: [lowercase]}, valid: {path_src: v.fr, path_tgt: v.en}}"


def load(folder, lines, *words):
    arguments = ["-config", write(folder / "config.yaml", [DATA, *lines]), *words]
    values = parse_flags(arguments, "", list(TrainConfig.groups().values()), config_reader=read_config)
    return TrainConfig.parse(given_options(values, {}))


def test_lenient_values(tmp_path):
    lines = ["batch_size: 1", "batch_size: 2", "dropout: 0.2", "share_vocab: 'true'", "learning_rate: 1e-3"]
    lines += ["train_steps: 1e5", "src_onmttok_kwargs: \"{'mode': 'space', 'joiner_annotate': True}\"", "src_lang: no"]
    lines += ["bridge: yes", "seed:", "train_from: ''", "copy_attn: 'false'", "save_model: 2024-01-02"]
    options = load(tmp_path, lines).flat()
    expected = {"batch_size": 2, "dropout": [0.2], "share_vocab": True, "learning_rate": 0.001, "train_steps": 100000}
    expected |= {"src_onmttok_kwargs": {"mode": "space", "joiner_annotate": True}, "src_lang": "no", "bridge": True}
    assert options == options | expected | {"seed": -1, "train_from": None, "save_model": "2024-01-02"}


def test_numbers_are_decimal_and_names_keep_their_digits(tmp_path):
    lines = ["train_steps: 010", "valid_steps: 1_000", "save_model: 2024_01", "learning_rate: 010", "src_prefix: 007"]
    options = load(tmp_path, lines, "-data.a.weight", "011").flat()
    expected = {"train_steps": 10, "valid_steps": 1000, "save_model": "2024_01", "learning_rate": 10}
    assert options == options | expected | {"src_prefix": "007"} and options["data"]["a"]["weight"] == 11


def test_a_tilde_is_the_home_folder_in_every_path(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    write(tmp_path / "common.yaml", [DATA, "save_model: ~/runs/model", "data.a.path_src: ~/a.fr", "src_prefix: ~x"])
    lines = ["base: ~/common.yaml", "plugins: [~/loss.py]", "src_onmttok_kwargs: {bpe_model_path: ~/codes}"]
    write(tmp_path / "configs" / "mine.yaml", lines)
    options = TrainConfig.parse(given_options("~/configs/mine.yaml", {})).flat()
    found = [options["save_model"], options["data"]["a"]["path_src"], *options["plugins"]]
    found += options["src_onmttok_kwargs"].values()
    assert found == [f"{tmp_path}/{name}" for name in ("runs/model", "a.fr", "loss.py", "codes")]
    assert options["src_prefix"] == "~x"


def test_aliases_and_merges_share_options():
    assert parse_value("{a: &c {x: 1, y: 2}, b: {<<: *c, y: 3}, c: *c}") == {
        "a": {"x": 1, "y": 2},
        "b": {"x": 1, "y": 3},
        "c": {"x": 1, "y": 2},
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[&a0 x" + "".join(f", &a{n + 1} [{f'*a{n}, ' * 9}]" for n in range(12)) + "]", "aliases expand past"),
        ("[&a0 {x: 1}" + "".join(f", &a{n + 1} {{<<: [*a{n}, *a{n}]}}" for n in range(40)) + "]", "aliases expand"),
        ("[&a0 x" + "".join(f", &a{n + 1} [*a{n}]" for n in range(99)) + "]", "nested deeper"),
        ("[" * 600 + "]" * 600, "nested deeper"),
        ("{'a': " * 600 + "1" + "}" * 600, "nested deeper"),
    ],
    ids=["aliases", "merges", "chain", "lists", "mappings"],
)
def test_a_value_past_the_limits_is_refused_in_a_file_and_in_a_flag(tmp_path, text, message):
    for lines, words in (([f"losses: {text}"], []), ([], ["-losses", text])):
        with pytest.raises(ConfigError, match=message) as refusal:
            load(tmp_path, lines, *words)
        assert len(str(refusal.value)) < 500


@pytest.mark.parametrize("values", [{"seed": "x" * 10**6}, {"accum_count": ["x"] * 1000}, {"seed": [[1] * 999] * 999}])
def test_a_message_stays_short_whatever_the_value(tmp_path, values):
    with pytest.raises(ConfigError) as refusal:
        TrainConfig.parse(tiny_config(tmp_path) | values)
    assert len(str(refusal.value)) < 2000


def test_options_are_seen_through_type_aliases():
    type Kind = Literal["a", "b"]
    type Maybe[Value] = Value | None
    type Names = Annotated[list[Kind], "any number"]

    class Aliased(Options):
        limit: Maybe[int] = option(5, "")
        names: Names = option([], "")

    assert Aliased.parse({"limit": None, "names": "a"}).model_dump() == {"limit": None, "names": ["a"]}
    assert Aliased.parse({"limit": "1e3"}).limit == 1000
    assert choices(Aliased.model_fields["names"].annotation) == ["a", "b"]


def test_an_undefined_type_in_a_plugins_options_is_named():
    class Careless(Options):
        margin: Undefined = option(1, "")  # noqa: F821

    with pytest.raises(ConfigError, match=r"losses.mine: .*Careless.*'Undefined' is not defined"):
        Careless.parse({}, under="losses.mine")


@pytest.mark.parametrize("ask", [paths.exists, paths.is_file, paths.is_dir])
def test_a_path_that_cannot_be_examined_is_not_taken_for_a_missing_one(tmp_path, ask):
    (tmp_path / "loop").symlink_to("loop")  # unlike a closed folder, this stops root too
    with pytest.raises(UserError, match=r"Cannot read .*loop"):
        ask(tmp_path / "loop")
    assert not any(map(ask, [tmp_path / "absent", f"{__file__}/below", "x" * 5000, "\0"]))


def test_flags_override_the_file_and_dots_reach_into_mappings(tmp_path):
    lines = ["seed: 1", "losses: {sentence_matching: {distance: cosine}, bag_of_words: {}}"]
    words = "--seed -5 -losses.sentence_matching.weight 0.5 -losses.bag_of_words null -losses.consistency {} -bridge"
    config = load(tmp_path, lines, *words.split(), "-accum_count", "2", "4", "--accum_steps=[0,9]")
    assert config.objective.losses == {"sentence_matching": {"distance": "cosine", "weight": 0.5}, "consistency": {}}
    assert (config.run.seed, config.model.bridge, config.batches.accum_count) == (-5, True, [2, 4])


def test_train_src_replaces_every_corpus_and_keeps_the_transforms(tmp_path):
    data = load(tmp_path, [], "-train_src", "s", "-train_tgt", "t").flat()["data"]
    assert data == {"train": {"path_src": "s", "path_tgt": "t", "transforms": ["lowercase"], "weight": 1}}


def test_a_config_can_build_on_others(tmp_path):
    write(tmp_path / "shared" / "common.yaml", ["seed: 4", "batch_size: 3", "losses: {bag_of_words: {}}"])
    config = load(tmp_path, ["base: shared/common.yaml", "seed: 5", "losses.bag_of_words.weight: 2"])
    assert (config.run.seed, config.batches.batch_size, config.objective.losses) == (
        5,
        3,
        {"bag_of_words": {"weight": 2}},
    )


def test_version_2_names_are_mapped_and_harmless_keys_noted(tmp_path, caplog):
    lines = ["encoder_type: transformer", "decoder_type: transformer", "rnn_size: 512", "heads: 8", "queue_size: 9"]
    with caplog.at_level(logging.INFO):
        config = load(tmp_path, [*lines, "max_generator_batches: 2"], "-fix_word_vecs_enc")
    assert (config.model.width, config.model.src_word_vec_size, config.embeddings.freeze_word_vecs_enc) == (
        512,
        512,
        True,
    )
    assert "'rnn_size' is now called 'hidden_size'" in caplog.text
    assert "no effect here: queue_size, max_generator_batches" in caplog.text


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("lable_smoothing: 0.1", "Unknown option 'lable_smoothing'. Did you mean 'label_smoothing'"),
        ("data.a.path_scr: x", "data.a: unknown option 'path_scr'. Did you mean 'path_src'"),
        ("data.a.path_align: x", "path_align.*supervised alignment"),
        ("copy_attn: true", "copy_attn.*copy attention"),
        ("lambda_coverage: 1", "coverage loss"),
        ("embeddings_type: bert-base-uncased", "both_embeddings: bert-base-uncased"),
        ("model_task: lm", "decoder-only"),
        ("lora_layers: [w_1]", "LoRA"),
        ("encoder_type: cnn", "encoder_type: 'cnn'"),
        ("transforms: [switchout]", "transforms: 'switchout'"),
        ("max_relative_positions: -2", "ALiBi"),
        ("batch_size: many", "batch_size: 'many'"),
        ("src_vocab_size: 1e9", "src_vocab_size.*2000000"),
        ("decoder_type: transformer", "multiple of heads"),
        ("share_embeddings: true", "share_vocab"),
        ("valid_src: v", "valid_src and valid_tgt"),
        ("seed: [1", r"config.yaml, line 2"),
        ("base: config.yaml", "leads back"),
        ("data: {}", "line 2: 'data' is given twice"),
        ("x: {corpus_1: {path_src: a}, corpus_1: {path_src: b}}", "line 2: 'corpus_1' is given twice"),
        ("data.b: {path_src: a, path_tgt: b, path_src: c}", "'path_src' is given twice"),
        ("seed: &a [*a]", "inside its own value"),
        ("seed:\xa01", "Line 2 has a no-break space"),
        ("seed: !!float one", "not valid YAML"),
        ("train_steps: 1:30", "'1:30' is not valid"),
    ],
)
def test_a_bad_option_is_named(tmp_path, line, message):
    with pytest.raises(ConfigError, match=message):
        load(tmp_path, [line])


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ({"lr": 1}, 2, "Unknown option 'lr'"),
        ({"losses.sentence_matchin": {}}, 2, "Did you mean 'sentence_matching'"),
        ({"losses.sentence_matching.distance": "l3"}, 2, "losses.sentence_matching.distance: 'l3'"),
        ({"valid_metrics": "BLUE"}, 2, "BLUE"),
        ({"transforms": "moses"}, 2, "src_lang"),
        ({"transforms": "sentencepiece", "src_subword_model": "nowhere.model"}, 1, "nowhere.model"),
        ({"data.valid.path_src": "nowhere.fr"}, 1, "Cannot read nowhere.fr"),
        ({"data.sample.path_tgt": __file__}, 1, "same number of lines"),
        ({"embeddings_type": "GloVe", "src_embeddings": __file__}, 1, "test_options.py, line"),
        ({"train_from": __file__}, 1, "not a checkpoint"),
        ({"world_size": 8, "gpu_ranks": list(range(8))}, 2, "asks for 8 GPUs"),
        ({"world_size": 2, "gpu_ranks": [0]}, 2, "gpu_ranks lists 1"),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else "",
)
def test_bad_input_gets_one_message_before_any_training(tmp_path, capsys, options, status, message):
    assert train.main(flags(tiny_config(tmp_path) | options)) == status
    errors = [line for line in capsys.readouterr().err.splitlines() if line.startswith("error: ")]
    assert len(errors) == 1 and message in errors[0]
    assert not list(tmp_path.glob("model_*"))


@pytest.mark.parametrize(
    "name",
    [
        "train",
        "translate",
        "build_vocab",
        "evaluate",
        "experiment",
        "average_models",
        "release_model",
        "server",
        "import_embeddings",
        "get_data",
    ],
)
def test_help_does_not_import_torch(name):
    words = [sys.executable, "-X", "importtime", "-m", f"onmt.bin.{name}", "-h"]
    finished = subprocess.run(words, capture_output=True, text=True, check=True)
    assert finished.stdout.startswith("usage:") and "pydantic" in finished.stderr
    assert not any(line.endswith(" torch") for line in finished.stderr.splitlines())


def test_an_old_name_overrides_the_file_like_a_new_one(tmp_path):
    assert load(tmp_path, ["hidden_size: 256"], "-rnn_size", "512").model.width == 512


def test_a_mapping_may_be_a_python_literal(tmp_path):
    config = load(tmp_path, ["src_onmttok_kwargs: \"{'lang': None}\""])
    assert config.transforms.src_onmttok_kwargs == {"lang": None}


def test_a_missing_extra_is_named_when_it_is_needed(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(UserError, match=r"pip install '\.\[bert\]'"):
        import_extra("transformers", "bert")
