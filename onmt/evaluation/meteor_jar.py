"""The Java Meteor 1.5. The jar aligns the words; the score of any sum of its counts is computed here."""

import gzip
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from onmt.errors import UserError
from onmt.evaluation.meteor import meteor_language
from onmt.evaluation.metric import Array, Metric, Task, Text
from onmt.evaluation.sacre import tokenizer
from onmt.files import write_lines

_CODES = {code: code for code in ("da", "de", "en", "es", "fi", "fr", "hu", "it", "nl", "no", "pt", "ro", "ru", "tr")}
_CODES |= {"cs": "cz", "sv": "se"}
# Languages that the jar tokenises itself.
_NORMALIZED = {"cz", "de", "en", "es", "fr"}

# Columns of the jar's `-ssOut`. Each pair is (hypothesis, reference).
_WORDS = slice(0, 2)
_FUNCTION_WORDS = slice(2, 4)
_STAGES = slice(4, 20)  # 4 stages × (content, function) × a pair
_CHUNKS = 20
_MATCHED = slice(21, 23)


class MeteorJar(Metric):
    """METEOR with the paraphrases and the tuned weights of its authors."""

    is_quadratic = True

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self._language = meteor_language(task, _CODES)
        self._normalized = self._language in _NORMALIZED
        tokenize = "none" if self._normalized else task.tokenize
        self._tokenize = tokenizer(tokenize)
        settings = self._read_settings()
        self._stage_weights = np.array(settings["Weights"].split(), dtype=np.float64)
        self._alpha, self._beta, self._gamma, self._delta = map(float, settings["Parameters"].split())
        self.signature = self._sign(
            case="lc", tok="meteor" if self._normalized else tokenize, variant=settings["Eval ID"].strip()
        )

    def statistics(self, hypotheses: Text) -> Array:
        output = self._run(hypotheses, self.task.references, "-ssOut")
        rows = np.array([line.split() for line in output], dtype=np.float64)
        # A sentence matched whole and in order is not fragmented at all.
        whole = (rows[:, _MATCHED] == rows[:, _WORDS]).all(axis=1) & (rows[:, _CHUNKS] == 1)
        rows[whole, _CHUNKS] = 0
        return rows

    def from_totals(self, totals: Array) -> Array:
        """Denkowski and Lavie 2014, "Meteor Universal", section 2."""
        delta, function_words = self._delta, totals[:, _FUNCTION_WORDS]
        stages = totals[:, _STAGES].reshape(-1, 4, 2, 2)[:, : len(self._stage_weights)]
        matches = np.einsum("nscp,s,c->np", stages, self._stage_weights, [delta, 1 - delta])
        lengths = delta * (totals[:, _WORDS] - function_words) + (1 - delta) * function_words
        with np.errstate(invalid="ignore"):  # With no match this is 0 / 0, which scores 0.
            precision, recall = (matches / lengths).T
            f_mean = precision * recall / (self._alpha * precision + (1 - self._alpha) * recall)
            fragmentation = totals[:, _CHUNKS] / totals[:, _MATCHED].mean(axis=1)
        return 100 * np.nan_to_num(f_mean * (1 - self._gamma * fragmentation**self._beta))

    def _read_settings(self) -> dict[str, str]:
        """The header of the jar's report. An empty paraphrase table saves the seconds of loading its own."""
        with tempfile.TemporaryDirectory() as folder:
            no_paraphrases = Path(folder, "paraphrases.gz")
            no_paraphrases.write_bytes(gzip.compress(b""))
            report = self._run(["a"], [["a"]], "-a", str(no_paraphrases))
        settings = {key: value for key, _, value in (line.partition(":") for line in report)}
        if settings.get("Meteor version", "").strip() != "1.5":
            raise UserError(f"meteor_jar: {self.options.meteor_jar} is not Meteor 1.5.")
        return settings

    def _run(self, hypotheses: Text, references: Sequence[Text], *flags: str) -> list[str]:
        jar, language = str(self.options.meteor_jar), self._language
        # The jar wants as many for each sentence. It takes the best, so a repeated one changes nothing.
        count = max(map(len, references))
        interleaved = [lines[index % len(lines)] for lines in references for index in range(count)]
        with tempfile.TemporaryDirectory() as folder:
            files = [Path(folder, "hypotheses"), Path(folder, "references")]
            for path, lines in zip(files, (hypotheses, interleaved), strict=True):
                # Java would end a line at a carriage return too.
                write_lines(path, (" ".join(self._tokenize(line).split()) for line in lines))
            command = ["java", "-Xmx2G", "-Dfile.encoding=UTF-8", "-jar", jar, *map(str, files)]
            command += ["-l", language, "-r", str(count), "-norm" if self._normalized else "-lower"]
            try:
                run = subprocess.run([*command, *flags], capture_output=True, text=True, errors="replace")
            except FileNotFoundError as error:
                raise UserError("meteor_jar needs Java, but there is no `java` on the PATH.") from error
        if run.returncode:
            reason = (run.stderr.strip() or f"exit status {run.returncode}").splitlines()[0]
            raise UserError(f"meteor_jar: {jar} failed. {reason}")
        return run.stdout.splitlines()
