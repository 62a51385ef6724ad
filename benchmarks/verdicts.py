"""How often verdicts find a true gain, and how often they are false, in simulated experiments.

python -m benchmarks.verdicts --save docs/results/speed/verdicts.json
"""

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np

from benchmarks.commands import ROOT
from benchmarks.reporting import Row, new_parser, report
from onmt.evaluation.verdict import Evidence, decide
from onmt.experiments.stored import read_results

STUDY = ROOT / "docs" / "results" / "multi30k_losses.json"


@dataclasses.dataclass(frozen=True)
class Noise:
    """Standard deviations: of one run's score beyond its seed's, and of a variant's luck with the test set."""

    run: float
    sentences: float


def published_noise() -> Noise:
    """Of the study's primary test set, which is its noisier one."""
    baseline, *variants = (row for row in read_results(STUDY)["summary"] if row["primary"])
    differences = np.subtract([row["seed_scores"]["BLEU"] for row in variants], baseline["seed_scores"]["BLEU"])
    sentence_variances = [row["verdict"]["sentence_error"] ** 2 for row in variants]
    return Noise(np.sqrt(differences.var(axis=1, ddof=1).mean() / 2), np.sqrt(np.mean(sentence_variances)))


def share_with_verdict(
    noise: Noise, scales: Sequence[float], gain: float, trials: int, is_pooled: bool = True
) -> float:
    """With 3 seeds. `scales` multiply each variant's noise, the baseline's first.

    The share of experiments that find the first variant's `gain`. Without one, the share with any verdict.
    """
    random, found = np.random.default_rng(0), 0
    for _ in range(trials):
        baseline, *variants = random.normal(0, noise.run, (len(scales), 3)) * np.array(scales)[:, None]
        shifts = random.normal(0, noise.sentences, len(variants)) + gain * np.eye(len(variants))[0]
        family = [
            Evidence(tuple(baseline), tuple(scores + shift), noise.sentences, pool=is_pooled or None)
            for scores, shift in zip(variants, shifts, strict=True)
        ]
        outcomes = [verdict.outcome for verdict in decide(family)]
        found += outcomes[0] == "better" if gain else set(outcomes) != {"not distinguishable"}
    return found / trials


def _rows(trials: int) -> Iterator[Row]:
    noise = published_noise()
    cases = {"All equally noisy": [1] * 6}
    cases |= {f"One other variant {scale}× as noisy": [1] * 5 + [scale] for scale in (3, 5, 10, 30)}
    cases |= {"The baseline 3× as noisy": [3] + [1] * 5}
    for name, scales in cases.items():
        yield {"Noise": name} | {
            heading: f"{share_with_verdict(noise, scales, gain, trials, is_pooled):.1%}"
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
    print(published_noise())
    report(_rows(arguments.trials), arguments)


if __name__ == "__main__":
    main()
