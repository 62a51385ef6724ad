"""The transform `protect` in training: it teaches a model to carry slots from the source into the translation.

In translation, `translate/shield.py` puts a slot in the place of each span that must not change.
"""

import collections
import itertools
import re
from collections.abc import Sequence

import regex

from onmt.data.spans import Span, find_spans, replace_spans
from onmt.data.subwords import PieceDetector
from onmt.data.transform import Transform

# One character each, which no tokeniser splits, and which neither NFKC nor lower-casing changes.
SLOTS = "❶❷❸❹❺❻❼❽"
SLOT = re.compile(f"[{SLOTS}]")
# In scripts without spaces, a run of letters is no word.
WORD = regex.compile(r"[[\p{L}\p{M}\p{N}]--[\p{Han}\p{Hiragana}\p{Katakana}\p{lb=SA}❶-❽]]+", regex.V1)

_SHARE_TAUGHT = 0.08
_LEAST_DICE = 0.5  # of the lines that hold two words, for one to count as the other's translation
_MOST_COMMON = 0.03  # of the lines; commoner words are grammar

# The same slot's place in the source and in the target. An empty span inserts it, between these two texts.
_Edit = tuple[Span, Span, str, str]


class Protect(Transform):
    """Puts slots in the place of the spans that both sides share, and into a share of the other pairs."""

    def apply(self, lines: Sequence[str]) -> Sequence[str]:
        return lines if "sentencepiece" in self.options.transforms else [SLOT.sub(r" \g<0> ", line) for line in lines]

    def apply_to_pairs(self, pairs: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
        lexicon, is_split = _Lexicon(pairs if self.training else []), PieceDetector(self.options, "src", self.assets)
        changed = []
        for source, target in pairs:
            edits = _shared_spans(source, target)
            if not edits and self.training and self.random.random() < _SHARE_TAUGHT and source and target:
                edits = self._lesson(source, target, lexicon)
            changed.append(self._edited(source, target, edits) if edits and not is_split(source) else (source, target))
        return changed

    def _lesson(self, source: str, target: str, lexicon: _Lexicon) -> list[_Edit]:
        """Slots where placeholders, tags and addresses would stand."""
        draw, edits = self.random, list[_Edit]()
        words = lexicon.translations(source, target)
        for (a, b), (c, d) in draw.sample(words, min(len(words), draw.choice([0, 1, 1, 1, 2, 2, 3]))):
            as_tags = [((a, a), (c, c), "", ""), ((b, b), (d, d), "", "")]
            edits += as_tags if draw.random() < 0.3 else [((a, b), (c, d), "", "")]
        if edits and draw.random() < 0.75:
            return edits
        start, end = ((0, 0), (0, 0)), ((len(source),) * 2, (len(target),) * 2)
        last_word = [(len(line.rstrip(" .?!。？！\u00a0\u202f")),) * 2 for line in (source, target)]
        at_edges = [
            [(*start, "", ""), (*end, "", "")],
            [(*start, "", draw.choice([" ", ": ", ", "]))],
            [(*end, " ", "")],
            [(last_word[0], last_word[1], draw.choice([" ", " ", ", ", ": "]), "")],
        ]
        around = draw.choice(at_edges)
        return [*around[:1], *edits, *around[1:]] if around[0][0] == (0, 0) else [*edits, *around]

    def _edited(self, source: str, target: str, edits: list[_Edit]) -> tuple[str, str]:
        # Translation numbers the slots from the first, and the later ones need practice too.
        first = self.random.randrange(len(SLOTS)) if self.training and self.random.random() < 0.5 else 0
        slots = itertools.islice(itertools.cycle(SLOTS), first, None)
        texts = [(edit, f"{edit[2]}{next(slots)}{edit[3]}") for edit in sorted(edits, key=lambda edit: edit[0])]
        return (
            replace_spans(source, [(edit[0], text) for edit, text in texts]),
            replace_spans(target, sorted([(edit[1], text) for edit, text in texts], key=lambda each: each[0])),
        )


def _shared_spans(source: str, target: str) -> list[_Edit]:
    if not (spans := find_spans(source)):
        return []
    in_target = collections.defaultdict(list)
    for start, end in reversed(find_spans(target)):
        in_target[target[start:end]].append((start, end))
    return [((a, b), in_target[source[a:b]].pop(), "", "") for a, b in spans if in_target[source[a:b]]]


class _Lexicon:
    """Which words translate each other, by the lines that they share among some pairs."""

    def __init__(self, pairs: Sequence[tuple[str, str]]) -> None:
        self.most_lines = max(_MOST_COMMON * len(pairs), 10)
        self.lines: list[dict[str, set[int]]] = [collections.defaultdict(set), collections.defaultdict(set)]
        for number, pair in enumerate(pairs):
            for lines, line in zip(self.lines, pair, strict=True):
                for word in WORD.findall(line.lower()):
                    lines[word].add(number)

    def _content_words(self, column: int, line: str) -> dict[str, Span]:
        """Those that stand once in the line, and whole."""
        found = list(WORD.finditer(line))
        counts = collections.Counter(each[0] for each in found)
        return {
            each[0]: each.span()
            for each in found[:50]
            if counts[each[0]] == 1
            and (len(each[0]) > 2 or each[0].isdigit())
            and (not each[0].islower() or len(self.lines[column][each[0]]) <= self.most_lines)
        }

    def _dice(self, word: str, other: str) -> float:
        if word == other:
            return 1
        first, second = self.lines[0][word.lower()], self.lines[1][other.lower()]
        if not 1 < len(first) <= self.most_lines:
            return 0
        return 2 * len(first & second) / (len(first) + len(second))

    def translations(self, source: str, target: str) -> list[tuple[Span, Span]]:
        others, found = self._content_words(1, target), []
        for word, span in self._content_words(0, source).items():
            dice, best = max(((self._dice(word, other), other) for other in others), default=(0, ""))
            if dice >= _LEAST_DICE:
                found.append((span, others.pop(best)))
        return found
