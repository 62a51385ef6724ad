"""Values that follow the step, which counts updates from 1."""

from collections.abc import Sequence

from onmt.config.training import OptimizerOptions


def learning_rate(
    options: OptimizerOptions, step: int, last_step: int, width: int, length: float | None = None
) -> float:
    """`length` is the whole run in steps of today's size, if that has changed on the way."""
    warmup = max(options.warmup_steps, 1)
    decays = max(step - options.start_decay_steps + options.decay_steps, 0) // options.decay_steps
    noam = width**-0.5 * min(step**-0.5, step * warmup**-1.5)
    factors = {
        "none": options.learning_rate_decay**decays,
        "noam": noam,
        "noamwd": noam * options.learning_rate_decay**decays,
        "rsqrt": max(step, warmup) ** -0.5,
        "linear": min(step / warmup, (last_step + 1 - step) / max((length or last_step) + 1 - warmup, 1), 1),
    }
    return options.learning_rate * factors[options.decay_method]


def scheduled[Value](values: Sequence[Value], after_steps: Sequence[int], step: int) -> Value:
    """The last value whose step has passed, or the first."""
    passed = [value for value, after in zip(values, after_steps, strict=False) if step > after]
    return passed[-1] if passed else values[0]
