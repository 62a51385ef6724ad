"""METEOR as NLTK computes it: the mean of the sentences' scores, with or without synonyms."""

import functools
from collections.abc import Mapping
from types import SimpleNamespace

import numpy as np

from onmt.errors import ConfigError
from onmt.evaluation.language import is_in_latin_letters
from onmt.evaluation.metric import Array, RatioMetric, Task, Text
from onmt.evaluation.sacre import tokenizer
from onmt.language_codes import shortest_code

_LANGUAGES = {
    "ar": "arabic",
    "da": "danish",
    "de": "german",
    "en": "english",
    "es": "spanish",
    "fi": "finnish",
    "fr": "french",
    "hu": "hungarian",
    "it": "italian",
    "nl": "dutch",
    "no": "norwegian",
    "pt": "portuguese",
    "ro": "romanian",
    "ru": "russian",
    "sv": "swedish",
}


def meteor_language(task: Task, codes: Mapping[str, str]) -> str:
    """`codes` has a variant's own code for each language that it knows."""
    if task.options.meteor_language:
        return task.options.meteor_language
    if task.options.tgt_lang:
        return codes.get(shortest_code(task.options.tgt_lang), "other")
    return "en" if is_in_latin_letters(task.all_references()) else "other"


class Meteor(RatioMetric):
    """The F-score of words matched by form, stem or synonym, with a penalty for their order."""

    is_quadratic = True

    def __init__(self, task: Task) -> None:
        # Importing NLTK takes over a second, which the other metrics should not pay.
        import nltk
        from nltk.translate.meteor_score import meteor_score

        super().__init__(task)
        options, code = task.options, meteor_language(task, {code: code for code in _LANGUAGES})
        if options.wordnet and code != "en":
            raise ConfigError(f"wordnet is for English, but METEOR's language is '{code}'.")
        if code == "en":
            stemmer, stem = "porter", nltk.PorterStemmer().stem
        elif code in _LANGUAGES:
            stemmer, stem = f"snowball-{code}", nltk.SnowballStemmer(_LANGUAGES[code]).stem
        elif code == "other":
            stemmer, stem = "none", str
        else:
            raise ConfigError(
                f"meteor_language: '{code}' has no stemmer. Use one of {', '.join(_LANGUAGES)}, "
                "or 'other' to match whole words only."
            )
        if options.wordnet:
            from onmt.evaluation.wordnet import load_wordnet

            wordnet = load_wordnet(options.wordnet)
            synonyms, synsets = f"wordnet-{wordnet.get_version()}", functools.cache(wordnet.synsets)
        else:
            synonyms, synsets = "none", functools.cache(lambda word: ())
        self._tokenize = tokenizer(task.tokenize)
        self._sentence_score = functools.partial(
            meteor_score, stemmer=SimpleNamespace(stem=functools.cache(stem)), wordnet=SimpleNamespace(synsets=synsets)
        )
        self.signature = self._sign(
            case="lc", tok=task.tokenize, variant=f"nltk-{nltk.__version__}", stem=stemmer, syn=synonyms
        )

    def statistics(self, hypotheses: Text) -> Array:
        rows = []
        for text, lines in zip(hypotheses, self.task.references, strict=True):
            hypothesis, *references = (self._tokenize(line).split() for line in (text, *lines))
            rows.append((self._sentence_score(references, hypothesis), 1))
        return np.array(rows, dtype=np.float64)
