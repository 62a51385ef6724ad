"""What makes two runs the same: their options, and the content of the files that those name."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from onmt.config.data import SIDES
from onmt.config.experiment import TestSet
from onmt.config.train_config import TrainConfig
from onmt.config.transforms import TransformOptions
from onmt.config.translation import EngineOptions, SearchOptions
from onmt.data.cache import is_users_file
from onmt.files import file_digest, fingerprint
from onmt.losses import LossOptions

# Where a run happens, and what it writes along the way.
_WITHOUT_BEARING = """
    save_model save_data cache_dir overwrite overwrite_checkpoints save_checkpoint_steps keep_checkpoint
    log_file report_every tensorboard tensorboard_log_dir dump_preds num_workers n_sample seed
    cuda_graphs device gpu gpu_ranks master_ip master_port timeout wandb_project mlflow_experiment
    """.split()  # noqa: SIM905
_FILES = """
    src_embeddings tgt_embeddings both_embeddings pre_word_vecs_enc pre_word_vecs_dec src_contextual_model
    src_subword_vocab tgt_subword_vocab train_from phrase_table wordnet meteor_jar
    """.split()  # noqa: SIM905
# Training leaves its own copies under these names when they are missing, which must not make it another run.
_FILES_OR_BUILT = [f"{side}_{name}" for side in SIDES for name in ("vocab", "subword_model")]


class Identities:
    """Reads each file once."""

    def __init__(self) -> None:
        self._digests: dict[str, str] = {}

    def digest(self, path: str) -> str:
        if path not in self._digests:
            self._digests[path] = file_digest(path)
        return self._digests[path]

    def _content(self, name: Any) -> Any:
        """A name that is not on the disk, such as a Hugging Face model's, stands for itself."""
        if not isinstance(name, str) or not name:
            return name
        if Path(name).is_dir():
            return [self.digest(str(file)) for file in sorted(Path(name).iterdir()) if file.is_file()]
        return self.digest(name) if Path(name).is_file() else name

    def options(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {
            key: self._content(value) if key in _FILES or (key in _FILES_OR_BUILT and is_users_file(value)) else value
            for key, value in values.items()
            if key not in _WITHOUT_BEARING
        }

    def training(self, config: TrainConfig, losses: Mapping[str, LossOptions]) -> str:
        """For any seed."""
        defaults = {
            key: field.default for group in config.groups().values() for key, field in group.model_fields.items()
        }
        # Defaults are left out, so that a release with one more option does not rerun everything.
        values = self.options({key: value for key, value in config.flat().items() if value != defaults[key]})
        values["data"] = [
            [name, corpus | {key: self.digest(corpus[key]) for key in ("path_src", "path_tgt")}]
            for name, corpus in values["data"].items()
        ]
        values["plugins"] = [self.digest(path) for path in config.run.plugins]
        values["losses"] = {name: self._loss(options) for name, options in losses.items()}
        if not any(options.pressure for options in losses.values()):
            values.pop("pressure_every", None)  # it only measures
        if config.run.train_from:  # an option that is not given then comes from the checkpoint
            given = set().union(*(getattr(config, name).model_fields_set for name in config.groups()))
            values["given"] = sorted(given - {"pressure_every", *_WITHOUT_BEARING})
        # With `train_epochs`, the default of `train_steps` is no limit, while the same number given is one.
        is_limited = not config.run.train_epochs or "train_steps" in config.run.model_fields_set
        return fingerprint(values, is_limited)

    def _loss(self, options: LossOptions) -> dict[str, Any]:
        """Any option of a plugin may name a file. Only `vectors` may name a folder."""
        values = options.model_dump(mode="json", exclude_defaults=True)
        named = [key for key, value in values.items() if key == "vectors" or Path(str(value)).is_file()]
        return values | {key: self._content(values[key]) for key in named}

    def translation(self, options: Mapping[str, Any], test: TestSet) -> str:
        transforms = TransformOptions.pick(options).model_dump(exclude_unset=True)
        search = SearchOptions.pick(options)
        values = search.model_dump(exclude_defaults=True) | EngineOptions.pick(options).model_dump(
            exclude_defaults=True
        )
        values |= {"through": test.through} if test.through else {}
        return fingerprint(self.options(values | transforms), search.samples and search.seed, self.digest(test.src))
