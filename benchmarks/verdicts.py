"""How often verdicts find a true gain, and how often they are false, in simulated experiments.

python -m benchmarks.verdicts --save docs/results/speed/verdicts.json
"""

from collections.abc import Iterator, Sequence

import numpy as np

from benchmarks.reporting import Row, new_parser, report
from onmt.evaluation.verdict import Evidence, decide

# Standard deviations on test2016 in the study of losses on Multi30k, with its recipe of 4.5 epochs: of one run's BLEU
# beyond its seed's, and of a variant's luck with the test set.
RUN_NOISE, SENTENCE_NOISE = 0.235, 0.12


def share_with_verdict(scales: Sequence[float], gain: float, trials: int, is_pooled: bool = True) -> float:
    """With 3 seeds. `scales` multiply each variant's noise, the baseline's first.

    The share of experiments that find the first variant's `gain`. Without one, the share with any verdict.
    """
    random, found = np.random.default_rng(0), 0
    for _ in range(trials):
        baseline, *variants = random.normal(0, RUN_NOISE, (len(scales), 3)) * np.array(scales)[:, None]
        shifts = random.normal(0, SENTENCE_NOISE, len(variants)) + gain * np.eye(len(variants))[0]
        family = [
            Evidence(tuple(baseline), tuple(scores + shift), SENTENCE_NOISE, pool=is_pooled or None)
            for scores, shift in zip(variants, shifts, strict=True)
        ]
        outcomes = [verdict.outcome for verdict in decide(family)]
        found += outcomes[0] == "better" if gain else set(outcomes) != {"not distinguishable"}
    return found / trials


def _rows(trials: int) -> Iterator[Row]:
    cases = {"All equally noisy": [1] * 6}
    cases |= {f"One other variant {scale}× as noisy": [1] * 5 + [scale] for scale in (3, 5, 10, 30)}
    cases |= {"The baseline 3× as noisy": [3] + [1] * 5}
    for name, scales in cases.items():
        yield Row({"Noise": name}) | {
            heading: f"{share_with_verdict(scales, gain, trials, is_pooled):.1%}"
            for heading, gain, is_pooled in [
                ("Gain found", 1, True),
                ("Without pooling", 1, False),
                ("Any false verdict", 0, True),
            ]
        }


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    arguments = parser.parse_args()
    report(_rows(arguments.trials), arguments)


if __name__ == "__main__":
    main()
