"""Models that cannot be used, files that must not be trusted, and real weights."""

import dataclasses
import json
import shutil
import types

import huggingface_hub
import pytest
import safetensors.torch
import transformers

import onmt
from onmt.bin.release_model import main as release
from onmt.bin.translate import main as translate
from onmt.checkpoint.opening import open_model
from onmt.checkpoint.storage import load_checkpoint, save_checkpoint
from onmt.errors import UserError
from onmt.hub_names import is_pretrained
from tests.pretrained.families import generate, sentences
from tests.support import flags, write

pytestmark = pytest.mark.xdist_group("pretrained")
T5_SMALL = "google-t5/t5-small"


@pytest.fixture
def copied(tiny, tmp_path):
    """`copied(**settings)`: a T5's folder, with those in its config."""

    def folder(**settings):
        path = shutil.copytree(tiny("t5"), tmp_path / "copy")
        (path / "config.json").write_text(json.dumps(json.loads((path / "config.json").read_bytes()) | settings))
        return path

    return folder


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model_type": "gpt2"}, "decoder-only"),
        ({"model_type": "bert"}, "encoder alone"),
        ({"model_type": "pegasus"}, "has no adapter"),
        ({"model_type": "IndicTrans", "auto_map": {"AutoConfig": "code.Config"}}, "never run"),
        ({"quantization_config": {}}, "quantised"),
        ({"d_model": "wide"}, "config is not valid"),
        ({"d_ff": 50}, "do not fit its config"),
        ({"num_decoder_layers": 3}, "lacks 13 of its weights"),
        ({"num_layers": 10**9}, "far larger model"),
        ({"vocab_size": 10**10}, "limit of"),
    ],
)
def test_another_kind_of_model_is_refused_with_its_cause(copied, settings, message):
    with pytest.raises(UserError, match=message):
        onmt.Translator.load(copied(**settings), tgt_lang="de")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("model.safetensors", None, "no weights"),
        ("model.safetensors", "cut off" * 10**5, "damaged"),
        ("tokenizer.json", None, "no tokenizer"),
        ("tokenizer.json", "{", "tokenizer of .* cannot be loaded"),
        ("config.json", "[", "damaged"),
        ("adapter_config.json", "{}", "peft adapters"),
    ],
    ids=range(6),
)
def test_a_missing_or_damaged_file_is_named(copied, name, content, message):
    path = copied() / name
    path.unlink() if content is None else path.write_text(content)
    with pytest.raises(UserError, match=message):
        onmt.Translator.load(path.parent, tgt_lang="de")


def test_code_in_a_models_folder_never_runs(copied, tiny):
    classes = {"AutoConfig": "code.A", "AutoModelForSeq2SeqLM": "code.B", "AutoTokenizer": ["code.C", None]}
    folder = copied(auto_map=classes, attn_implementation="someone/kernel", _attn_implementation="someone/kernel")
    settings = json.loads((folder / "tokenizer_config.json").read_bytes())
    (folder / "tokenizer_config.json").write_text(json.dumps(settings | {"auto_map": classes}))
    (folder / "code.py").write_text("raise SystemExit('it ran')")
    found, expected = (
        onmt.Translator.load(each, tgt_lang="de").translate(["dog cat"]) for each in (folder, tiny("t5"))
    )
    assert found == expected


def test_sharded_weights_and_an_output_layer_of_its_own_survive_new_rows(copied, fine_tuning, tmp_path):
    """As in Flan-T5, whose config says that the tables are not tied."""
    folder = copied(tie_word_embeddings=False, scale_decoder_outputs=False)
    weights = safetensors.torch.load_file(folder / "model.safetensors")
    safetensors.torch.save_file({"lm_head.weight": weights["shared.weight"].flip(0)}, folder / "head.safetensors")
    (folder / "model.safetensors").rename(folder / "rest.safetensors")
    shards = dict.fromkeys(weights, "rest.safetensors") | {"lm_head.weight": "head.safetensors"}
    (folder / "model.safetensors.index.json").write_text(json.dumps({"metadata": {}, "weight_map": shards}))
    run = onmt.train(fine_tuning("t5", "inh", train_from=str(folder), lora_rank=2, learning_rate=0, train_steps=1))
    release(["-m", str(run.last_checkpoint), "-o", str(tmp_path / "out"), "--format", "huggingface"])
    before, after = (transformers.AutoModelForSeq2SeqLM.from_pretrained(each) for each in (folder, tmp_path / "out"))
    assert after.config.scale_decoder_outputs is False
    for name in ("shared.weight", "lm_head.weight"):
        assert after.get_parameter(name)[:20].equal(before.get_parameter(name)[:20])


@pytest.mark.parametrize(("kind", "lead"), [("mt5", "translate English to German:"), ("t5", "<2de>")])
def test_mt5_takes_a_prompt_and_madlad_a_tag(tmp_path, kind, lead):
    pieces = ["<pad>", "</s>", "<unk>", "▁", *sorted(set("translateEnglishtoGerman:dog")), *[lead] * (kind == "t5")]
    tokenizer = transformers.T5Tokenizer(vocab=[(piece, -1.0) for piece in pieces], extra_ids=0)
    sizes = {"vocab_size": len(pieces), "d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 1, "num_heads": 2}
    config = transformers.AutoConfig.for_model(kind, decoder_start_token_id=0, **sizes)
    network = transformers.AutoModelForSeq2SeqLM.from_config(config).eval()
    for part in (tokenizer, network):
        part.save_pretrained(tmp_path)
    batch = tokenizer([f"{lead} dog"], text_target=["dog"], return_tensors="pt")
    expected = -network(**batch).loss.item() * batch.labels.size(1)
    for engine in ("pytorch", "ctranslate2"):
        translator = onmt.Translator.load(tmp_path, src_lang="en", tgt_lang="de", engine=engine)
        assert translator.score(["dog"], ["dog"]) == pytest.approx([expected], abs=1e-3)


def test_a_checkpoint_cannot_have_a_private_model_released(fine_tuning, tiny, tmp_path):
    checkpoint = load_checkpoint(onmt.train(fine_tuning("t5", lora_rank=2, train_steps=1)).last_checkpoint)
    for revision, message in (("", "no revision"), ("guessed", "have changed")):
        base = checkpoint.base.model_copy(update={"revision": revision})
        save_checkpoint(dataclasses.replace(checkpoint, assets=checkpoint.assets | base.asset()), tmp_path / "odd.pt")
        with pytest.raises(UserError, match=message):
            open_model(tmp_path / "odd.pt").build_model()


def test_only_what_cannot_be_a_path_is_asked_of_the_hub(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs").mkdir()
    assert all(map(is_pretrained, [T5_SMALL, "facebook/nllb-200-3.3B@refs/pr/1"]))
    assert not any(map(is_pretrained, ["model", "runs/model", "gone/model.pt", "a/b/c", "./a/b", "/a/b", "runs"]))


@pytest.mark.parametrize(
    ("kind", "message"), [("GatedRepoError", "gated model"), ("RepositoryNotFoundError", "Check the name")]
)
def test_a_gated_or_missing_model_is_explained(monkeypatch, kind, message):
    def refuse(*_, **__):
        raise getattr(huggingface_hub.errors, kind)("No.", response=types.SimpleNamespace(headers={}, request=None))

    monkeypatch.setattr(huggingface_hub, "snapshot_download", refuse)
    with pytest.raises(UserError, match=message):
        onmt.Translator.load("someone/something")


def test_t5_small_translates_as_in_transformers(tmp_path):
    try:
        checkpoint = open_model(T5_SMALL)
    except UserError as error:
        pytest.skip(f"t5-small cannot be downloaded: {error}")
    assert len(checkpoint.base.revision) == 40
    lines = ["The house is wonderful.", "Two children play in the garden.", *sentences("en", 1)]
    files = {"src": write(tmp_path / "in", lines), "output": str(tmp_path / "out")}
    translate(flags({"model": T5_SMALL, "beam_size": 2, "tgt_lang": "de", **files}))
    found = (tmp_path / "out").read_text(encoding="utf-8").splitlines()
    assert found[0] == "Das Haus ist wunderbar." and found == generate("t5", T5_SMALL, lines, "de", beam=2)
