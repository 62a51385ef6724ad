import gzip
import json
from pathlib import Path

import numpy as np
import pytest

from onmt.errors import UserError
from onmt.evaluation.verdict import Evidence, decide
from onmt.experiments.stored import read_results
from onmt.experiments.verdicts import Entry, cell_verdicts, pool_of, pooled_effects
from tests.support import write

FORMAT_1 = Path(__file__).with_name("results_of_format_1.json.gz")


def entry(gains, test="test", is_primary=True, seeds=(1, 2, 3), start=30):
    baseline = tuple(start + seed / 10 for seed in seeds)
    evidence = Evidence(baseline, tuple(np.add(baseline, gains)), 0.1, margin=1, pool=test)
    return Entry("variant", test, is_primary, seeds, evidence)


def test_secondary_test_sets_cost_the_primary_one_nothing():
    primary = entry([0.9, 1.1, 1.0])
    others = [entry([0.1, -0.2 * n, 0.3], f"other {n}", is_primary=False) for n in range(9)]
    assert cell_verdicts([*others, primary])[-1] == cell_verdicts([primary])[0]
    both = cell_verdicts([primary, entry([0.1, -0.2, 0.3], "second")])[0]
    assert both.adjusted_p_value == pytest.approx(2 * both.p_value)


def test_a_grid_shows_a_gain_that_no_cell_shows():
    cells = [entry(np.roll([0.1, 0.5, 0.9], n), start=30 + n) for n in range(6)]
    (pooled,) = pooled_effects([*cells, cells[0]])
    assert "better" not in [verdict.outcome for verdict in cell_verdicts(cells)]
    assert (pooled.cells, pooled.verdict.outcome, pooled.verdict.difference) == (6, "better", pytest.approx(0.5))


def test_a_grids_effect_takes_the_seeds_that_all_cells_have():
    (pooled,) = pooled_effects([entry([9, 1, 2]), entry([3, 4], seeds=(2, 3))])
    assert (pooled.verdict.seeds, pooled.verdict.difference) == (2, pytest.approx(2.5))
    assert pooled_effects([entry([1], seeds=(1,)), entry([2], seeds=(2,))]) == pooled_effects([entry([1, 2, 3])]) == []


def test_decoding_the_same_models_again_is_no_new_evidence_of_noise():
    models = {"baseline": "a", "wide beam": "a", "loss": "b", "loss, wide beam": "b"}
    assert [pool_of(name, models, "test") for name in list(models)[1:]] == [None, "test", None]


def test_results_of_the_first_format_keep_everything_and_get_todays_verdicts():
    old, new = json.loads(gzip.decompress(FORMAT_1.read_bytes())), read_results(FORMAT_1)
    assert all(new[key] == old[key] for key in old.keys() - {"summary", "format_version"})
    assert [row["test"] for row in new["summary"] if row["primary"]] == ["test2016"] * 4
    assert [(each["test"], each["cells"]) for each in new["pooled"]] == [("val", 2), ("test2016", 2)]
    for before, after, baseline in zip(old["summary"][1::2], new["summary"][1::2], new["summary"][::2], strict=True):
        assert before["scores"] == after["scores"]
        sides = (tuple(row["seed_scores"]["BLEU"]) for row in (baseline, after))
        (alone,) = decide([Evidence(*sides, after["verdict"]["sentence_error"])])
        assert alone.interval == pytest.approx(before["verdict"]["interval"])
        assert np.ptp(after["verdict"]["interval"]) < np.ptp(alone.interval)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[1]", "is not the results"),
        ("{", "is not the results"),
        ('{"format": "onmt_experiment", "format_version": 9}', "newer"),
    ],
)
def test_other_files_are_refused(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        read_results(write(tmp_path / "results.json", [text]))
