"""Options for the course of a run."""

from typing import Literal

from onmt.config.base import Options, option


class RunOptions(Options):
    """The run."""

    recipe: Literal["none", "auto"] = option(
        "none",
        "`auto` chooses whatever is not given, from the corpus, the device and `train_minutes`. "
        "It is the default of a command line with no config and no option of the model or the optimiser.",
    )
    back_translate: str | None = option(
        None, "With `recipe: auto`: text in the target language, which a reverse model turns into more pairs first."
    )
    save_model: str = option("model", "Prefix of the checkpoints and of the metrics file.", min_length=1)
    save_checkpoint_steps: int = option(5000, "Steps between checkpoints; 0 for the last alone.", ge=0)
    keep_checkpoint: int = option(-1, "Keep this many numbered checkpoints; -1 for all.", ge=-1)
    overwrite_checkpoints: bool = option(
        False,
        "Delete another run's checkpoints at `save_model` once this run has saved. Otherwise they move to a folder.",
    )
    train_steps: int = option(100000, "Stop after this many updates.", ge=0)
    train_epochs: float | None = option(
        None, "Passes over the data. With `train_steps` too, the sooner end counts.", gt=0
    )
    train_minutes: float | None = option(
        None, "End within this time, counted from the command's start. The schedule shortens to fit.", gt=0
    )
    single_pass: bool = option(False, "The same as `train_epochs: 1`.")
    train_from: str | None = option(
        None, "A checkpoint to go on from, `latest` for this run's newest, or a Hugging Face model's name or folder."
    )
    reset_optim: Literal["none", "all", "states", "keep_states"] = option(
        "none",
        "With `train_from`: `all` drops the optimiser's options, state and step; `states` drops its state; "
        "`keep_states` drops its options and step.",
    )
    update_vocab: bool = option(False, "With `train_from`: take new vocabularies, keeping known tokens' rows.")
    seed: int = option(-1, "Fixes weights, data order and dropout. If negative, one is drawn and logged.")
    plugins: list[str] = option([], "Python files to run first, which can add losses, transforms and metrics.")
    report_every: int = option(50, "Steps between reports.", ge=1)
    log_file: str | None = option(None, "Also write the log to this file.")
    tensorboard: bool = option(False, "Also write the metrics for TensorBoard.")
    tensorboard_log_dir: str = option("runs/onmt", "The folder for that.")
    wandb_project: str | None = option(None, "Also send the options and metrics to this project of Weights & Biases.")
    mlflow_experiment: str | None = option(None, "Also send the options and metrics to this experiment of MLflow.")

    @property
    def has_length(self) -> bool:
        """Whether steps or epochs are given."""
        return bool(self.train_epochs or self.single_pass or "train_steps" in self.model_fields_set)
