"""What `-mbr chrF` gains over beam search, and its cost in CPU time.

python -m benchmarks.mbr --corpus Multi30k model.pt val.fr val.en --sweep     # to choose, on validation data
python -m benchmarks.mbr --corpus Multi30k model.pt test.fr test.en --save docs/results/speed/mbr.json
"""

import argparse
import time
from collections.abc import Iterator
from typing import Any

from benchmarks.reporting import Row, new_parser, report
from onmt import Translator, evaluate
from onmt.experiments.tables import interval_text, signed
from onmt.files import read_lines

_SAMPLING = {"random_sampling_topp": 0.9, "random_sampling_temp": 0.7, "seed": 1}
_BEAM: dict[str, dict[str, Any]] = {"beam of 5": {}}
_DEFAULT = _BEAM | {"`-mbr chrF`": {"mbr": "chrF"}}
_SWEEP = _BEAM | {
    f"MBR, {count} {kind}": {"mbr": "chrF", "mbr_candidates": count} | options
    for kind, options in (("of a beam", {}), ("samples", _SAMPLING))
    for count in (8, 16, 32)
}


def _rows(arguments: argparse.Namespace) -> Iterator[Row]:
    for corpus, model, *paths in arguments.corpus:
        sources, references = (list(read_lines(path))[:: arguments.every] for path in paths)
        translator, systems, seconds = Translator.load(model), {}, {}
        translator.translate(sources[:1], mbr="chrF")  # so that no row pays for imports
        for name, options in (_SWEEP if arguments.sweep else _DEFAULT).items():
            started = time.process_time()
            systems[name] = translator.translate(sources, **options)
            seconds[name] = time.process_time() - started
        result = evaluate([references], systems, metrics=["chrF", "BLEU"], tokenize=arguments.tokenize)
        for system in result["systems"]:
            name, row = system["name"], Row({"Corpus": corpus, "Search": system["name"]})
            for metric, score in system["scores"].items():
                test = system["tests"].get(metric)
                gain = f", {signed(test['difference'])} ({interval_text(test['interval'])})" if test else ""
                row[metric] = f"{score:.2f}{gain}"
            yield row | {
                "Length ratio": sum(map(len, systems[name])) / sum(map(len, references)),
                "CPU seconds": seconds[name],
                "× beam search": seconds[name] / seconds[next(iter(_BEAM))],
            }


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--corpus", nargs=4, action="append", required=True, metavar=("NAME", "MODEL", "SRC", "REF"))
    parser.add_argument("--sweep", action="store_true", help="try each number and kind of candidates")
    parser.add_argument("--every", type=int, default=1, help="take only every nth line")
    parser.add_argument("--tokenize", help="for BLEU")
    arguments = parser.parse_args()
    report(_rows(arguments), arguments)


if __name__ == "__main__":
    main()
