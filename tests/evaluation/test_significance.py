import itertools

import numpy as np
import pytest

from benchmarks.verdicts import share_with_verdict
from onmt.errors import UserError
from onmt.evaluation import Comparison, Scorer, judge
from onmt.evaluation.resampling import paired_tests
from onmt.evaluation.verdict import Evidence, decide, holm

# Both are a ratio of two sums, so rows of (value, 100) score as the mean value.
HIGHER, LOWER = Scorer(["precision", "TER"], [["a"]]).metrics.values()
SENTENCES = 100


def rows(values):
    return np.stack([values, np.full_like(values, 100)], axis=-1)


def simulate(random, seeds, effects, seed_sd=0.3, shared_sd=0.0, metric=HIGHER):
    """Variants against one baseline. `shared_sd` helps some sentences and hurts others, in every seed."""
    common = random.normal(40, 8, SENTENCES) + random.normal(0, 1, (seeds, 1))

    def runs(effect):
        noise = random.normal(0, seed_sd, (seeds, 1)) + random.normal(0, 2, (seeds, SENTENCES))
        return rows(common + effect + noise)

    baseline = runs(0)
    return [Comparison(metric, baseline, runs(random.normal(e, shared_sd, SENTENCES))) for e in effects]


def verdicts(trials, seeds, effects, **noise):
    random = np.random.default_rng(0)
    return [judge(simulate(random, seeds, effects, **noise), resamples=100) for _ in range(trials)]


@pytest.mark.parametrize("seeds", [3, 5])
@pytest.mark.parametrize(
    ("comparisons", "noise"),
    [(1, {}), (1, {"seed_sd": 2}), (1, {"shared_sd": 4}), (1, {"seed_sd": 0, "shared_sd": 10}), (4, {"shared_sd": 4})],
)
def test_no_true_effect_rarely_gets_a_verdict(seeds, comparisons, noise):
    trials = 200
    results = verdicts(trials, seeds, [0] * comparisons, **noise)
    false = [any(verdict.outcome != "not distinguishable" for verdict in each) for each in results]
    assert np.mean(false) <= 0.05 + 2 * np.sqrt(0.05 * 0.95 / trials)


def test_three_seeds_find_a_gain_of_one_bleu_among_five_variants():
    assert share_with_verdict([1] * 6, gain=1, trials=100) > 0.6


@pytest.mark.parametrize("scale", [5, 10])
def test_one_noisy_variant_does_not_borrow_the_others_calm(scale):
    assert share_with_verdict([1] * 5 + [scale], gain=0, trials=400) < 0.08


def test_a_run_that_diverged_leaves_the_other_verdicts_alone():
    calm = [(31.1, 31.2, 30.9), (30.1, 30.3, 29.8), (29.9, 30.1, 30.1)]
    family = [Evidence((30, 30.2, 29.9), scores, 0.1, pool="one") for scores in [*calm, (30.1, 0.4, 30)]]
    together, alone = decide(family), decide(family[:-1])
    assert [each.interval for each in together[:-1]] == [each.interval for each in alone]
    assert (together[0].outcome, together[-1].outcome) == ("better", "not distinguishable")


def test_a_small_interval_is_equivalence_and_a_wide_one_says_what_would_settle_it():
    def verdict(gains, sentence_error=0.05, margin=1):
        return decide([Evidence((0,) * len(gains), tuple(gains), sentence_error, margin=margin)])[0]

    close = verdict([0.1, 0.2, 0])
    assert (close.label, close.equivalent_within, close.more_seeds) == ("equivalent within 0.37", close.interval[1], 0)
    assert (
        verdict([0.1, 0.2, 0], margin=0.3).label == verdict([0.1, 0.2, 0], margin=None).label == "not distinguishable"
    )
    assert verdict([0.1, 0.2, 0], sentence_error=0.6).more_seeds is None

    def with_the_same_mean_and_spread(seeds):
        steps = np.arange(seeds) - (seeds - 1) / 2
        return verdict(0.7 + steps / steps.std(ddof=1))

    needed = 3 + with_the_same_mean_and_spread(3).more_seeds
    assert [with_the_same_mean_and_spread(n).outcome for n in (needed - 1, needed)] == ["not distinguishable", "better"]


@pytest.mark.parametrize("seeds", [3, 5])
def test_the_detectable_effect_is_detected_and_covered(seeds):
    effect = np.sqrt(np.mean([each.detectable_effect**2 for (each,) in verdicts(200, seeds, [0], shared_sd=2)]))
    planted = [each for (each,) in verdicts(200, seeds, [effect], shared_sd=2)]
    assert 0.7 < np.mean([each.outcome == "better" for each in planted]) < 0.9
    assert np.mean([each.interval[0] < effect < each.interval[1] for each in planted]) > 0.92


@pytest.mark.parametrize(("metric", "up", "down"), [(HIGHER, "better", "worse"), (LOWER, "worse", "better")])
def test_planted_effects_are_found_in_the_metrics_direction(metric, up, down):
    (found,) = verdicts(1, 5, [3, -3, 0], metric=metric)
    assert [each.outcome for each in found] == [up, down, "not distinguishable"]
    assert found[0].adjusted_p_value > found[0].p_value


def test_a_copy_of_the_baseline_is_not_distinguishable():
    scorer = Scorer(["BLEU"], [["a b c d e", "f g h i"]])
    runs = [scorer.statistics([first, "f g h i"])["BLEU"] for first in ("a b c", "a b c d", "a x c d e")]
    (verdict,) = judge([Comparison(scorer.metrics["BLEU"], runs, runs)])
    assert (verdict.outcome, verdict.interval, verdict.p_value) == ("not distinguishable", (0, 0), 1)


def test_seeds_that_agree_do_not_hide_the_luck_of_the_sentences():
    one_lucky_sentence = rows(np.array([50.0] + [0] * 99))
    (verdict,) = judge([Comparison(HIGHER, [rows(np.zeros(100))] * 5, [one_lucky_sentence] * 5)])
    assert verdict.difference == pytest.approx(0.5)
    assert verdict.outcome == "not distinguishable"


def test_one_seed_gives_no_verdict():
    ((verdict,),) = verdicts(1, 1, [20])
    assert (verdict.outcome, verdict.interval, verdict.p_value) == ("no verdict", None, None)
    assert verdict.difference == pytest.approx(20, abs=2)


def test_unpaired_runs_are_refused():
    with pytest.raises(UserError, match="paired by seed"):
        Comparison(HIGHER, rows(np.zeros((3, 10))), rows(np.zeros((2, 10))))
    with pytest.raises(UserError, match="same sentences"):
        Comparison(HIGHER, rows(np.zeros((3, 10))), rows(np.zeros((3, 9))))


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.6, 0.7]) == pytest.approx([0.12, 0.05, 0.12, 1, 1])


def test_the_paired_test_approaches_the_exact_permutation_test():
    gains = np.array([3.0, -1, 2, 4, -2, 1, 5, 0])
    exact = np.mean([abs(gains @ signs) >= gains.sum() for signs in itertools.product([-1, 1], repeat=8)])
    (test,) = paired_tests(HIGHER, [rows(np.zeros(8)), rows(gains)], resamples=20_000, seed=1)
    assert test.p_value == pytest.approx(exact, abs=0.01)


def test_the_paired_interval_approaches_the_normal_one():
    gains = np.random.default_rng(0).normal(1, 5, 1500)
    (test,) = paired_tests(HIGHER, [rows(np.zeros(1500)), rows(gains)], resamples=2000, seed=1)
    margin = 1.96 * gains.std() / np.sqrt(1500)
    assert test.interval == pytest.approx((gains.mean() - margin, gains.mean() + margin), abs=0.03)
