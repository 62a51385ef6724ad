"""Telling the sentences that are surely in another language than their side's."""

import functools
import logging
import string
from collections import Counter

from babel.core import get_global
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from onmt.language_codes import shortest_code, standard_tag

logger = logging.getLogger(__name__)

# How many times likelier another language must be, and the same for a short sentence or a neighbouring language.
ODDS, ODDS_IF_DOUBTFUL = 500, 1e8
SHORT_CHARACTERS = 20
MOST_WORDS_SEEN = 30_000
FAMILIAR_SHARE = 2 / 3
NO_LANGUAGE = "zxx"  # the identifier's label for numbers and markup
NEIGHBOURS = (
    "af nl; ar ary arz; az crh tr; bs hr sr; cs sk; da nn no; el grc; en pcm; es an ext gl; gcf gcr ht; gl pt; "
    "he hbo; id ms; it lij vec; ku sdh; ltg lv; nso st; uz uzs; wuu yue zh; xh zu"
)


@functools.cache
def _identifier() -> LanguageIdentifier:
    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def _label(language: str) -> str | None:
    """The identifier's name for a language. It knows each in its usual script, so not `hi-Latn`."""
    base = shortest_code(language)
    if "latn" in standard_tag(language).split("-") and "Latn" not in get_global("likely_subtags").get(base, ""):
        return None
    return {shortest_code(label): label for label in _identifier().labels}.get("no" if base == "nb" else base)


class LanguageCheck:
    """Judges one side of a corpus. It learns that side's common words, which spare most sentences the identifier."""

    def __init__(self, language: str) -> None:
        self.language = language
        self.confirmed = 0
        self.foreign: Counter[str] = Counter()
        self._label = _label(language)
        groups = map(str.split, NEIGHBOURS.split(";"))
        self._neighbours = {label for group in groups if self._label in group for label in group}
        self._seen: set[str] = set()
        self._familiar: set[str] = set()
        if not self._label:
            logger.info("The language identifier does not know '%s', so that side is not checked.", language)

    def is_foreign(self, sentence: str, translation: str) -> bool:
        if not self._label:
            return False
        words = sentence.split()
        if sum(map(self._familiar.__contains__, words)) >= FAMILIAR_SHARE * len(words):
            self.confirmed += 1
            return False
        guess, probability = _identifier().classify(sentence)
        if guess == self._label:
            self.confirmed += 1
            if probability > 0.9 and len(self._seen) < MOST_WORDS_SEEN:
                self._familiar |= self._seen.intersection(words)
                self._seen.update(words)
            return False
        text = _without_names(sentence, translation)
        ranking = _identifier().rank(text)
        guess, probability = ranking[0]
        is_doubtful = len(text) < SHORT_CHARACTERS or guess in self._neighbours or probability < 0.5
        needed = (ODDS_IF_DOUBTFUL if is_doubtful else ODDS) * dict(ranking)[self._label]
        if guess == NO_LANGUAGE or probability <= needed:
            return False
        self.foreign[shortest_code(guess)] += 1
        return True


def _without_names(sentence: str, translation: str) -> str:
    """Names, numbers and addresses that both sides have belong to neither language."""
    for word in translation.split():
        word = word.strip(string.punctuation)
        if len(word) > 2 and not (word.isalpha() and word.islower()):
            sentence = sentence.replace(word, "")
    return " ".join(sentence.split())
