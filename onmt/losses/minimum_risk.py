"""Minimum risk training (Shen et al. 2016)."""

import numpy as np
import torch
from torch import Tensor

from onmt.data.batch import Layout
from onmt.evaluation import sentence_utility
from onmt.losses import ForwardPass, Loss, LossOptions, LossSetup, option, register_loss


@register_loss("minimum_risk")
class MinimumRisk(Loss):
    """Moves probability towards the better of the model's own translations."""

    class Options(LossOptions):
        """The expected shortfall of sampled translations' scores, counted once for each target token."""

        metric: str = option("chrF", "Scores each candidate against the reference.")
        candidates: int = option(8, "Samples for each sentence. Equal ones count once.", ge=2, le=1024)
        sentences: int = option(64, "The most sentences of a batch that are sampled. They stand for all.", ge=1)
        temperature: float = option(1, "Of the sampling.", gt=0)
        sharpness: float = option(0.005, "Multiplies the candidates' log-probabilities before their softmax.", gt=0)

    def __init__(self, options: Options, setup: LossSetup) -> None:
        super().__init__(options, setup)
        self.decode, self.utility = setup.decode, sentence_utility(options.metric, setup.config.transforms.tgt_lang)

    def forward(self, run: ForwardPass) -> Tensor:
        chosen = torch.randperm(run.target.sentences)[: self.options.sentences].tolist()
        sources, targets = zip(*(run.batch.examples[index] for index in chosen), strict=True)
        drawn = run.sample(sources, self.options.candidates, self.options.temperature, targets)
        # Each distinct candidate, after the place of its sentence among the chosen.
        places, candidates = zip(*{(n, tuple(ids)): 0 for n, group in enumerate(drawn) for ids in group}, strict=True)
        sampled = run.over([(sources[n], ids) for n, ids in zip(places, candidates, strict=True)])

        origins = run.batch.origins
        references, texts = self.decode(targets), [origins[index].texts[0] for index in chosen]
        scores = self.utility([texts[n] for n in places], self.decode(candidates), [references[n] for n in places])
        run.log("minimum_risk/score", scores.mean())

        log_probabilities = sampled.log_probabilities()  # [candidates]
        groups = Layout(np.bincount(places), log_probabilities.device)
        shares = (
            groups.pad(self.options.sharpness * log_probabilities[:, None])[..., 0] + groups.padding_bias
        ).softmax(1)
        risks = groups.pack(shares[..., None])[:, 0] * log_probabilities.new_tensor(1 - scores / 100)
        lengths = run.target.lengths[chosen]
        return (groups.sum(risks) * lengths).sum() * run.target.tokens / lengths.sum()
