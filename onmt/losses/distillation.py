"""Word-level distillation (Kim and Rush 2016)."""

import torch

from onmt.errors import ConfigError
from onmt.losses import ForwardPass, Loss, LossOptions, LossSetup, PerChunk, option, register_loss


@register_loss("distillation")
class Distillation(Loss):
    """Asks the model to predict what a frozen teacher does."""

    class Options(LossOptions):
        """KL(a teacher ‖ the model) at each target token."""

        teacher: str = option(..., "A checkpoint with the same vocabularies.")

    def __init__(self, options: Options, setup: LossSetup) -> None:
        super().__init__(options, setup)
        self.teacher = setup.load_model(options.teacher)
        if not self.teacher.vocabs.has_tokens_of(setup.vocabs):
            raise ConfigError(
                f"losses.distillation.teacher: {options.teacher} has other vocabularies. "
                "Train on its corpus with its subword options, or name its vocabulary and subword files."
            )

    def forward(self, run: ForwardPass) -> PerChunk:
        with torch.no_grad():
            taught = run.over(run.batch.examples, self.teacher)
        return PerChunk(lambda student, teacher: teacher.divergence(student).sum(), taught)
