"""Runs that start from a Hugging Face model, and the commands that take one."""

import importlib
import itertools
import json
import re
import shutil
import subprocess
import sys

import pytest
import torch
from fastapi.testclient import TestClient

import onmt
from onmt.bin.experiment import main as experiment
from onmt.bin.release_model import main as release
from onmt.bin.score import main as score
from onmt.bin.train import main as train
from onmt.checkpoint.storage import load_checkpoint
from onmt.config.server import RequestLimits
from onmt.errors import UserError
from onmt.language_codes import closest_code
from onmt.losses import ForwardPass
from onmt.server.app import create_app
from onmt.server.conf import single_model
from onmt.server.served_model import ServedModel
from onmt.training import run
from onmt.training.fine_tuning import new_tokens
from tests.pretrained.families import sentences
from tests.support import ROOT, flags, write
from tests.training.runs import EVERY_LOSS, assert_same_state, records, weights

pytestmark = pytest.mark.xdist_group("pretrained")
LINES = sentences("en", 8, 999)


@pytest.mark.parametrize(("family", "rank", "dtype"), [("t5", 2, "bf16"), ("nllb", 0, "fp32")])
@pytest.mark.usefixtures("any_cpu_takes_bf16")
def test_every_loss_trains_and_a_resumed_run_is_the_same(fine_tuning, tiny, tmp_path, family, rank, dtype):
    losses = (
        EVERY_LOSS | {"simcut": {}, "cross_const": {}} | ({} if rank else {"distillation": {"teacher": tiny(family)}})
    )
    options = fine_tuning(family, "inh" if rank else "de", lora_rank=rank, losses=losses, model_dtype=dtype)
    whole = onmt.train(options, save_checkpoint_steps=2, report_every=1, average_decay=0.1)
    assert all(records(whole)[-1][f"loss/{name}"] > 0 for name in losses)
    assert {"BLEU", "chrF"} <= whole.best_scores.keys()

    (tmp_path / "again").mkdir()
    shutil.copy(tmp_path / "run/m_step_2.pt", tmp_path / "again")
    kept = {key: value for key, value in options.items() if key.endswith(("_src", "_tgt"))}
    resumed = onmt.train(kept, train_from="latest", save_model=str(tmp_path / "again/m"))
    assert_same_state(whole.last_checkpoint, resumed.last_checkpoint)


def test_two_ranks_take_one_ranks_updates(fine_tuning, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")
    options = fine_tuning("marian", "inh", lora_rank=2, dropout=0, optim="sgd", learning_rate=0.1, valid_metrics=[])
    one = onmt.train(options, accum_count=2)
    two = onmt.train(options, world_size=2, gpu_ranks=[0, 1], device="cpu", save_model=str(tmp_path / "two/m"))
    assert all(each.any() for each in weights(one).values())
    torch.testing.assert_close(weights(two), weights(one), atol=1e-5, rtol=1e-4)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
@pytest.mark.parametrize(("family", "rank"), [("t5", 2), ("nllb", 2), ("marian", 0)])
def test_a_gpu_fine_tunes_and_translates_as_the_cpu_does(fine_tuning, tmp_path, family, rank):
    options = fine_tuning(family, "inh", lora_rank=rank, dropout=0, attention_dropout=0, report_every=1)
    cpu, gpu, half = (
        onmt.train(options, device=device, model_dtype=dtype, save_model=str(tmp_path / device / dtype))
        for device, dtype in (("cpu", "fp32"), ("cuda", "fp32"), ("cuda", "bf16"))
    )
    assert records(gpu)[-1]["ppl"] == pytest.approx(records(cpu)[-1]["ppl"], rel=1e-2)
    assert records(half)[-1]["ppl"] == pytest.approx(records(cpu)[-1]["ppl"], rel=0.2)
    found, expected = (onmt.Translator.load(gpu.checkpoint, device=each).translate(LINES) for each in ("cuda", "cpu"))
    assert found == expected


def test_without_a_config_a_fine_tune_gains_and_keeps_the_other_languages(fine_tuning, tiny, tmp_path):
    options = fine_tuning("nllb", lora_rank=4, losses={"sentence_matching": {}})
    del options["train_steps"]
    assert not train(flags(options))
    best, targets = tmp_path / "run/m_best.pt", sentences("de", 8, 999)
    before, after = onmt.Translator.load(tiny("nllb"), src_lang="en", tgt_lang="de"), onmt.Translator.load(best)
    learnt = sentences("en", 96, 500), sentences("de", 96, 500)
    assert load_checkpoint(best).step == 18 and sum(after.score(*learnt)) > sum(before.score(*learnt))
    assert after.read_all(["dog"], tgt_lang="zh-TW")[0].prefix == ["zho_Hant"]

    files = {"src": write(tmp_path / "a", LINES), "tgt": write(tmp_path / "b", targets), "output": str(tmp_path / "c")}
    score(flags({"model": str(best), **files}))
    first = [float(each) for each in (tmp_path / "c").read_text().split()[:2]]
    words = len(after.read_all(LINES[:1], targets[:1], whole=True)[0].prefix)  # the end symbol in the code's place
    assert first == pytest.approx([after.score(LINES, targets)[0] / words, after.match(LINES, targets)[0]], abs=1e-4)


def test_the_tutorials_three_commands_lead_to_a_released_folder(tiny, tmp_path, monkeypatch):
    """A tiny model stands in for the Hub's, and translates the other way."""
    monkeypatch.chdir(tmp_path)
    for split, language in itertools.product(("train", "valid", "test"), ("fr", "en")):
        write(tmp_path / f"prepared/{split}.{language}", sentences(language, 8))
    (block,) = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(encoding="utf-8"), re.DOTALL)
    lines = block.replace("\\\n", "").replace("Helsinki-NLP/opus-mt-fr-en", tiny("marian")).splitlines()
    for command, *words in map(str.split, lines):
        assert not importlib.import_module(f"onmt.bin.{command.removeprefix('onmt_')}").main(words)
    found = onmt.Translator.load("tuned").translate(sentences("fr", 8))
    assert len(lines) == 3 and found == (tmp_path / "tuned.en").read_text(encoding="utf-8").splitlines()


def test_several_directions_need_no_tags_in_the_text(fine_tuning, tmp_path):
    options = fine_tuning("m2m100")
    corpus = {"path_src": options.pop("train_src"), "path_tgt": options.pop("train_tgt"), "both_ways": True}
    checkpoint = onmt.train(options, data={"both": corpus}).last_checkpoint
    (source,) = onmt.Translator.load(checkpoint, src_lang="deu").read_all(["Hund"], tgt_lang="en")
    assert (source.tokens[0], source.prefix) == ("__de__", ["__en__"])
    with pytest.raises(UserError, match="src_lang: the model needs it"):
        onmt.Translator.load(checkpoint, tgt_lang="en").translate(["Hund"])


def test_adapters_find_their_base_model_and_notice_another(fine_tuning, tiny, tmp_path):
    base = shutil.copytree(tiny("mbart50"), tmp_path / "base")
    checkpoint = onmt.train(fine_tuning("mbart50", lora_rank=2, train_from=str(base))).last_checkpoint
    release(["-m", str(checkpoint), "-o", str(tmp_path / "whole.pt")])
    found = onmt.Translator.load(checkpoint).translate(LINES)
    moved = checkpoint.parent / "base"
    moved.mkdir()
    shutil.copy(base / "model.safetensors", moved)  # all that the Hub is asked for on another machine
    shutil.rmtree(base)
    assert onmt.Translator.load(checkpoint).translate(LINES) == found
    shutil.copy(f"{tiny('mbart')}/model.safetensors", moved)
    with pytest.raises(UserError, match="weights have changed"):
        onmt.Translator.load(checkpoint)
    assert onmt.Translator.load(tmp_path / "whole.pt").translate(LINES) == found
    with pytest.raises(UserError, match="--format huggingface"):
        onmt.train(fine_tuning("mbart50", lora_rank=8, train_from=str(tmp_path / "whole.pt")))


def test_the_server_and_an_exported_folder_choose_among_the_languages(tiny, tmp_path):
    expected = onmt.Translator.load(tiny("marian")).translate(LINES[:1], tgt_lang="fr")
    app = create_app({0: ServedModel(single_model([tiny("marian")], {}))}, RequestLimits.parse({}), "/")
    with TestClient(app) as client:
        assert [client.post("/translate", json=[{"src": LINES[0], "tgt_lang": "fr"}]).json()[0][0]["tgt"]] == expected
        assert "limit of 63 tokens" in client.post("/translate", json=[{"src": "dog " * 70, "tgt_lang": "fr"}]).text
    release(["-m", tiny("marian"), "-o", str(tmp_path / "fast"), "--format", "ctranslate2"])
    script = (
        "import sys, onmt; print(onmt.Translator.load(sys.argv[1]).translate(sys.argv[2:], tgt_lang='fra')[0]); "
        "assert not {'torch', 'transformers'} & {name for name, module in sys.modules.items() if module}"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", script, tmp_path / "fast", LINES[0]], text=True).splitlines()
        == expected
    )


def test_an_experiment_can_fine_tune(fine_tuning, tmp_path):
    options = {key: value for key, value in fine_tuning("t5").items() if key not in ("seed", "save_model")}
    study = {
        "output": str(tmp_path / "study"),
        "seeds": [1],
        "train": options | {"pressure_every": 2},
        "variants": {"adapters": {"lora_rank": 2}},
        "tests": {"test": {"src": options["valid_src"], "ref": options["valid_tgt"]}},
        "translate": {"engine": "ctranslate2"},
        "evaluate": {"metrics": ["chrF"]},
    }
    experiment(["-config", write(tmp_path / "study.yaml", [json.dumps(study)])])
    (result,) = json.loads((tmp_path / "study/results.json").read_bytes())["runs"]
    assert result["status"] == "finished"


def test_lines_stay_within_the_models_positions(fine_tuning, tiny, tmp_path, caplog):
    translator, long = onmt.Translator.load(tiny("marian"), tgt_lang="de"), "dog " * 70
    with pytest.raises(UserError, match="limit of 63 tokens"):
        translator.translate([long])
    assert len(translator.n_best(["dog"], min_length=100, max_length_ratio=0)[0][0].tokens) == 64
    options = fine_tuning("marian", train_steps=1)
    write(tmp_path / "train.en", [long, *sentences("en", 95)])
    onmt.train(options)
    assert "1 dropped (more tokens than the pretrained model has positions: line 1)" in caplog.text


def test_a_marian_of_one_direction_takes_no_marks_until_it_gets_a_second(fine_tuning, tiny, tmp_path, caplog):
    folder = shutil.copytree(tiny("marian"), tmp_path / "single")
    (folder / "vocab.json").write_text((folder / "vocab.json").read_text().replace(">>", "unused"))
    settings = json.loads((folder / "tokenizer_config.json").read_bytes())
    (folder / "tokenizer_config.json").write_text(json.dumps(settings | {"target_lang": "de"}))
    assert onmt.Translator.load(folder).read("dog").tokens == ["▁dog"]
    with pytest.raises(UserError, match="only into de"):
        onmt.Translator.load(folder, tgt_lang="en")
    options = fine_tuning("marian", "fr", train_from=str(folder), train_steps=1)
    assert onmt.Translator.load(onmt.train(options).checkpoint).read("dog").tokens == ["▁dog"]
    assert "translates into de, and is now taught fr" in caplog.text
    corpus = {"path_src": options.pop("train_src"), "path_tgt": options.pop("train_tgt"), "both_ways": True}
    both = onmt.Translator.load(onmt.train(options, data={"both": corpus}).checkpoint)
    assert [both.read("dog", tgt_lang=each).tokens[0] for each in ("en", "fr")] == [">>en<<", ">>fr<<"]


def test_a_resumed_fine_tune_looks_for_a_gpu_as_it_did_at_first(fine_tuning, monkeypatch):
    asked, options = [], fine_tuning("t5", learning_rate=0.01, train_steps=1, valid_metrics=[])
    monkeypatch.setattr(run, "choose_device", lambda device, _: asked.append(device) or torch.device("cpu"))
    for more in ({}, {"train_from": "latest", "train_steps": 2}):
        onmt.train(options | more)
        assert asked[-1] == "auto"


def test_minimum_risk_samples_in_the_language_of_each_target(fine_tuning, monkeypatch):
    options, passes, over = fine_tuning("nllb", train_steps=1, losses={"minimum_risk": {}}), [], ForwardPass.over
    monkeypatch.setattr(ForwardPass, "over", lambda self, pairs: passes.append(pairs) or over(self, pairs))
    tokens = load_checkpoint(onmt.train(options).checkpoint).vocabs.tgt.tokens
    assert {tokens[ids[0]] for pairs in passes for _, ids in pairs} == {"deu_Latn"}


def test_a_no_break_space_gets_a_piece_and_a_line_separator_none(fine_tuning, tmp_path):
    options = fine_tuning("marian", "fr", train_steps=1, valid_metrics=[])
    write(tmp_path / "train.fr", ["chien\xa0chat\u2028"] * 96)
    assert load_checkpoint(onmt.train(options).checkpoint).vocabs.tgt.ids.keys() & {"\xa0", "\u2028"} == {"\xa0"}


def test_protected_spans_come_through_a_fine_tune(fine_tuning):
    checkpoint = onmt.train(fine_tuning("t5", lora_rank=2, transforms=["protect"])).last_checkpoint
    (found,) = onmt.Translator.load(checkpoint).translate(["dog {name} cat 東京"])
    assert found.count("{name}") == found.count("東京") == 1


@pytest.mark.parametrize(
    ("family", "options", "message"),
    [
        ("nllb", {"src_lang": ""}, "must be told its languages"),
        ("t5", {"tgt_lang": ""}, "must be told its languages"),
        ("nllb", {"tgt_lang": "German"}, "no language code"),
        ("t5", {"transforms": ["sentencepiece"]}, "has its own tokenizer"),
        ("t5", {"update_vocab": True}, "keeps its tokenizer"),
        ("t5", {"train_from": None, "lora_rank": 2}, "needs a Hugging Face model"),
        ("t5", {"lora_rank": 2, "freeze_encoder": True, "freeze_decoder": True}, "no weight to train"),
        ("t5", {"into": "inh"}, r"lacks \d characters that stand [\d,]+ times"),
    ],
)
def test_a_run_that_cannot_work_is_refused(fine_tuning, monkeypatch, family, options, message):
    monkeypatch.setattr(new_tokens, "MOST_NEW_CHARACTERS", 2)
    with pytest.raises(UserError, match=message):
        onmt.train(fine_tuning(family, **options))


@pytest.mark.parametrize(
    ("family", "options", "message"),
    [
        ("nllb", {"tgt_lang": "de"}, "src_lang: the model needs it"),
        ("nllb", {"src_lang": "en"}, "several languages"),
        ("nllb", {"src_lang": "en", "tgt_lang": "ja"}, "does not know 'ja'"),
        ("nllb", {"src_lang": "eng_Cyrl", "tgt_lang": "de"}, "Did you mean 'eng_Latn'"),
        ("t5", {}, "several languages: de, fr"),
        ("mbart", {"src_lang": "en", "tgt_lang": "en"}, "only into de_DE"),
    ],
)
def test_a_language_is_never_guessed(tiny, family, options, message):
    with pytest.raises(UserError, match=message):
        onmt.Translator.load(tiny(family), **options).translate(["dog"])


def test_codes_of_one_language_find_each_other():
    codes = ["arb_Arab", "ary_Arab", "zho_Hans", "zho_Hant", "srp_Cyrl", "pt", "pt_BR", "en_XX"]
    wanted = {"ar": "arb_Arab", "zh": "zho_Hans", "zh-TW": "zho_Hant", "sr": "srp_Cyrl", "sr-Latn": None, "ja": None}
    wanted |= {"pt-br": "pt_BR", "por": "pt", "eng_Latn": "en_XX"}
    codes += ["aka_Latn", "twi_Latn", "pes_Arab", "prs_Arab", "nno_Latn", "nob_Latn"]
    wanted |= {"tw": "twi_Latn", "ak": "aka_Latn", "prs": "prs_Arab", "fa": "pes_Arab", "no": "nob_Latn"}
    assert {name: closest_code(name, codes) for name in wanted} == wanted
    assert (closest_code("zh-Hant", ["zh-cn", "zh-tw"]), closest_code("zh-TW", ["zh_CN"])) == ("zh-tw", None)
