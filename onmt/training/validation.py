"""Scores on the validation corpus, and statistics of the weights."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import nn

from onmt.config.train_config import TrainConfig
from onmt.config.translation import SearchOptions
from onmt.config.validation import ValidationOptions
from onmt.data.batch import Example
from onmt.data.batching import cut_batches
from onmt.data.corpus import OVER_LIMIT, Corpus, CorpusLine, Dropped, encode_pairs
from onmt.data.subwords import Assets
from onmt.evaluation import Scorer, metric_name
from onmt.files import fingerprint, write_lines
from onmt.losses import LossCompute
from onmt.runtime import within_memory
from onmt.training.reporting import Window
from onmt.translate.torch_engine import TorchEngine
from onmt.translate.translator import Translator

logger = logging.getLogger(__name__)

LIKELIHOOD_METRICS = ("ppl", "accuracy")


def canonical(name: str) -> str:
    return name.lower() if name.lower() in LIKELIHOOD_METRICS else metric_name(name)


def translation_metrics(options: ValidationOptions) -> list[str]:
    """Every metric that an option names is computed."""
    named = [*options.valid_metrics, *options.early_stopping_criteria, *filter(None, [options.best_metric])]
    return [name for name in dict.fromkeys(map(canonical, named)) if name not in LIKELIHOOD_METRICS]


@torch.no_grad()
def layer_statistics(module: nn.Module) -> tuple[float, float]:
    """Jung's Eq. 9 and 10: the mean and the deviation of |W|, averaged over the matrices, less the embeddings."""
    matrices = (p.abs() for name, p in module.named_parameters() if p.dim() == 2 and "embeddings." not in name)
    by_matrix = torch.stack([torch.stack(torch.std_mean(each, correction=0)) for each in matrices])
    deviation, mean = by_matrix.mean(0).tolist()
    return mean, deviation


class Validator:
    def __init__(self, corpus: Corpus, assets: Assets, config: TrainConfig, compute: LossCompute) -> None:
        self.compute, self.options, self.batch_options = compute, config.validation, config.batches
        model, pairs = compute.model, list(corpus.pairs())
        usable, unusable = encode_pairs(corpus.pipelines(assets, training=False), pairs, 0, model.vocabs.encode)
        origins = (CorpusLine(corpus.name, row + 1, pair) for row, pair in enumerate(pairs) if row not in unusable)
        self.examples = [Example(source, target, next(origins)) for source, target in usable]
        dropped = Dropped()
        dropped.add(unusable)
        corpus.refuse_if_empty(len(usable), dropped)
        if OVER_LIMIT in dropped.counts:
            logger.warning("Corpus %s, %s: %s, so left out.", corpus.describe(), dropped.where(OVER_LIMIT), OVER_LIMIT)
        # Scores can be compared with each other while this stays the same.
        settings = (self.options.valid_beam_size, self.options.valid_tokenize)
        self.fingerprint = fingerprint(pairs, self.examples, settings)

        search = SearchOptions.parse({"beam_size": self.options.valid_beam_size})
        self.translator = Translator(TorchEngine([model], compute.dtype), corpus.transforms, assets, search)
        self.scorer = None
        if metrics := translation_metrics(self.options):
            self.sources = self.translator.read_all([source for source, _ in pairs])
            lowercase = "lowercase" in corpus.transforms.transforms
            self.scorer = Scorer(metrics, [[target for _, target in pairs]], lowercase, self.options.valid_tokenize)
            for name, signature in self.scorer.signatures.items():
                logger.info("Validation %s: beam %d, %s", name, search.beam_size, signature)

    @torch.no_grad()
    def __call__(self, step: int, weights: Mapping[str, float]) -> dict[str, float]:
        model, options, window = self.compute.model, self.batch_options, Window()

        def measure(examples: Sequence[Example]) -> list[tuple[dict[str, float], int, int]]:
            batch = model.collator.batch(examples)
            totals = {name: total.item() for name, total in self.compute(batch, weights).items()}
            return [(totals, len(batch.labels), len(batch.labels if options.normalization == "tokens" else examples))]

        lengths = np.array([(len(source), len(target) + 2) for source, target in self.examples])
        for rows in cut_batches(lengths, options.valid_batch_size or options.batch_size, options.batch_type):
            for part in within_memory(measure, [self.examples[row] for row in rows]):
                window.add(*part)
        scores = window.means()
        if self.scorer:
            translations = [found[0].text for found in self.translator.search(self.sources, self.translator.options)]
            scores |= self.scorer.score(translations)
            if self.options.dump_preds:
                write_lines(Path(self.options.dump_preds, f"valid_step_{step}.txt"), translations)
        for name in ("encoder", "decoder"):
            scores[f"layers/{name}_mean"], scores[f"layers/{name}_std"] = layer_statistics(getattr(model, name))
        return scores
