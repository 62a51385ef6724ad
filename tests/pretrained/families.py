"""A tiny model of each family, which transformers itself builds, trains and saves. The text is synthetic."""

import io
import json
import random

import sentencepiece
import tokenizers
import torch
import transformers
from transformers.models.m2m_100.tokenization_m2m_100 import FAIRSEQ_LANGUAGE_CODES as M2M_CODES
from transformers.models.mbart.tokenization_mbart import FAIRSEQ_LANGUAGE_CODES as MBART_CODES

ENGLISH = "dog cat man child house tree water red big small runs sees eats sleeps today here".split()  # noqa: SIM905
WORDS = {
    "en": ENGLISH,
    "de": "Hund Katze Mann Kind Haus Baum Wasser rot groß klein läuft sieht isst schläft heute hier".split(),  # noqa: SIM905
    "fr": "chien chat homme enfant maison arbre eau rouge grand petit court voit mange dort ce ici".split(),  # noqa: SIM905
    # No model has these letters, or Ingush.
    "inh": [word.translate(str.maketrans("aeo", "аӏ語")) for word in ENGLISH],
}
# How each family's own users name the languages. One that is listed alone is the model's only target.
CODES = {
    "marian": {"en": None, "de": ">>deu<<", "fr": ">>fra<<"},
    "nllb": {"en": "eng_Latn", "de": "deu_Latn", "fr": "fra_Latn"},
    "m2m100": {"en": "en", "de": "de", "fr": "fr"},
    "mbart50": {"en": "en_XX", "de": "de_DE", "fr": "fr_XX"},
    "mbart": {"en": "en_XX", "de": "de_DE"},
    "t5": {"en": None, "de": "translate English to German:", "fr": "translate English to French:"},
}
_SIZES = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 2, "encoder_ffn_dim": 48, "decoder_ffn_dim": 48}
_SIZES |= {"encoder_attention_heads": 2, "decoder_attention_heads": 2, "max_position_embeddings": 64}
_SIZES |= {"scale_embedding": True, "dropout": 0.0, "attention_dropout": 0.0, "init_std": 0.2}


def sentences(language, count, seed=0):
    draw = random.Random(seed)
    return [" ".join(WORDS[language][n] for n in draw.sample(range(16), draw.randint(2, 5))) for _ in range(count)]


def _sentencepiece(*languages):
    model = io.BytesIO()
    lines = [line for language in languages for line in sentences(language, 200)]
    lines += ["translate English to German: French:"] * 20
    options = {"vocab_size": 120, "hard_vocab_limit": False, "character_coverage": 1, "minloglevel": 2}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines), model_writer=model, num_threads=1, normalization_rule_name="identity", **options
    )
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return model.getvalue(), [(processor.id_to_piece(n), processor.get_score(n)) for n in range(3, len(processor))]


def _file(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return str(folder / name)


def _numbered(tokens):
    return {token: index for index, token in enumerate(dict.fromkeys(tokens))}


def _untrained(family, folder):
    model, scored = _sentencepiece("en", "de", "fr")
    first, pieces = ["<s>", "<pad>", "</s>", "<unk>"], [piece for piece, _ in scored]
    unigrams = [(token, 0.0) for token in first] + scored
    if family == "t5":
        vocab = [("<pad>", 0.0), ("</s>", 0.0), ("<unk>", 0.0), *scored, ("<extra_id_1>", 0.0), ("<extra_id_0>", 0.0)]
        tasks = {f"translation_en_to_{code}": {"prefix": f"{CODES['t5'][code]} "} for code in ("de", "fr")}
        config = transformers.T5Config(
            **{"vocab_size": len(vocab) + 5, "d_model": 32, "d_kv": 12, "d_ff": 48, "num_layers": 2, "num_heads": 4},
            **{"dropout_rate": 0.0, "decoder_start_token_id": 0, "task_specific_params": tasks},
        )
        return transformers.T5Tokenizer(vocab=vocab, extra_ids=2), config
    if family == "marian":
        (source, of_source), (target, of_target) = _sentencepiece("en"), _sentencepiece("de", "fr")
        vocab = _numbered(
            ["</s>", "<unk>", ">>deu<<", ">>fra<<", *(each for each, _ in of_source + of_target), "<pad>"]
        )
        files = [_file(folder, *each) for each in (("s.spm", source), ("t.spm", target), ("v.json", vocab))]
        ids = {"pad_token_id": len(vocab) - 1, "decoder_start_token_id": len(vocab) - 1, "eos_token_id": 0}
        config = transformers.MarianConfig(
            vocab_size=len(vocab), activation_function="swish", **ids, **_SIZES | {"init_std": 0.08}
        )
        return transformers.MarianTokenizer(*files, source_lang="en"), config
    if family == "m2m100":
        files = _file(folder, "v.json", _numbered(first + pieces)), _file(folder, "s.model", model)
        size = len(first + pieces + M2M_CODES["m2m100"]) + 8
        return transformers.M2M100Tokenizer(*files), transformers.M2M100Config(vocab_size=size, **_SIZES, **_NO_DROP)
    if family == "nllb":
        learner = tokenizers.SentencePieceBPETokenizer()
        lines = [line for language in CODES[family] for line in sentences(language, 50)]
        learner.train_from_iterator(lines, special_tokens=first, show_progress=False)
        learnt = json.loads(learner.to_str())["model"]
        codes = ["deu_Latn", "eng_Latn", "fra_Latn", "zho_Hans", "zho_Hant"]
        merges = list(map(tuple, learnt["merges"]))
        tokenizer = transformers.NllbTokenizer(vocab=learnt["vocab"], merges=merges, extra_special_tokens=codes)
        return tokenizer, transformers.M2M100Config(vocab_size=len(tokenizer) + 2, **_SIZES, **_NO_DROP)
    if family == "mbart50":
        tokenizer = transformers.MBart50Tokenizer(vocab=unigrams[1:])
        return tokenizer, transformers.MBartConfig(vocab_size=len(tokenizer), decoder_start_token_id=2, **_SIZES)
    tokenizer = transformers.MBartTokenizer(vocab=unigrams + [(each, 0.0) for each in [*MBART_CODES, "<mask>"]])
    start = tokenizer.convert_tokens_to_ids("de_DE")
    return tokenizer, transformers.MBartConfig(vocab_size=len(tokenizer), decoder_start_token_id=start, **_SIZES)


_NO_DROP = {"encoder_layerdrop": 0.0, "decoder_layerdrop": 0.0}


def inputs(family, tokenizer, lines, language, targets=None):
    """As each family's documentation has it."""
    codes = CODES[family]
    if codes["en"]:
        tokenizer.src_lang, tokenizer.tgt_lang = codes["en"], codes[language]
    else:
        lines = [f"{codes[language]} {line}" for line in lines]
    return tokenizer(lines, text_target=targets, padding=True, return_tensors="pt")


def build(family, folder, steps=110):
    """Trained only so far that its choices are often close, where a search can go wrong."""
    torch.manual_seed(0)
    (folder / "parts").mkdir(parents=True)
    tokenizer, config = _untrained(family, folder / "parts")
    model = transformers.AutoModelForSeq2SeqLM.from_config(config)
    optimizer = torch.optim.Adam(model.parameters(), 0.01, fused=True)
    languages = list(CODES[family])[1:]
    for step in range(steps):
        language = languages[step % len(languages)]
        batch = inputs(family, tokenizer, sentences("en", 32, step), language, sentences(language, 32, step))
        batch["labels"][batch["labels"] == tokenizer.pad_token_id] = -100
        model(**batch).loss.backward()
        optimizer.param_groups[0]["lr"] = 0.015 * min((step + 1) / 10, 1 - step / steps)
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        optimizer.zero_grad()
    if hasattr(model, "final_logits_bias"):
        model.final_logits_bias.normal_(std=0.1)
    for key in ("dropout", "dropout_rate"):
        if hasattr(config, key):
            setattr(model.config, key, 0.1)
    model.generation_config.forced_eos_token_id = None
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    _as_published(family, folder, model)
    return str(folder)


def _as_published(family, folder, model):
    """The Hub's models are from earlier releases, and leave the source language open."""

    def edit(name, **values):
        _file(folder, name, json.loads((folder / name).read_bytes()) | values)

    if CODES[family]["en"]:
        edit("tokenizer_config.json", src_lang=None, tgt_lang=None)
    if family == "marian":
        edit("config.json", num_beams=4, max_length=512, bad_words_ids=[[model.config.pad_token_id]])
        (folder / "model.safetensors").unlink()
        torch.save(model.state_dict(), folder / "pytorch_model.bin")


def generate(family, folder, lines, language, beam=1):
    """transformers' translations."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder)
    options = {"num_beams": beam, "max_new_tokens": 24}
    if family in ("nllb", "m2m100", "mbart50"):
        code = CODES[family][language]
        options["forced_bos_token_id"] = tokenizer.convert_tokens_to_ids(f"__{code}__" if family == "m2m100" else code)
    found = model.generate(**inputs(family, tokenizer, lines, language), **options)
    return [line.removeprefix(f"__{language}__ ") for line in tokenizer.batch_decode(found, skip_special_tokens=True)]
