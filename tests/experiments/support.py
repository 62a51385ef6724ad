"""A tiny experiment, and ways to run it."""

import json
from pathlib import Path

import yaml

from onmt.bin.experiment import main
from onmt.config.experiment import Experiment
from onmt.experiments.plan import Plan
from tests.support import sample_lines, tiny_config, write

MATCHING = {"losses": {"sentence_matching": {"hidden_size": 8}}}
LENGTH_METRIC = """
from onmt.evaluation import register_metric

@register_metric("length", higher_is_better=False)
def length(sources, hypotheses, references):
    return [abs(len(hypothesis) - len(source)) for source, hypothesis in zip(sources, hypotheses)]
"""


def experiment_file(folder, **changes):
    base = tiny_config(folder, layers=1, train_steps=30, valid_steps=10, report_every=10)
    (folder / "base.yaml").write_text(yaml.safe_dump(base))
    source, reference = (write(folder / name, sample_lines(name, 20)) for name in ("test.fr", "test.en"))
    values = {
        "base": str(folder / "base.yaml"),
        "output": str(folder / "out"),
        "seeds": [1],
        "variants": {"baseline": {}, "matching": MATCHING},
        "tests": {"test": {"src": source, "ref": reference}},
        "translate": {"beam_size": 1},
        "evaluate": {"metrics": ["chrF", "BLEU"]},
    }
    path = folder / "experiment.yaml"
    path.write_text(yaml.safe_dump(values | changes, sort_keys=False), encoding="utf-8")
    return path


def run(path, *flags):
    return main(["-config", str(path), *flags])


def plan(path):
    return Plan(Experiment.parse(yaml.safe_load(path.read_bytes()) | {"config": str(path)}))


def results(path):
    return json.loads((path.parent / "out" / "results.json").read_bytes())


def modification_times(folder, pattern="*.pt"):
    return {file: file.stat().st_mtime_ns for file in Path(folder).rglob(pattern)}
