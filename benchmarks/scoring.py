"""Times `onmt_evaluate` on all its metrics beside sacreBLEU's command on its three, both with paired tests.

python -m benchmarks.scoring REFERENCE BASELINE SYSTEM [SYSTEM ...]
"""

from collections.abc import Iterator, Sequence

from benchmarks.commands import OURS, run
from benchmarks.reporting import Row, new_parser, report


def measure(reference: str, systems: Sequence[str]) -> Iterator[Row]:
    metrics = ["-m", "bleu", "chrf", "ter", "--paired-bs", "-f", "text"]  # the quicker of its two tests
    peer = run(OURS, "sacrebleu", [reference, "-i", *systems, *metrics]).seconds
    ours = run(OURS, "onmt_evaluate", ["-ref", reference, "-hyp", *systems]).seconds
    yield {"Seconds": ours, "sacreBLEU's seconds": peer, "Ratio": peer / ours}


def main(words: Sequence[str] | None = None) -> None:
    parser = new_parser(__doc__)
    parser.add_argument("reference")
    parser.add_argument("baseline")
    parser.add_argument("systems", nargs="+")
    given = parser.parse_args(words)
    report(measure(given.reference, [given.baseline, *given.systems]), given)


if __name__ == "__main__":
    main()
