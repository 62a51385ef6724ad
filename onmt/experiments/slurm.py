"""Jobs on a Slurm cluster, through submitit."""

import dataclasses
import signal
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from onmt.config.training import DeviceOptions
from onmt.errors import ConfigError, UserError, import_extra
from onmt.experiments.job import Job
from onmt.training.interruption import Interrupted

_DEFAULTS = {"name": "onmt_experiment", "timeout_min": 24 * 60}
_MOST_TIMEOUTS = 20


@dataclasses.dataclass(frozen=True)
class _Requeued:
    """A job that saves itself before Slurm takes its machine."""

    job: Job

    def __call__(self) -> str | None:
        while True:
            try:
                return self.job()
            except Interrupted as interruption:
                # Now that the run is saved, submitit gets the signal. It requeues on SIGUSR2. It lets SIGTERM pass,
                # which may mean pre-emption or `scancel`, so the run goes on until Slurm decides.
                signal.raise_signal(interruption.signal_number)

    def checkpoint(self) -> Any:
        """submitit calls this at the time limit or on pre-emption. The job resumes from its own files."""
        return import_extra("submitit", "slurm").helpers.DelayedSubmission(self)


def _with_gpus(given: dict[str, Any], gpus: int) -> dict[str, Any]:
    """The user's own request stands, in any of Slurm's forms. `gpus_per_node: 0` asks for none."""
    is_asked = any("gpus" in key or "gres" in key for key in [*given, *given.get("slurm_additional_parameters", ())])
    parameters = given if is_asked else given | {"gpus_per_node": gpus}
    return {key: value for key, value in parameters.items() if value or key != "gpus_per_node"}


class SlurmRun:
    """A job that Slurm has taken."""

    def __init__(self, job: Job, folder: Path, parameters: Mapping[str, Any]) -> None:
        submitit, given = import_extra("submitit", "slurm"), dict(parameters)
        devices = DeviceOptions.pick(job.training.options)
        gpus = len(devices.gpu_ranks) or max(devices.world_size, 1) * (devices.device in ("cuda", "auto"))
        try:
            cluster = given.pop("cluster", "slurm")
            executor = submitit.AutoExecutor(folder, cluster, slurm_max_num_timeout=_MOST_TIMEOUTS)
            executor.update_parameters(**_DEFAULTS | _with_gpus(given, gpus))
        except (AssertionError, NameError, RuntimeError, TypeError, ValueError) as error:
            raise ConfigError(f"slurm: {error}") from error
        try:
            self._job = executor.submit(_Requeued(job))
        except (OSError, RuntimeError) as error:
            raise UserError(f"Slurm did not take the run {job.name}: {error}") from error

    def is_done(self) -> bool:
        return self._job.done()

    def failure(self) -> str | None:
        if self._job.exception():
            return f"Its Slurm job, {self._job.job_id}, ended early. See the output's `slurm` folder."
        return self._job.result()

    def stop(self) -> None:
        self._job.cancel(check=False)

    def wait(self) -> None:
        """Slurm sees a cancelled job out."""
