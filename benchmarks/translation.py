"""Times `onmt_translate` beside the real OpenNMT-py on the same checkpoints, in turns.

    python -m benchmarks.translation --model model.pt --src test.fr --ref test.en

All get the same tokens, a beam of 5 and the same length limit. Start-up, the time for one line, is taken off.
"""

import functools
import statistics
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import onmt
from benchmarks.commands import OPENNMT, OURS, Finished, run
from benchmarks.reporting import Row, new_parser, ratios, report
from onmt.evaluation import Scorer
from onmt.files import read_lines, write_lines


def _engines(model: Path, output: Path) -> dict[str, Callable[[Path], Finished]]:
    def command(tool: str, own_words: list[str], source: Path) -> Finished:
        words = ["-model", model, "-src", source, "-output", output, "-max_length", 100, "-max_length_ratio", 0]
        return run(tool, "onmt_translate", [*words, *own_words])

    return {
        OPENNMT: functools.partial(command, OPENNMT, ["-self_attn_type", "scaled-dot"]),
        OURS: functools.partial(command, OURS, ["-transforms"]),
        f"{OURS}, `-fast`": functools.partial(command, OURS, ["-transforms", "-fast"]),
    }


def measure(model: Path, source: str, scorer: Scorer, rounds: int) -> Iterator[Row]:
    translator = onmt.Translator.load(model)
    lines = [" ".join(each.tokens) for each in translator.read_all(list(read_lines(source)))]
    with tempfile.TemporaryDirectory() as folder:
        one, every, output = (Path(folder, name) for name in ("one", "every", "output"))
        write_lines(one, lines[:1])
        write_lines(every, lines)
        engines, outputs = _engines(model, output), {}
        starts, wholes = ({name: list[Finished]() for name in engines} for _ in range(2))
        for _ in range(rounds):
            for name, translate in engines.items():
                starts[name].append(translate(one))
                wholes[name].append(translate(every))
                outputs[name] = [translator.text.target_pipeline.undo(line.split(" ")) for line in read_lines(output)]
    start_up = {name: statistics.median(each.seconds for each in own) for name, own in starts.items()}
    seconds = {name: [each.seconds - start_up[name] for each in own] for name, own in wholes.items()}
    for name in engines:
        yield {
            "Model": model.name,
            "Engine": name,
            "Seconds": seconds[name],
            "Ratio": ratios(seconds[OPENNMT], seconds[name]),
            "Start-up": start_up[name],
            "Peak MB": [each.peak_megabytes for each in wholes[name]],
            "BLEU": scorer.score(outputs[name])["BLEU"],
            "Equal lines, %": 100 * statistics.mean(map(str.__eq__, outputs[name], outputs[OPENNMT], strict=True)),
        }


def main(words: Sequence[str] | None = None) -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--model", required=True, nargs="+", type=Path)
    parser.add_argument("--src", required=True)
    parser.add_argument("--ref", required=True)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--tokenize", default="none", help="sacreBLEU's tokeniser")
    given = parser.parse_args(words)
    scorer = Scorer(["BLEU"], [list(read_lines(given.ref))], tokenize=given.tokenize)
    report((row for model in given.model for row in measure(model, given.src, scorer, given.rounds)), given)


if __name__ == "__main__":
    main()
