"""Times `-fast`, and a student, beside plain CTranslate2 in int8 with a beam of 5, in turns.

    python -m benchmarks.fast --model model.pt --student student.pt --src test.fr --ref test.en

CTranslate2 gets tokens, and our command raw text. Start-up, the time for one line, is taken off.
"""

import statistics
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import onmt
from benchmarks.commands import CTRANSLATE2, OURS, ROOT, Finished, run
from benchmarks.reporting import Row, new_parser, ratios, report
from onmt.evaluation import Scorer
from onmt.files import read_lines, write_lines

_PLAIN = f"{CTRANSLATE2} alone"
_Translate = Callable[[Path, Path], Finished]


def _released(model: Path, folder: Path) -> Path:
    run(OURS, "onmt_release_model", ["-m", model, "-o", folder, "--format", "ctranslate2", "-q", "int8"])
    return folder


def _command(model: Path, *words: object) -> _Translate:
    return lambda source, output: run(
        OURS, "onmt_translate", ["-model", model, "-src", source, "-output", output, *words]
    )


def measure(model: Path, student: Path | None, source: str, scorer: Scorer, rounds: int) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder, script = Path(name), ROOT / "benchmarks/ctranslate2_peer.py"
        exported, output = _released(model, folder / "model"), folder / "output"
        ways: dict[str, _Translate] = {
            _PLAIN: lambda source, output: run(CTRANSLATE2, "python", [script, exported, source, output, "int8"]),
            "`onmt_translate`": _command(exported),
            "`-fast`": _command(exported, "-fast"),
        }
        if student:
            released = _released(student, folder / "student")
            ways["the student, `-fast`"] = _command(released, "-fast")
            for beam in (2, 1):
                ways[f"the student, `-fast -beam_size {beam}`"] = _command(released, "-fast", "-beam_size", beam)
        translator, texts = onmt.Translator.load(exported), list(read_lines(source))
        pieces = [" ".join(each.tokens) for each in translator.read_all(texts)]
        starts, wholes = ({name: list[float]() for name in ways} for _ in range(2))
        outputs = {}
        for _ in range(rounds):
            for name, translate in ways.items():
                lines = pieces if name == _PLAIN else texts
                for seconds, part in ((starts, lines[:1]), (wholes, lines)):
                    write_lines(folder / "source", part)
                    seconds[name].append(translate(folder / "source", output).seconds)
                outputs[name] = list(read_lines(output))
    outputs[_PLAIN] = translator.text.target_pipeline.undo_all([line.split(" ") for line in outputs[_PLAIN]])
    net = {name: [each - statistics.median(starts[name]) for each in wholes[name]] for name in ways}
    for name in ways:
        yield {
            "Way": name,
            "Seconds": net[name],
            "Ratio": ratios(net[_PLAIN], net[name]),
            "BLEU": f"{scorer.score(outputs[name])['BLEU']:.2f}",
            "Start-up": starts[name],
            "Ratio of start-ups": ratios(starts[name], starts[_PLAIN]),
        }


def main(words: Sequence[str] | None = None) -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--model", required=True, type=Path, help="a Transformer with a shortlist")
    parser.add_argument("--student", type=Path)
    parser.add_argument("--src", required=True)
    parser.add_argument("--ref", required=True)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--tokenize", default="none", help="sacreBLEU's tokeniser")
    given = parser.parse_args(words)
    scorer = Scorer(["BLEU"], [list(read_lines(given.ref))], tokenize=given.tokenize)
    report(measure(given.model, given.student, given.src, scorer, given.rounds), given)


if __name__ == "__main__":
    main()
