"""Scores on the validation corpora, and statistics of the weights."""

import logging
import math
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
from onmt.data.corpus import TOO_LONG, Corpus, CorpusLine, Dropped, encode_pairs, to_ids
from onmt.data.transform import Assets
from onmt.evaluation import Scorer, metric_name
from onmt.files import fingerprint, write_lines
from onmt.losses import LossCompute
from onmt.memory import within_memory
from onmt.outputs import Output, check_outputs
from onmt.training.deadline import PunctualEngine
from onmt.training.window import Window
from onmt.translate.translator import Translator

logger = logging.getLogger(__name__)

LIKELIHOOD_METRICS = ("ppl", "accuracy")
_READING_COST, _SEARCH_COST = 0.35, 0.65  # of a token, in tokens trained on


def canonical(name: str) -> str:
    return name.lower() if name.lower() in LIKELIHOOD_METRICS else metric_name(name)


def translation_metrics(options: ValidationOptions) -> list[str]:
    """Every metric that an option names is computed."""
    named = [*options.valid_metrics, *options.early_stopping_criteria, *filter(None, [options.best_metric])]
    return [name for name in dict.fromkeys(map(canonical, named)) if name not in LIKELIHOOD_METRICS]


@torch.no_grad()
def layer_statistics(module: nn.Module) -> tuple[float, float]:
    """Jung's Eq. 9 and 10: the mean and the deviation of |W|, averaged over the matrices, less the embeddings."""
    tables = ("embeddings.", "embed_")  # ours, and Hugging Face's
    named = module.named_parameters()
    matrices = (p.abs() for name, p in named if p.dim() == 2 and not any(part in name for part in tables))
    by_matrix = torch.stack([torch.stack(torch.std_mean(each, correction=0)) for each in matrices])
    deviation, mean = by_matrix.mean(0).tolist()
    return mean, deviation


class _ValidationSet:
    """One direction of one validation corpus."""

    def __init__(self, corpus: Corpus, label: str, assets: Assets, config: TrainConfig, compute: LossCompute) -> None:
        self.label, self.compute, self.options, self.batch_options = label, compute, config.validation, config.batches
        model, pairs = compute.model, list(corpus.pairs())
        usable, unusable = encode_pairs(corpus.pipelines(assets, training=False), pairs, 0, to_ids(model.vocabs))
        origins = (CorpusLine(corpus.name, row + 1, pair) for row, pair in enumerate(pairs) if row not in unusable)
        self.examples = [Example(source, target, next(origins)) for source, target in usable]
        dropped = Dropped()
        dropped.add(unusable)
        corpus.refuse_if_empty(len(usable), dropped)
        for reason in TOO_LONG & dropped.counts.keys():
            logger.warning("Corpus %s, %s: %s, so left out.", corpus.describe(), dropped.where(reason), reason)

        search = SearchOptions.parse({"beam_size": self.options.valid_beam_size})
        transforms, tokenize = corpus.transforms, self.options.valid_tokenize
        self.engine = PunctualEngine([model])
        self.translator = Translator(self.engine, transforms, assets, search)
        self.scorer = None
        if metrics := translation_metrics(self.options):
            sources, references = [source for source, _ in pairs], [target for _, target in pairs]
            self.sources = self.translator.read_all(sources)
            self.scorer = Scorer(
                metrics,
                [references],
                lowercase="lowercase" in transforms.transforms,
                tokenize=tokenize,
                sources=sources,
                tgt_lang=transforms.tgt_lang or None,
                names=[corpus.paths[1]],
            )
            tokenize = self.scorer.tokenize
            for name, signature in self.scorer.signatures.items():
                logger.info("Validation %s on %s: beam %d, %s", name, label, search.beam_size, signature)
        self.fingerprint = fingerprint(pairs, self.examples, (search.beam_size, tokenize or "13a"))

    def likelihood(self, step: int, weights: Mapping[str, float]) -> dict[str, float]:
        options, window = self.batch_options, Window()

        def measure(examples: Sequence[Example]) -> list[tuple[dict[str, float], int, int]]:
            batch = self.compute.model.collator.batch(examples)
            totals = {name: total.item() for name, total in self.compute(batch, weights, step).items()}
            return [(totals, len(batch.labels), len(batch.labels if options.normalization == "tokens" else examples))]

        lengths = np.array([(len(source), len(target) + 2) for source, target in self.examples])
        for rows in cut_batches(lengths, options.valid_batch_size or options.batch_size, options.batch_type):
            for part in within_memory(measure, [self.examples[row] for row in rows]):
                window.add(*part)
        return window.means()

    def translation_scores(self, step: int) -> dict[str, float]:
        if not self.scorer:
            return {}
        translations = [found[0].text for found in self.translator.search(self.sources, self.translator.options)]
        if path := self.dump_path(step):
            write_lines(path, translations)
        return self.scorer.score(translations)

    def dump_path(self, step: int) -> Path | None:
        return Path(self.options.dump_preds, f"{self.label}_step_{step}.txt") if self.options.dump_preds else None


class Validator:
    """Scores each validation corpus, and each of its directions, apart. A plain key holds their mean."""

    def __init__(self, corpora: Sequence[Corpus], assets: Assets, config: TrainConfig, compute: LossCompute) -> None:
        self.model = compute.model
        both_ways = {corpus.name for corpus in corpora if corpus.is_reversed}
        labels = [each.direction_name if each.name in both_ways else each.name for each in corpora]
        self.sets = [_ValidationSet(*each, assets, config, compute) for each in zip(corpora, labels, strict=True)]
        # Scores can be compared with each other while this stays the same.
        self.fingerprint = "".join(each.fingerprint for each in self.sets)
        next_dumps = [Output("dump_preds", each.dump_path(config.validation.valid_steps)) for each in self.sets]
        check_outputs(next_dumps, config.data.paths)

    def cost_in_tokens(self) -> float:
        """About as many target tokens as could be trained on in the time of a validation."""
        return sum(
            (len(target) + 1) * (_READING_COST + _SEARCH_COST * each.options.valid_beam_size * bool(each.scorer))
            for each in self.sets
            for _, target in each.examples
        )

    @torch.no_grad()
    def __call__(self, step: int, weights: Mapping[str, float], ends: float = math.inf) -> dict[str, float]:
        """Raises `OutOfTime` if it is still translating at the time `ends`."""
        for each in self.sets:
            each.engine.ends = ends
        by_set = {each.label: each.likelihood(step, weights) | each.translation_scores(step) for each in self.sets}
        scores = {}
        for name in dict.fromkeys(name for each in by_set.values() for name in each):
            values = {f"{name}/{label}": each[name] for label, each in by_set.items() if name in each}
            scores[name] = sum(values.values()) / len(values)
            if len(by_set) > 1 and not name.startswith("loss/"):
                scores |= values
        for name in ("encoder", "decoder"):
            scores[f"layers/{name}_mean"], scores[f"layers/{name}_std"] = layer_statistics(getattr(self.model, name))
        return scores
