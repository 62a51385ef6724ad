"""Updates that are not finite, and the scale that keeps fp16's small gradients from vanishing."""

import math
from collections.abc import Mapping
from typing import Any

import torch

from onmt.errors import UserError
from onmt.losses.output_layer import NLL

MOST_SKIPPED_IN_A_ROW = 20
_FIRST_FP16_SCALE = 2.0**15


class Health:
    """Counts skipped updates, and stops a run that has diverged."""

    def __init__(self, device: torch.device, is_scaled: bool) -> None:
        self.scaler = torch.amp.GradScaler(device.type, _FIRST_FP16_SCALE, enabled=is_scaled)
        self.skipped = self.skipped_in_a_row = 0

    def record(self, is_finite: bool, totals: Mapping[str, float]) -> None:
        self.skipped += not is_finite
        self.skipped_in_a_row = 0 if is_finite else self.skipped_in_a_row + 1
        if self.skipped_in_a_row >= MOST_SKIPPED_IN_A_ROW:
            culprits = [name for name, value in totals.items() if not math.isfinite(value) and name != NLL]
            raise UserError(
                f"Training stops: {' and '.join(culprits) or 'the gradient'} was not finite for "
                f"{MOST_SKIPPED_IN_A_ROW} steps in a row. Lower learning_rate, or use model_dtype bf16 in place of "
                "fp16. The checkpoints so far are kept."
            )

    def state(self) -> dict[str, Any]:
        scaler = self.scaler.state_dict()  # empty without fp16
        return {
            "fp16_scale": scaler.get("scale", _FIRST_FP16_SCALE),
            "good_in_a_row": scaler.get("_growth_tracker", 0),
            "skipped": self.skipped,
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        self.skipped, good = state["skipped"], state["good_in_a_row"]
        if scaler := self.scaler.state_dict():
            growth = {"scale": state["fp16_scale"], "_growth_tracker": good % scaler["growth_interval"]}
            self.scaler.load_state_dict(scaler | growth)
