"""Reading what an experiment of any version has stored."""

import dataclasses
import json
import math
import re
from pathlib import Path
from typing import Any

from scipy.special import ndtri, stdtrit

from onmt.errors import UserError
from onmt.evaluation import higher_is_better
from onmt.evaluation.metric import Metric
from onmt.evaluation.seed_noise import Scores, own_noise
from onmt.evaluation.verdict import Evidence
from onmt.experiments.verdicts import Entry, cell_verdicts, pool_of, pooled_effects
from onmt.files import StrPath, open_bytes
from onmt.paths import exists

FORMAT = "onmt_experiment"
FORMAT_VERSION = 2

Record = dict[str, Any]

_TABLE_IN_LOG = re.compile(r"\] The ([a-z ]+) embeddings: (.+?), from (.+)\n((?:  \w.*\n)+)")


def read_results(path: StrPath) -> Record:
    """In today's format. An older file gets today's verdicts, from its scores alone."""
    with open_bytes(path) as stream:
        content = stream.read()
    try:
        results = json.loads(content)
        version = results["format_version"] if results["format"] == FORMAT else None
    except ValueError, LookupError, TypeError:
        version = None
    if version is None:
        raise UserError(f"{path} is not the results.json of an experiment.")
    if version not in (1, FORMAT_VERSION):
        raise UserError(f"{path} has results of format {version}, which needs a newer onmt-semantic.")
    return _from_version_1(results) if version == 1 else results


def _from_version_1(results: Record) -> Record:
    """That had no primary test set, and judged each comparison by its own seeds."""
    metric, judged = results["verdict_metric"], []
    for row in results["summary"]:
        test, runs = row["test"], [run for run in results["runs"] if run["cell"] == row["cell"]]
        scores = {(run["variant"], run["seed"]): run["scores"].get(test) for run in runs}
        row["seed_scores"] = {name: [scores[row["variant"], n][name] for n in row["seeds"]] for name in row["scores"]}
        row["primary"], row["other_verdicts"] = test == _primary_test(results, row["cell"]), {}
        if not row["verdict"]:
            continue
        seeds = [seed for seed in row["seeds"] if scores[runs[0]["variant"], seed]]
        baseline, variant = (tuple(scores[side["variant"], n][metric] for n in seeds) for side in (runs[0], row))
        models = {run["variant"]: run["folder"] for run in runs if run["seed"] == runs[0]["seed"]}
        pool = pool_of(row["variant"], models, runs[0]["translations"].get(test))
        error = _sentence_error(row["verdict"], baseline, variant)
        evidence = Evidence(baseline, variant, error, higher_is_better(metric), Metric.margin, pool)
        judged.append((row, Entry(row["variant"], test, row["primary"], seeds, evidence)))
    entries = [entry for _, entry in judged]
    for (row, _), verdict in zip(judged, cell_verdicts(entries), strict=True):
        row["verdict"] = dataclasses.asdict(verdict)
    results |= {"format_version": 2, "pooled": list(map(dataclasses.asdict, pooled_effects(entries)))}
    return json.loads(json.dumps(results))  # with lists for tuples, as from a file


def _primary_test(results: Record, cell: Record) -> str:
    tests = [row["test"] for row in results["summary"] if row["cell"] == cell]
    fresh = [test for test in tests if not any(f"The test set {test} is also " in note for note in results["notes"])]
    return [*fresh, *tests][0]


def _sentence_error(verdict: Record, baseline: Scores, variant: Scores) -> float:
    """The interval was ± √(t²·A + z²·B), where only B does not follow from the seeds' scores."""
    if not verdict["interval"]:
        return 0
    noise, (low, high) = own_noise(baseline, variant), verdict["interval"]
    by_seeds = stdtrit(noise.freedom, 0.975) ** 2 * noise.variance / len(baseline)
    return math.sqrt(max(((high - low) / 2) ** 2 - by_seeds, 0)) / float(ndtri(0.975))


def tables_in_old_log(log: Path) -> list[dict[str, str]]:
    """The facts of each embedding table, which the runs of format 1 kept nowhere else."""
    tables = {}
    for side, shape, origin, lines in _TABLE_IN_LOG.findall(log.read_text("utf-8", "replace") if exists(log) else ""):
        facts = (line.strip().partition(":") for line in lines.splitlines())
        tables[side] = {"side": side, "origin": origin, "shape": shape} | {k: v.strip() for k, _, v in facts}
    return list(tables.values())
