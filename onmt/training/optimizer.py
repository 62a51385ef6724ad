"""The optimiser, with its state addressed by the weights' names."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import nn

from onmt.config.training import OptimizerOptions
from onmt.training.muon import Muon

HEAD_PREFIX = "losses."
StateByName = dict[str, dict[str, Any]]


def family(optim: str) -> str:
    """Optimisers of one family can go on from each other's state."""
    return "adam" if optim in ("fusedadam", "adamw") else optim


def _is_hidden_matrix(name: str, parameter: nn.Parameter) -> bool:
    inside = name.startswith(("encoder.", "decoder.")) and "emb" not in name
    return inside and parameter.dim() == 2 and min(parameter.shape) > 1


def _elementwise(parameters: list[nn.Parameter], options: OptimizerOptions) -> torch.optim.Optimizer:
    common: dict[str, Any] = {"lr": options.learning_rate, "weight_decay": options.weight_decay}
    betas = (options.adam_beta1, options.adam_beta2)
    match options.optim:
        case "sgd":
            return torch.optim.SGD(parameters, **common)
        case "adagrad":
            return torch.optim.Adagrad(parameters, initial_accumulator_value=options.adagrad_accumulator_init, **common)
        case "adadelta":
            return torch.optim.Adadelta(parameters, **common)
        case "nadam":
            return torch.optim.NAdam(parameters, betas=betas, decoupled_weight_decay=True, **common)
        case "adam" | "fusedadam":
            return torch.optim.Adam(parameters, betas=betas, fused=True, **common)
    return torch.optim.AdamW(parameters, betas=betas, fused=True, **common)


class Optimizer:
    """One of PyTorch's optimisers, with Muon beside it on request."""

    def __init__(
        self, model: nn.Module, heads: nn.Module, options: OptimizerOptions, dtype: torch.dtype = torch.float32
    ) -> None:
        named = [*model.named_parameters(), *heads.named_parameters(HEAD_PREFIX.rstrip("."))]
        self.max_grad_norm = options.max_grad_norm
        self.parameters = {name: parameter for name, parameter in named if parameter.requires_grad}
        matrices = [n for n, p in self.parameters.items() if options.optim == "muon" and _is_hidden_matrix(n, p)]
        others = [name for name in self.parameters if name not in matrices]
        self.parts = [(others, _elementwise([self.parameters[name] for name in others], options))]
        if matrices:
            weights = [self.parameters[name] for name in matrices]
            muon = Muon(weights, options.muon_momentum, options.weight_decay, dtype == torch.bfloat16)
            self.parts.append((matrices, muon))

    def step(self, learning_rate: float) -> None:
        for _, part in self.parts:
            part.param_groups[0]["lr"] = learning_rate
            part.step()

    def zero_grad(self) -> None:
        for parameter in self.parameters.values():
            parameter.grad = None

    def settings(self) -> dict[str, Any]:
        """PyTorch's record of the hyperparameters, which OpenNMT-py needs in order to go on."""
        return {**self.parts[0][1].state_dict()["param_groups"][0], "fused": None}

    def state(self) -> StateByName:
        return {names[i]: state for names, part in self.parts for i, state in part.state_dict()["state"].items()}

    def load_state(self, saved: Mapping[str, Mapping[str, Any]]) -> None:
        """A weight that has no state, or has changed shape, starts afresh."""
        for names, part in self.parts:
            current = part.state_dict()
            for index, name in enumerate(names):
                state = {key: torch.as_tensor(v).clone() for key, v in saved.get(name, {}).items() if v is not None}
                if state and all(each.shape in ((), self.parameters[name].shape) for each in state.values()):
                    current["state"][index] = state
            part.load_state_dict(current)
