"""Options for the objective, the optimiser and the devices."""

from typing import Any, Literal, Self

import pydantic

from onmt.config.base import Options, option

Device = Literal["auto", "cpu", "cuda", "mps"]


class ObjectiveOptions(Options):
    """Losses."""

    losses: dict[str, dict[str, Any] | None] = option(
        {}, "Losses by name, each with its options. `cross_entropy` is always among them."
    )
    label_smoothing: float = option(0, "Share of the reference spread over the vocabulary.", ge=0, lt=1)
    pressure_every: int = option(
        0, "Log each loss's guiding pressure every this many steps. Default: 50 if a loss has `pressure`.", ge=0
    )
    loss_chunk_size: int | None = option(
        None, "Target tokens whose logits are held at once. Default: 384 on a CPU; on a GPU, 200 million logits.", ge=1
    )


class OptimizerOptions(Options):
    """Optimiser and schedule."""

    optim: Literal["sgd", "adam", "fusedadam", "adamw", "nadam", "adagrad", "adadelta", "muon"] = option(
        "sgd", "`muon` takes the hidden matrices and leaves the rest to AdamW. `fusedadam` is `adam`."
    )
    learning_rate: float = option(1.0, "Multiplies the schedule.", ge=0)
    adam_beta1: float = option(0.9, "Adam's first decay rate.", ge=0, lt=1)
    adam_beta2: float = option(0.999, "Adam's second decay rate.", ge=0, lt=1)
    adagrad_accumulator_init: float = option(0, "Adagrad's first sum of squares.", ge=0)
    muon_momentum: float = option(0.95, "Muon's momentum.", ge=0, lt=1)
    weight_decay: float = option(0, "Decoupled for `adamw`, `nadam` and `muon`; otherwise L2.", ge=0)
    max_grad_norm: float = option(5, "Clip the gradient to this norm; 0 for never.", ge=0)
    decay_method: Literal["none", "noam", "noamwd", "rsqrt", "linear"] = option(
        "none", "`none` still decays after `start_decay_steps`. `linear` warms up, then falls to zero."
    )
    warmup_steps: int = option(4000, "Warm-up of `noam`, `noamwd`, `rsqrt` and `linear`.", ge=0)
    learning_rate_decay: float = option(0.5, "The factor of each decay of `none` and `noamwd`.", ge=0)
    start_decay_steps: int = option(50000, "The step of the first such decay.", ge=0)
    decay_steps: int = option(10000, "Steps between such decays.", ge=1)
    average_decay: float = option(
        0, "Validate and save a moving average, in which new weights have at least this share.", ge=0, le=1
    )
    average_every: int = option(1, "Steps between updates of the moving average.", ge=1)


class DeviceOptions(Options):
    """Devices."""

    device: Device | None = option(None, "Default: `cuda` if `gpu_ranks` is set, otherwise `cpu`.")
    model_dtype: Literal["fp32", "fp16", "bf16", "auto"] = option(
        "fp32", "Precision of products. Weights stay fp32. `auto` takes bf16 where that is faster."
    )
    cuda_graphs: bool | None = option(None, "Record each shape of batch once, and replay it. Default: on with one GPU.")
    world_size: int = option(1, "Processes on all machines together. `torchrun` sets this itself.", ge=0)
    gpu_ranks: list[int] = option([], "The ranks of this machine's processes, one for each GPU.")
    master_ip: str = option("localhost", "The machine of rank 0.")
    master_port: int = option(10000, "A free port on it.", ge=1, le=65535)
    timeout: int = option(1800, "Seconds that a rank waits for the others.", ge=1)

    @pydantic.model_validator(mode="after")
    def _ranks_fit(self) -> Self:
        ranks = self.gpu_ranks
        if len(set(ranks)) < len(ranks) or len(ranks) > max(self.world_size, 1):
            raise ValueError(f"gpu_ranks {ranks} must be distinct, and at most world_size ({self.world_size}).")
        if self.world_size > 1 and not all(0 <= rank < self.world_size for rank in ranks):
            raise ValueError(f"gpu_ranks {ranks} must be from 0 to world_size - 1 ({self.world_size - 1}).")
        return self
