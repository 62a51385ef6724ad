"""What makes two runs the same: their options, and the content of the files that those name."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from onmt.config.data import SIDES
from onmt.config.experiment import TestSet
from onmt.config.train_config import TrainConfig
from onmt.config.transforms import TransformOptions
from onmt.config.translation import EngineOptions, SearchOptions
from onmt.data.cache import is_users_file
from onmt.embeddings.tensor_files import tokens_path
from onmt.evaluation.registry import is_users_metric
from onmt.files import file_digest, fingerprint
from onmt.losses import LossOptions
from onmt.paths import is_dir, is_file

# Where a run happens, and what it writes along the way.
_WITHOUT_BEARING = """
    save_model save_data cache_dir overwrite overwrite_checkpoints save_checkpoint_steps keep_checkpoint
    log_file report_every tensorboard tensorboard_log_dir dump_preds num_workers n_sample seed
    cuda_graphs device gpu gpu_ranks master_ip master_port timeout wandb_project mlflow_experiment
    """.split()  # noqa: SIM905
# Any option that names a file, or a model's folder, counts by its content. These may name any folder.
_FOLDERS = """
    src_embeddings tgt_embeddings both_embeddings src_contextual_model train_from wordnet vectors
    """.split()  # noqa: SIM905
_TABLES = ("pre_word_vecs_enc", "pre_word_vecs_dec")
# Training leaves its own copies under these names when they are missing, which must not make it another run.
_FILES_OR_BUILT = [f"{side}_{name}" for side in SIDES for name in ("vocab", "subword_model")]


def _is_model(folder: str) -> bool:
    return any(is_file(Path(folder, name)) for name in ("config.json", "modules.json"))


class Identities:
    """Names for runs and translations, for which it reads each file once."""

    def __init__(self) -> None:
        self._digests: dict[str, str] = {}

    def digest(self, path: str) -> str:
        if path not in self._digests:
            self._digests[path] = file_digest(path)
        return self._digests[path]

    def files(self) -> list[str]:
        return list(self._digests)

    def _content(self, key: str, value: Any) -> Any:
        """A name that is not on the disk, such as a Hugging Face model's, stands for itself."""
        if isinstance(value, Mapping):
            return {name: self._content(name, each) for name, each in value.items()}
        if isinstance(value, list):
            return [self._content(key, each) for each in value]
        if not isinstance(value, str) or not value or (key in _FILES_OR_BUILT and not is_users_file(value)):
            return value
        if key in _TABLES and is_file(tokens := tokens_path(value)):
            return [self.digest(value), self.digest(str(tokens))]
        if is_file(value):
            return self.digest(value)
        if is_dir(value) and (key in _FOLDERS or _is_model(value)):
            return self._folder(Path(value))
        if (model := re.match(r"\w+:([^@]+)", value)) and _is_model(model[1]):  # in a metric's name
            return [value, self._folder(Path(model[1]))]
        return value

    def _folder(self, folder: Path) -> list[str]:
        files = [*sorted(folder.iterdir()), *sorted(folder.glob("[!.]*/*"))]  # a sentence encoder has subfolders
        return [self.digest(str(file)) for file in files if is_file(file)]

    def options(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {key: self._content(key, value) for key, value in values.items() if key not in _WITHOUT_BEARING}

    def training(self, config: TrainConfig, losses: Mapping[str, LossOptions]) -> str:
        """For any seed."""
        defaults = {
            key: field.default for group in config.groups().values() for key, field in group.model_fields.items()
        }
        # Defaults are left out, so that a release with one more option does not rerun everything.
        values = self.options({key: value for key, value in config.flat().items() if value != defaults[key]})
        values["data"] = [list(corpus) for corpus in values["data"].items()]  # their order counts
        values["plugins"] = [self.digest(path) for path in config.run.plugins]
        values["losses"] = {
            name: self._content(name, options.model_dump(mode="json", exclude_defaults=True))
            for name, options in losses.items()
        }
        if not any(options.pressure for options in losses.values()):
            values.pop("pressure_every", None)  # it only measures
        if config.run.train_from:  # an option that is not given then comes from the checkpoint
            given = set().union(*(getattr(config, name).model_fields_set for name in config.groups()))
            values["given"] = sorted(given - {"pressure_every", *_WITHOUT_BEARING})
        # With `train_epochs`, the default of `train_steps` is no limit, while the same number given is one.
        is_limited = not config.run.train_epochs or "train_steps" in config.run.model_fields_set
        return fingerprint(values, is_limited)

    def translation(self, options: Mapping[str, Any], test: TestSet) -> str:
        transforms = TransformOptions.pick(options).model_dump(exclude_unset=True)
        search = SearchOptions.pick(options)
        values = search.model_dump(exclude_defaults=True) | EngineOptions.pick(options).model_dump(
            exclude_defaults=True
        )
        values |= {"plugins": options["plugins"]} if is_users_metric(options.get("mbr") or "") else {}
        values |= {"through": test.through} if test.through else {}
        return fingerprint(self.options(values | transforms), search.samples and search.seed, self.digest(test.src))
