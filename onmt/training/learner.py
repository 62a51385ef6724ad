"""The weights, and all that changes them: one step of training, from its schedules to its moving average."""

from collections.abc import Callable, Sequence

from onmt.config.train_config import TrainConfig
from onmt.data.batch import Pair
from onmt.data.loader import Update
from onmt.files import derive_seed
from onmt.training.average import MovingAverage
from onmt.training.pressure import LossWeights
from onmt.training.probe import Probe
from onmt.training.schedule import scheduled
from onmt.training.update import Plan, Updater
from onmt.training.window import Window


class Learner:
    """Takes steps, and keeps what the next report says of them."""

    def __init__(self, config: TrainConfig, updater: Updater, loss_weights: LossWeights) -> None:
        self.init, self.seed = config.init, config.run.seed
        self.counts_tokens = config.batches.normalization == "tokens"
        self.updater, self.loss_weights, self.compute = updater, loss_weights, updater.compute
        self.average = MovingAverage(self.compute.model, config.optimizer)
        self.probe = Probe(self.compute, updater.dtype)
        self.window, self.latest = Window(), dict[str, float]()
        self._dropouts: tuple[float, ...] = ()

    def enter_step(self, step: int, epochs: float) -> None:
        if not self.compute.training:
            self.compute.train()
        steps = self.init.dropout_steps
        dropouts = scheduled(self.init.dropout, steps, step), scheduled(self.init.attention_dropout, steps, step)
        self.compute.model.follow_schedule(*dropouts, finished_epochs=int(epochs))
        if dropouts != self._dropouts and self.updater.graphs:
            self.updater.graphs.forget()
        self._dropouts = dropouts

    def take_step(self, update: Update, step: int, rate: float, mixed_batch: Callable[[int], Sequence[Pair]]) -> None:
        """`mixed_batch` draws random pairs from a seed, to measure pressure on."""
        ranks, planned = self.updater.ranks, update.planned
        tokens = sum(batch.target_tokens for batch in planned)
        count = tokens if self.counts_tokens else sum(batch.sentences for batch in planned)
        seed = derive_seed(self.seed, "step", step, ranks.rank)
        if self.loss_weights.is_due(step):
            self.latest |= self.loss_weights.measure(self.probe, ranks, mixed_batch(seed) or update.own[0], step, seed)
        weights = self.loss_weights.at(step)

        outcome = self.updater.update(Plan(update.own, weights, count, rate, step, seed))
        if outcome.is_finite:
            self.average.update(step)
            self.window.add(outcome.totals, tokens, count)
        self.latest |= {"lr": rate, "gradient_norm": outcome.gradient_norm}
        self.latest |= {f"weight/{name}": weight for name, weight in weights.items()}

    def report(self) -> dict[str, float]:
        """On the steps since the last report."""
        speed = {"skipped": self.updater.health.skipped, "tokens_per_second": self.window.tokens_per_second()}
        values = self.window.means() | self.latest | speed
        self.window, self.latest = Window(), {}
        return values
