"""`onmt_experiment`: plan, run what is missing, and write the results."""

import contextlib
import json
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import filelock

from onmt.config.experiment import Experiment
from onmt.errors import ConfigError, UserError
from onmt.evaluation import Verdict
from onmt.experiments.arm import Run
from onmt.experiments.job import Job
from onmt.experiments.local import LocalRun
from onmt.experiments.plan import Plan
from onmt.experiments.report import as_html
from onmt.experiments.results import Results
from onmt.experiments.schedule import run_jobs
from onmt.experiments.slurm import SlurmRun
from onmt.experiments.stored import FORMAT
from onmt.experiments.tables import as_csv, as_latex, as_markdown, interval_text, remedy, set_label, signed
from onmt.files import atomic_write
from onmt.outputs import Output, check_outputs
from onmt.paths import exists, is_dir

logger = logging.getLogger(__name__)


def _as_json(results: Results) -> str:
    return json.dumps(results.as_json(), indent=1, ensure_ascii=False) + "\n"


# results.json comes first, since it shows that the others are an experiment's too.
_WRITERS = {
    "results.json": _as_json,
    "results.csv": as_csv,
    "results.md": as_markdown,
    "results.tex": as_latex,
    "report.html": as_html,
}


def run_experiment(experiment: Experiment) -> None:
    plan = Plan(experiment)
    _refuse_to_replace_users_files(plan.output)
    check_outputs([Output("output", plan.output / name) for name in _WRITERS], plan.inputs())
    is_shared = experiment.executor == "local" and (experiment.jobs or 1) > 1
    if is_shared and any(arm.config.devices.world_size > 1 for arm in plan.arms):
        raise ConfigError("jobs gives each run one GPU, so it does not go with a world_size above 1.")
    jobs = plan.jobs()
    missing = [job for job in jobs if not job.is_finished]
    if experiment.dry_run:
        _list_runs(plan, jobs)
        return

    failures: dict[Path, str] = {}
    if missing and not experiment.report_only:
        logger.info("%s", _work_left(jobs))
        with _locked(plan.output):
            failures = _execute(experiment, missing)
    results = Results(plan, failures)
    for name, writer in _WRITERS.items():
        text = writer(results)
        with atomic_write(plan.output / name) as stream:
            stream.write(text.encode())
    _print_verdicts(results)
    logger.info("The report is %s.", plan.output / "report.html")
    if failures:
        raise UserError(f"{len(failures)} of {len(jobs)} runs failed; see the report. The same command retries them.")


def _execute(experiment: Experiment, jobs: Sequence[Job]) -> dict[Path, str]:
    if experiment.executor == "slurm":
        folder = Path(experiment.output, "slurm")
        return run_jobs(jobs, lambda job, _: SlurmRun(job, folder, experiment.slurm), experiment.jobs or len(jobs))
    slots = experiment.jobs or 1
    return run_jobs(jobs, lambda job, slot: LocalRun(job, slot, slots), slots)


def _refuse_to_replace_users_files(output: Path) -> None:
    if exists(output) and not is_dir(output):
        raise ConfigError(f"output: {output} is a file, not a folder.")
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        if json.loads((output / "results.json").read_bytes())["format"] == FORMAT:
            return
    for name in _WRITERS:
        if exists(output / name):
            raise UserError(
                f"{output / name} would be replaced, and no experiment's results.json is there to show that "
                "it is an old result. Move it, or choose another output."
            )


@contextlib.contextmanager
def _locked(output: Path) -> Iterator[None]:
    output.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(output / ".lock").acquire(blocking=False)
    except filelock.Timeout:
        raise UserError(f"Another experiment is running in {output}. `-report_only` shows it so far.") from None
    with lock:
        yield


def _work_left(jobs: Sequence[Job]) -> str:
    models = [job.training.is_finished for job in jobs]
    translations = [decoding.is_finished for job in jobs for decoding in job.decodings]
    return (
        f"To train: {models.count(False)} of {len(models)} models. "
        f"To translate: {translations.count(False)} of {len(translations)} files."
    )


def _next_step(run: Run) -> str:
    if run.training.is_finished:
        return "finished" if run.is_finished else "translate"
    return "resume" if run.training.files.checkpoints() else "train"


def _list_runs(plan: Plan, jobs: Sequence[Job]) -> None:
    seen = set()
    for arm in plan.arms:
        for run in arm.runs:
            folder = run.training.folder
            step = "shared" if folder in seen and not run.training.is_finished else _next_step(run)
            print(f"{step:<9}  {folder}  {arm.name}, seed {run.seed}")
            seen.add(folder)
    print(_work_left(jobs))


def _verdict_text(verdict: Verdict) -> str:
    interval = f", 95% interval {interval_text(verdict.interval)}" if verdict.interval else ""
    needs = f"; needs {remedy(verdict)}" if remedy(verdict) else ""
    return f"{verdict.label} ({signed(verdict.difference)}{interval}){needs}"


def _print_verdicts(results: Results) -> None:
    for row in results.rows:
        score = f"{results.metric} {row.scores.get(results.metric, 'missing')}"
        verdict = f"; {_verdict_text(row.verdict)}" if row.verdict else ""
        print(f"{row.arm.name} on {set_label(row.test, row.is_primary)}: {score}{verdict}")
    for each in results.pooled:
        place = f"over {each.cells} cells, on {set_label(each.test, each.primary)}"
        print(f"{each.variant} {place}: {_verdict_text(each.verdict)}")
