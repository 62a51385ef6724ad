"""Text in capitals, which a model has seldom seen: it reads the usual case, and its translation is raised again."""

from collections.abc import Callable

import regex

from onmt.data.protect import WORD
from onmt.data.spans import find_spans, replace_spans
from onmt.data.subwords import SPACER
from onmt.data.vocab import Vocab

_CAPITALS = regex.compile(r"\p{Lu}{2}")
_SHORTEST_STRESSED_WORD = 4  # shorter ones are mostly acronyms
_COST_OF_UNKNOWN = 3  # in tokens


def in_usual_case(text: str, vocab: Vocab, tokenize: Callable[[str], list[str]]) -> tuple[str, bool]:
    """A text of the same length, and whether it was all in capitals. Placeholders and the like stay as they are."""
    if not _CAPITALS.search(text):
        return text, False

    def rank(word: str) -> int:
        """Commoner words come first."""
        return vocab.ids.get(SPACER + word, vocab.ids.get(word, len(vocab)))

    def cost(line: str) -> int:
        return sum(1 if token in vocab.ids else _COST_OF_UNKNOWN for token in tokenize(line))

    def usual(word: str, is_first: bool) -> str:
        small, name = _lower(word), word[0] + _lower(word[1:])
        if is_first and (rank(name) < len(vocab) or rank(small) == len(vocab)):
            return name
        return small if len(word) > 1 and rank(small) < len(vocab) else min(small, name, word, key=rank)

    blanked = replace_spans(text, [(span, " " * (span[1] - span[0])) for span in find_spans(text)])
    words = list(WORD.finditer(blanked))
    if blanked.isupper():
        changed = replace_spans(text, [(each.span(), usual(each[0], each is words[0])) for each in words])
        return (changed, True) if cost(changed) < cost(text) else (text, False)
    stressed = [each for each in words if len(each[0]) >= _SHORTEST_STRESSED_WORD and each[0].isupper()]
    forms = [(each, usual(each[0], each is words[0])) for each in stressed if rank(each[0]) == len(vocab)]
    return replace_spans(text, [(each.span(), form) for each, form in forms if rank(form) < len(vocab)]), False


def _lower(word: str) -> str:
    return word.replace("İ", "i").lower()  # which would gain a character


def capitals(text: str, language: str) -> str:
    has_dotless_i = language.lower()[:2] in ("tr", "az") and not language[2:3].isalpha()
    return (text.replace("i", "İ") if has_dotless_i else text).upper().replace("<UNK>", "<unk>")
