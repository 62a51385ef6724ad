"""A Transformer on CTranslate2, with the length limits and scores of the PyTorch engine."""

import collections
import contextlib
import ctypes
import functools
import itertools
import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from onmt.config.data import Side
from onmt.config.translation import EngineOptions, SearchOptions
from onmt.data.vocab import EOS, SPECIALS, UNK, Vocabs
from onmt.devices import device_kind
from onmt.errors import ConfigError, UserError, import_extra
from onmt.translate.engine import Hypothesis, Query
from onmt.translate.greedy_first import greedy_first

if TYPE_CHECKING:
    from onmt.data.batch import Pair

_ROWS_AT_ONCE = {"cpu": 160, "cuda": 1280}  # sentences × beam, for one worker
_BATCH_TOKENS_PER_WORKER = 262144  # many groups, so that a worker seldom waits for the others
_LEAST_NARROWED_COST = 4  # in rows, for a sentence
_CUBLAS, _CUBLAS_PACKAGE = "libcublas.so.12", "nvidia-cublas-cu12"
_CUBLAS_REMEDY = (
    f" It needs cuBLAS 12, and PyTorch brings another release. Run `pip install {_CUBLAS_PACKAGE}`, "
    "or use `-engine pytorch`."
)


def unsupported_search(options: SearchOptions) -> list[str]:
    asked = {
        "coverage_penalty": options.coverage_penalty != "none" and options.beta,
        "ignore_when_blocking": options.block_ngram_repeat and options.ignore_when_blocking,
        "random_sampling_topk": options.random_sampling_topk,
        "random_sampling_topp": options.random_sampling_topp,
    }
    return [name for name, is_asked in asked.items() if is_asked]


def refuse_unsupported_search(options: SearchOptions) -> None:
    if names := unsupported_search(options):
        raise ConfigError(f"The ctranslate2 engine cannot honour {', '.join(names)}. Use `-engine pytorch`.")


def ctranslate2_device(options: EngineOptions) -> str:
    count_gpus = import_extra("ctranslate2", "ctranslate2").get_cuda_device_count
    if (device := device_kind(options.device, options.gpu_index, count_gpus)) not in _ROWS_AT_ONCE:
        raise ConfigError(f"The ctranslate2 engine cannot honour device: {device}.")
    return device


class CTranslate2Engine:
    """One exported Transformer."""

    batches_at_once = 1  # it has workers of its own

    def __init__(self, folder: Path, vocabs: Vocabs, options: EngineOptions, arguments: Mapping[str, Any]) -> None:
        """`arguments` replace those that `ctranslate2.Translator` would get."""
        if options.precision != "fp32":
            raise ConfigError("The ctranslate2 engine cannot honour precision. Use `-quantization`.")
        ctranslate2 = import_extra("ctranslate2", "ctranslate2")
        device = ctranslate2_device(options)
        usual = {
            "device": device,
            "device_index": (options.gpu_index or 0) if device == "cuda" else 0,
            "compute_type": options.quantization or "default",
            # Workers of one thread each beat one worker that shares out small products.
            "inter_threads": _cores() if device == "cpu" else 1,
            "intra_threads": 1,
            "max_queued_batches": -1,
        }
        try:
            if device == "cuda":
                _load_cublas()
            self.translator = ctranslate2.Translator(str(folder), **usual | dict(arguments))
            if device == "cuda":  # it looks for its libraries only at the first product
                self.translator.translate_batch([[UNK]], beam_size=1, max_decoding_length=1)
        except (RuntimeError, ValueError) as error:
            remedy = _CUBLAS_REMEDY if _CUBLAS in str(error) else ""
            raise UserError(f"CTranslate2 cannot load the model: {str(error).rstrip('.')}.{remedy}") from error
        self.vocabs, self.workers = vocabs, self.translator.num_translators
        self.device, self.rows_at_once = device, _ROWS_AT_ONCE[device]
        self.batch_tokens = _BATCH_TOKENS_PER_WORKER * self.workers

    def search(self, queries: Sequence[Query], options: SearchOptions, with_attention: bool) -> list[list[Hypothesis]]:
        refuse_unsupported_search(options)
        search = functools.partial(self._search, with_attention=with_attention)
        prunes = options.prunes and self.device == "cpu"
        return greedy_first(search, queries, options) if prunes else search(queries, options)

    def _search(self, queries: Sequence[Query], options: SearchOptions, with_attention: bool) -> list[list[Hypothesis]]:
        """CTranslate2 takes one limit for a group, so a sentence that passes its own is searched again."""
        # A group shares one shortlist, which grows with it.
        size = self._group_size(len(queries), max(options.beam_size, _LEAST_NARROWED_COST * options.narrows))
        longest_first = sorted(range(len(queries)), key=lambda index: -len(queries[index].source))
        results = self._run(queries, list(itertools.batched(longest_first, size)), options, with_attention)
        overran = collections.defaultdict(list)
        for index, query in enumerate(queries):
            if max(map(len, results[index].hypotheses)) > query.limit:
                overran[query.limit].append(index)
        groups = [group for indices in overran.values() for group in itertools.batched(indices, size)]
        results |= self._run(queries, groups, options, with_attention)
        # CTranslate2 counts forced tokens as certain.
        forced = {i: (each.source, each.prefix[: each.limit]) for i, each in enumerate(queries) if each.prefix}
        by_token = self._token_scores(list(forced.values()))
        prefix_scores = {index: sum(scores[:-1]) for index, scores in zip(forced, by_token, strict=True)}
        return [
            self._hypotheses(query, results[index], prefix_scores.get(index, 0), options)
            for index, query in enumerate(queries)
        ]

    def score(self, examples: Sequence[Pair]) -> list[float]:
        return [sum(scores) for scores in self._token_scores(examples)]

    @property
    def _can_narrow(self) -> bool:
        """CTranslate2 looks a given token up at its place in an earlier batch's shortlist.

        Only the first tokens never move, so it gets no others. On a GPU, a whole search would inherit the places too.
        """
        first = set(self.vocabs.tgt.tokens[: len(SPECIALS)])
        return self.device == "cpu" and first == {*SPECIALS, self.vocabs.decoder_start_token}

    def _group_size(self, sentences: int, beam_size: int) -> int:
        return max(1, min(self.rows_at_once // beam_size, math.ceil(sentences / self.workers)))

    def _tokens(self, side: Side, ids: Sequence[int] | np.ndarray) -> list[str]:
        tokens = self.vocabs[side].tokens
        return [tokens[index] for index in ids]

    def _source(self, ids: Sequence[int] | np.ndarray) -> list[str]:
        return self._tokens("src", ids) + [EOS] * self.vocabs.src.ends_sources

    def _run(
        self, queries: Sequence[Query], groups: Iterable[Iterable[int]], options: SearchOptions, with_attention: bool
    ) -> dict[int, Any]:
        pending: dict[int, Any] = {}
        for least, group in _by_least_length(queries, groups, options):
            prefixes = [self._tokens("tgt", queries[index].prefix) for index in group]
            narrows = options.narrows and self._can_narrow and not any(prefixes)
            banned = [index for index in self.vocabs.tgt.never_written if not narrows or index < len(SPECIALS)]
            started = self.translator.translate_batch(
                [self._source(queries[index].source) for index in group],
                prefixes if any(prefixes) else None,
                asynchronous=True,
                beam_size=options.beam_size,
                # All of them: they show how far the search went, and our length penalty ranks them anew.
                num_hypotheses=options.beam_size,
                length_penalty=_exponent(options),
                no_repeat_ngram_size=options.block_ngram_repeat,
                disable_unk=options.ban_unk_token,
                suppress_sequences=[[token] for token in self._tokens("tgt", banned)],
                use_vmap=narrows,
                max_input_length=0,
                min_decoding_length=min(least, max(queries[index].limit for index in group)),
                max_decoding_length=max(queries[index].limit for index in group),
                return_end_token=True,
                return_scores=True,
                return_attention=with_attention,
            )
            pending |= dict(zip(group, started, strict=True))
        return {index: each.result() for index, each in pending.items()}

    def _hypotheses(self, query: Query, result: Any, prefix_score: float, options: SearchOptions) -> list[Hypothesis]:
        # Each access to `result` would copy its field out of C++.
        candidates, attentions, exponent = result.hypotheses, result.attention, _exponent(options)
        scores = [
            (score * len(tokens) ** exponent + prefix_score) / options.length_divisor(len(tokens))
            for tokens, score in zip(candidates, result.scores, strict=True)
        ]
        found = []
        for rank in sorted(range(len(scores)), key=lambda rank: -scores[rank])[: options.n_best]:
            was_cut, attention = candidates[rank][-1:] != [EOS], None
            ids = list(map(self.vocabs.tgt.ids.__getitem__, candidates[rank] if was_cut else candidates[rank][:-1]))
            if attentions:
                rows = [row[: len(query.source)] for row in attentions[rank][: len(ids)]]
                attention = np.array(rows, np.float32).reshape(len(ids), len(query.source))
            found.append(Hypothesis(ids, scores[rank], was_cut, attention))
        return found

    def _token_scores(self, examples: Sequence[Pair]) -> list[list[float]]:
        """The log-probability of each target token, and then of the end symbol."""
        if not examples:
            return []
        results = self.translator.score_batch(
            [self._source(source) for source, _ in examples],
            [self._tokens("tgt", target) for _, target in examples],
            # The logits of every position are held at once, so the groups are smaller than in a search.
            max_batch_size=self._group_size(len(examples), beam_size=20),
            max_input_length=0,
        )
        given = self.vocabs.tgt.given
        return [
            [0 if index in given else score for index, score in zip([*target, -1], each.log_probs, strict=True)]
            for (_, target), each in zip(examples, results, strict=True)
        ]


def _by_least_length(
    queries: Sequence[Query], groups: Iterable[Iterable[int]], options: SearchOptions
) -> Iterator[tuple[int, list[int]]]:
    """CTranslate2 takes one for a group."""
    for group in groups:
        for least, part in itertools.groupby(group, lambda index: options.least_length(len(queries[index].source))):
            yield least, list(part)


def _cores() -> int:
    """`OMP_NUM_THREADS` limits both engines."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return (asked.isdecimal() and int(asked)) or os.process_cpu_count() or 1


def _load_cublas() -> None:
    """CTranslate2 looks only on the system's path, and pip puts the library elsewhere."""
    import importlib.metadata  # slow, and a CPU does without

    with contextlib.suppress(importlib.metadata.PackageNotFoundError, OSError):
        for file in importlib.metadata.files(_CUBLAS_PACKAGE) or []:
            if file.name == _CUBLAS:
                ctypes.CDLL(str(file.locate()))


def _exponent(options: SearchOptions) -> float:
    """CTranslate2 divides a log-probability by the length to this power."""
    return 0 if options.length_penalty == "none" else options.alpha
