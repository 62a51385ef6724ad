"""A small sentence matcher, learnt from the corpus that it judges: bags of subwords under a contrastive loss."""

import io
import itertools
from collections.abc import Sequence

import numpy as np
import sentencepiece
import torch
from scipy import sparse
from torch.nn import functional

WIDTH = 256
TEMPERATURE = 0.15
LEARNING_RATE = 0.15
BATCH_PAIRS = 512
EPOCHS = 4
FEWEST_BATCHES = 16  # in an epoch, so that a small corpus gets enough updates
PAIRS_PER_PIECE, FEWEST_PIECES, MOST_PIECES = 10, 1000, 8000
MOST_SENTENCES_FOR_PIECES = 40_000


class Bags:
    """Turns sentences of either language into rows of subword weights, in which rare subwords count more."""

    def __init__(self, sentences: Sequence[str]) -> None:
        sample = sentences[:: 1 + len(sentences) // MOST_SENTENCES_FOR_PIECES]
        pieces = min(max(len(sentences) // 2 // PAIRS_PER_PIECE, FEWEST_PIECES), MOST_PIECES)
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(sample),
            model_writer=model,
            model_type="bpe",
            vocab_size=pieces + len(set().union(*sample)),
            hard_vocab_limit=False,
            normalization_rule_name="nmt_nfkc_cf",
            minloglevel=2,
        )
        self._pieces = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
        holders = np.bincount(self._counts(sample).indices, minlength=len(self._pieces))
        self._rarity = np.log((len(sample) + 2) / (holders + 1), dtype=np.float32)

    def _counts(self, sentences: Sequence[str]) -> sparse.csr_array:
        ids = self._pieces.encode(list(sentences))
        columns = np.fromiter(itertools.chain.from_iterable(ids), np.int32)
        starts = np.cumsum([0, *map(len, ids)], dtype=np.int32)
        counts = sparse.csr_array((np.ones(len(columns), np.float32), columns, starts), (len(ids), len(self._pieces)))
        counts.sum_duplicates()
        return counts

    def __call__(self, sentences: Sequence[str]) -> sparse.csr_array:
        bags = self._counts(sentences)
        bags.data = np.sqrt(bags.data) * self._rarity[bags.indices]
        return bags


class Matcher:
    """One table serves both languages, so that numbers and names match before anything is learnt."""

    def __init__(self, sources: sparse.csr_array, targets: sparse.csr_array, seed: int) -> None:
        generator = np.random.default_rng(seed)
        pairs, pieces = sources.shape
        self._table = torch.from_numpy(generator.standard_normal((pieces, WIDTH), np.float32)).requires_grad_()
        in_epoch = max(pairs // BATCH_PAIRS, FEWEST_BATCHES)
        batches = [rows for _ in range(EPOCHS) for rows in np.array_split(generator.permutation(pairs), in_epoch)]
        optimizer = torch.optim.Adam([self._table], fused=True)
        for step, rows in enumerate(batches):
            source, target = self._vectors(sparse.vstack([sources[rows], targets[rows]])).chunk(2)
            logits = source @ target.T / TEMPERATURE  # [pairs, pairs]
            (logits.logsumexp(0) + logits.logsumexp(1) - 2 * logits.diagonal()).mean().backward()
            optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - step / len(batches))
            optimizer.step()
            optimizer.zero_grad()

    def _vectors(self, bags: sparse.csr_array) -> torch.Tensor:
        ids, starts, weights = map(torch.from_numpy, (bags.indices, bags.indptr[:-1], bags.data))
        return functional.normalize(
            functional.embedding_bag(ids, self._table, starts, mode="sum", per_sample_weights=weights)
        )

    @torch.no_grad()
    def embed(self, bags: sparse.csr_array) -> np.ndarray:
        """[sentences, WIDTH], each of length 1."""
        return self._vectors(bags).numpy()
