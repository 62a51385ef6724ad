"""What `onmt_translate` logs: each sentence on request, progress, and totals and faults at the end."""

import collections
import logging
import math
import time
from collections.abc import Sequence

from onmt.config.translation import TranslateFiles
from onmt.data.vocab import HIGH_UNKNOWN_RATE
from onmt.errors import UserError
from onmt.translate.text import Source
from onmt.translate.translator import Translation, Translator

logger = logging.getLogger(__name__)

_LINES_NAMED = 10
_SECONDS_BETWEEN_REPORTS = 30


class Summary:
    """Counts what happens to the lines of one file."""

    def __init__(self, files: TranslateFiles, translator: Translator, total: int | None) -> None:
        self.files, self.known, self.total = files, translator.engine.vocabs.src.ids, total
        self.started = self.announced = time.monotonic()
        self.lines, self.longest = 0, translator.engine.vocabs.src.longest
        self.sums: dict[str, float] = collections.defaultdict(float)
        self.named: dict[str, list[int]] = collections.defaultdict(list)

    def add(
        self,
        sources: Sequence[Source],
        found: Sequence[list[Translation]],
        scored: Sequence[Source],
        scores: Sequence[float],
        announce: bool,
    ) -> None:
        for index, (source, translations) in enumerate(zip(sources, found, strict=True)):
            self.lines += 1
            self.sums["source"] += len(source.tokens)
            self.sums["unknown"] += sum(token not in self.known for token in source.tokens)
            self.sums["target"] += len(translations[0].tokens)
            self._count("too long", source.is_too_long or bool(scored and scored[index].is_too_long))
            self._count("cut", translations[0].was_cut)
            if self.files.verbose or self.files.attn_debug:
                self._show(source, translations, (scored[index], scores[index]) if scored else None)
        self.sums["gold"] += sum(scores)
        self.sums["gold tokens"] += sum(len(each.prefix) + 1 for each in scored if each.tokens and not each.is_too_long)
        if announce and time.monotonic() - self.announced > _SECONDS_BETWEEN_REPORTS:
            self.announced = time.monotonic()
            logger.info("Translated %d%s lines.", self.lines, f" of {self.total}" if self.total else "")

    def _count(self, event: str, happened: bool) -> None:
        self.sums[event] += happened
        if happened and len(self.named[event]) < _LINES_NAMED:
            self.named[event].append(self.lines)

    def _where(self, event: str) -> str:
        more = int(self.sums[event]) - len(self.named[event])
        return f"{self.files.src}, line {', '.join(map(str, self.named[event]))}{f' and {more} more' if more else ''}"

    def _show(self, source: Source, translations: list[Translation], gold: tuple[Source, float] | None) -> None:
        logger.info("\nSENT %d: %s", self.lines, " ".join(source.tokens))
        for each in translations:
            logger.info("PRED %d: %s\nPRED SCORE: %.4f", self.lines, each.text, each.score)
        if gold:
            logger.info("GOLD %d: %s\nGOLD SCORE: %.4f", self.lines, " ".join(gold[0].prefix), gold[1])
        if self.files.attn_debug and (attention := translations[0].attention) is not None:
            logger.info("%12s %s", "", " ".join(f"{token:>8.8}" for token in source.tokens))
            for token, weights in zip(translations[0].tokens, attention, strict=True):
                logger.info("%12.12s %s", token, " ".join(f"{weight:8.3f}" for weight in weights))

    def finish(self) -> None:
        sums, seconds = self.sums, time.monotonic() - self.started
        if sums["gold tokens"]:
            mean = sums["gold"] / sums["gold tokens"]
            logger.info("GOLD SCORE: %.4f, GOLD PPL: %.2f", mean, math.exp(min(-mean, 100)))
        if self.files.report_time:
            logger.info("Translated %d lines in %.2f s: %.0f tokens/s.", self.lines, seconds, sums["target"] / seconds)
        if sums["unknown"] > HIGH_UNKNOWN_RATE * sums["source"]:
            rate = 100 * sums["unknown"] / sums["source"]
            logger.warning("%.0f%% of the source is unknown to the model. Is it tokenised as in training?", rate)
        if sums["cut"]:
            logger.warning("%s: the translation reached the length limit (max_length_ratio).", self._where("cut"))
        if sums["too long"]:
            raise UserError(
                f"{self._where('too long')}: over the limit of {self.longest:,} tokens, so left blank. "
                "Every other line is translated. Split long lines into sentences."
            )
