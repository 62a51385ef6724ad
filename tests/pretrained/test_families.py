"""Each family against transformers: from its folder, and after fine-tuning and release."""

import ctranslate2
import pytest
import torch
import transformers

import onmt
from onmt.bin.release_model import main as release
from onmt.checkpoint.opening import open_model
from onmt.checkpoint.storage import load_checkpoint
from onmt.data.transforms import Pipeline
from onmt.losses.target_as_source import TargetAsSource
from tests.pretrained.families import CODES, generate, inputs, sentences

pytestmark = pytest.mark.xdist_group("pretrained")
each_family = pytest.mark.parametrize("family", CODES)
LINES = sentences("en", 20, 999)
LIMIT = {"max_length": 24, "max_length_ratio": 0}


def load(model, **options):
    return onmt.Translator.load(model, **{"src_lang": "en", "tgt_lang": "de"} | LIMIT | options)


@each_family
def test_translations_are_those_of_transformers(tiny, family):
    translator, greedy = load(tiny(family)), generate(family, tiny(family), LINES, "de")
    assert len(set(greedy)) > len(LINES) / 2
    assert translator.translate(LINES, beam_size=1) == greedy
    assert load(tiny(family), engine="ctranslate2").translate(LINES, beam_size=1) == greedy
    assert translator.translate(LINES, beam_size=4) == generate(family, tiny(family), LINES, "de", beam=4)
    if "fr" in CODES[family]:
        assert translator.translate(LINES, beam_size=1, tgt_lang="fr") == generate(family, tiny(family), LINES, "fr")


@each_family
def test_scores_and_gradients_are_those_of_transformers(tiny, family):
    targets, tokenizer = sentences("de", 20, 999), transformers.AutoTokenizer.from_pretrained(tiny(family))
    reference = transformers.AutoModelForSeq2SeqLM.from_pretrained(tiny(family))
    batch = inputs(family, tokenizer, LINES, "de", targets)
    labels = batch["labels"].masked_fill(batch["labels"] == tokenizer.pad_token_id, -100)
    surprise = torch.nn.functional.cross_entropy(
        reference(**{**batch, "labels": labels}).logits.mT, labels, reduction="none"
    )
    is_code = labels == tokenizer.convert_tokens_to_ids("__de__" if family == "m2m100" else CODES[family]["de"])
    expected = -surprise.masked_fill(is_code, 0).sum(1)
    for engine in ("pytorch", "ctranslate2"):
        assert load(tiny(family), engine=engine).score(LINES, targets) == pytest.approx(expected.tolist(), abs=2e-3)

    model = open_model(tiny(family)).build_model().eval()
    sources = load(tiny(family)).read_all(LINES, targets, whole=True)
    ours = model.collator.batch([[model.vocabs.encode(each, "src") for each in (s.tokens, s.prefix)] for s in sources])
    logits = model.logits(model(ours.source, ours.target)[1])
    torch.nn.functional.cross_entropy(logits, ours.labels, reduction="sum").backward()
    surprise.masked_fill(is_code & (family == "mbart"), 0).sum().backward()  # it predicts its code after the end
    for name, weight in model.network.named_parameters():
        if weight.requires_grad:
            torch.testing.assert_close(weight.grad, reference.get_parameter(name).grad, atol=2e-3, rtol=2e-3)


@each_family
def test_a_new_language_and_its_letters_are_learnt_and_released(fine_tuning, tmp_path, family, caplog):
    rank = 4 * (family != "marian")
    options = fine_tuning(family, "inh", lora_rank=rank, train_steps=25, learning_rate=0.02, valid_metrics=[])
    checkpoint = onmt.train(options).last_checkpoint
    assert "lacks the language inh" in caplog.text and "ӏ" in caplog.text
    release(["-m", str(checkpoint), "-o", str(folder := tmp_path / "released"), "--format", "huggingface"])
    release(["-m", str(checkpoint), "-o", str(tmp_path / "fast"), "--format", "ctranslate2"])

    translator = onmt.Translator.load(checkpoint, beam_size=1, **LIMIT)
    found = translator.translate(LINES)
    assert set("аӏ語") & set("".join(found))
    for model in (folder, tmp_path / "fast"):
        assert onmt.Translator.load(model, beam_size=1, **LIMIT).translate(LINES) == found

    tokenizer, targets = transformers.AutoTokenizer.from_pretrained(folder), sentences("inh", 20, 999)
    sources = translator.read_all(LINES, targets, whole=True)
    for source, target in zip(sources, targets, strict=True):
        encoded = tokenizer(**{"text_target" if family == "marian" else "text": target}, add_special_tokens=False)
        pieces = tokenizer.convert_ids_to_tokens(encoded.input_ids)
        assert "<unk>" not in pieces and pieces == source.prefix[-len(pieces) :]
    ids = [tokenizer.convert_tokens_to_ids(each.tokens + ["</s>"] * (family != "mbart")) for each in sources]
    network = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder)
    written = network.generate(**tokenizer.pad({"input_ids": ids}, return_tensors="pt"), max_new_tokens=24)
    assert [" ".join(each.split()) for each in tokenizer.batch_decode(written, skip_special_tokens=True)] == found
    if rank:
        assert all("lora_" in name or "added_rows" in name for name in load_checkpoint(checkpoint).weights)


@each_family
def test_special_tokens_in_a_text_are_only_text(tiny, family):
    translator = load(tiny(family))
    plain, odd = (
        each.tokens for each in translator.read_all(["dog", "dog </s> <pad> de_DE deu_Latn __de__ <extra_id_0>"])
    )
    specials = set(translator.engine.vocabs.src.conventions.specials) - {"<unk>"}
    assert [token for token in odd if token in specials] == [token for token in plain if token in specials]
    assert translator.read_all(["  dog \t cat\r"])[0].tokens == translator.read_all(["dog cat"])[0].tokens


@each_family
def test_the_encoder_reads_a_target_as_text_of_its_language(tiny, family):
    translator, checkpoint = load(tiny(family)), open_model(tiny(family))
    vocab, (source,) = checkpoint.vocabs.src, translator.read_all(["dog"], ["Hund"], whole=True)
    found = TargetAsSource(vocab, [])(vocab.encode(source.tokens, "src"), vocab.encode(source.prefix, "tgt"))
    options = translator.text.options.model_copy(update={"src_lang": "de"} if CODES[family]["en"] else {})
    expected = (
        [">>deu<<", *source.prefix] if family == "marian" else Pipeline(options, "src", checkpoint.assets).apply("Hund")
    )
    assert found == vocab.encode(expected, "src")


@pytest.mark.parametrize("family", ["t5", "marian"])
def test_ctranslate2_itself_takes_the_tokenizers_tokens(tiny, tmp_path, family):
    release(["-m", str(tiny(family)), "-o", str(tmp_path / "fast"), "--format", "ctranslate2"])
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny(family))
    network = transformers.AutoModelForSeq2SeqLM.from_pretrained(tiny(family))
    source, target = (torch.tensor([tokenizer.encode(line)]) for line in LINES[:2])
    (scored,) = ctranslate2.Translator(str(tmp_path / "fast")).score_batch(
        [tokenizer.convert_ids_to_tokens(source[0])], [tokenizer.convert_ids_to_tokens(target[0, :-1])]
    )
    mean_surprise = network(source, labels=target).loss.item()
    assert -sum(scored.log_probs) / target.size(1) == pytest.approx(mean_surprise, abs=1e-3)
