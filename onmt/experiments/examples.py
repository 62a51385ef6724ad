"""Sentences on which a variant and its baseline differ, after Figure 9 of Jung et al. (2022)."""

import dataclasses
import difflib
import re

from rapidfuzz import fuzz

from onmt.experiments.results import Results, Row
from onmt.files import read_aligned

_EACH_WAY = 2

Marked = list[tuple[str, bool]]  # pieces of a sentence, and whether the other translation lacks each


@dataclasses.dataclass(frozen=True)
class Example:
    """One sentence, as both sides translate it."""

    line: int
    is_closer: bool
    source: str
    reference: str
    baseline: Marked
    variant: Marked


@dataclasses.dataclass(frozen=True)
class Examples:
    """Those of one variant."""

    row: Row
    seed: int
    differing: int
    sentences: int
    shown: list[Example]


def mark_differences(one: str, other: str) -> tuple[Marked, Marked]:
    ones, others = (re.findall(r"\s*\w+|\s*\S", text) for text in (one, other))
    words, other_words = ([token.strip() for token in side] for side in (ones, others))
    matcher = difflib.SequenceMatcher(None, words, other_words, autojunk=False)
    marked: tuple[Marked, Marked] = ([], [])
    for change, *ends in matcher.get_opcodes():
        for pieces, tokens in zip(marked, (ones[ends[0] : ends[1]], others[ends[2] : ends[3]]), strict=True):
            if text := "".join(tokens):
                pieces += [(" ", False)] * text[0].isspace() + [(text.lstrip(), change != "equal")]
    return marked


def _examples(row: Row, baseline: Row) -> Examples:
    seed, files = row.paired_seeds[0], row.arm.tests[row.test].files
    paths = [run.decodings[row.test].path for side in (baseline, row) for run in side.arm.runs if run.seed == seed]
    lines = list(read_aligned(files.src, files.ref[0], *paths, allow_blank_tail=True))
    gains = {
        index: fuzz.ratio(variant, reference, processor=str.lower) - fuzz.ratio(base, reference, processor=str.lower)
        for index, (_, reference, base, variant) in enumerate(lines)
        if base != variant
    }
    ranked = sorted(gains, key=gains.__getitem__)
    closer = [index for index in ranked[::-1][:_EACH_WAY] if gains[index] > 0]
    further = [index for index in ranked[:_EACH_WAY] if gains[index] < 0]
    shown = []
    for index in closer + further:
        source, reference, base, variant = lines[index]
        shown.append(Example(index + 1, index in closer, source, reference, *mark_differences(base, variant)))
    return Examples(row, seed, len(gains), len(lines), shown)


def example_translations(results: Results) -> list[Examples]:
    """From each cell's first test set."""
    found = [
        _examples(row, row.baseline)
        for row in results.rows
        if row.baseline and row.paired_seeds and row.test == next(iter(row.arm.tests))
    ]
    return [each for each in found if each.shown]
