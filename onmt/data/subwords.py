"""The transforms that split words into pieces, and the models that they carry."""

import collections
import functools
import importlib
import importlib.util
import io
import itertools
import re
from collections.abc import Iterable, Sequence
from typing import Any

import sentencepiece

from onmt.config.data import Side
from onmt.config.transforms import TransformOptions
from onmt.data.piece_sampling import PieceSampler
from onmt.data.transform import Assets, Transform, split_tokens
from onmt.data.vocab import BYTES
from onmt.errors import UserError

SPACER, JOINER, BPE_MARK = "▁", "￭", "@@"
WORDPIECE_ASSET = "src_wordpiece"

_BPE_PIECE = re.compile(rf"[^\s@]{BPE_MARK} ")
_MOSES_TOKEN = re.compile(r"\w&apos; \w| &apos;(?:s|t|d|m|ll|re|ve)\b| &(?:apos|quot); ")
# A spacer in the text goes through SentencePiece as a tab, which no clean line has, and comes out in bytes.
_TAB_BYTE, _SPACER_BYTES = BYTES[9], " ".join(BYTES[byte] for byte in SPACER.encode())
_LONGEST_LEARNT_LINE = 1000  # characters; SentencePiece skips lines of over 4,192 bytes


def has_spacers(line: str) -> bool:
    """Whether a line looks like SentencePiece's pieces, and has not just a stray mark."""
    return SPACER in line and (
        line.lstrip().startswith(SPACER) or 4 * line.count(" " + SPACER) >= max(line.count(" "), 1)
    )


class PieceDetector:
    """Says whether a line is in pieces already. A line of BPE without a mark is whole words, which stay whole."""

    def __init__(self, options: TransformOptions, side: Side, assets: Assets) -> None:
        self.names = set(options.transforms)
        self.looks = not self.names.isdisjoint(("sentencepiece", "onmt_tokenize", "bpe"))
        self._arguments = options, side, assets

    def __call__(self, line: str) -> bool:
        if not self.looks:
            return False
        if "sentencepiece" in self.names:
            return has_spacers(line) and self._could_be_pieces(line)
        if "moses" in self.names and _MOSES_TOKEN.search(line):
            return True
        return bool(_BPE_PIECE.search(line)) if "bpe" in self.names else JOINER in line or has_spacers(line)

    @functools.cached_property
    def _lossless(self) -> Any:
        return _processor(*self._arguments) if falls_back_to_bytes(*self._arguments) else None

    def _could_be_pieces(self, line: str) -> bool:
        """A model with bytes gives only its own pieces, though a script may add a tag or two."""
        if self._lossless is None:
            return True
        ids = self._lossless.piece_to_id(split_tokens(line))
        return 2 * ids.count(self._lossless.unk_id()) < len(ids)


def subword_kind(options: TransformOptions, side: Side) -> str | None:
    for name in options.transforms:
        kind = options.of(side, "subword_type") if name == "onmt_tokenize" else name
        if kind in ("sentencepiece", "bpe"):
            return kind
    return None


def is_sampled(options: TransformOptions, side: Side) -> bool:
    if (kind := subword_kind(options, side)) == "bpe":
        return options.of(side, "subword_alpha") > 0
    return kind == "sentencepiece" and options.of(side, "subword_nbest") not in (0, 1)


def subword_model(options: TransformOptions, side: Side, assets: Assets) -> bytes:
    key = f"{side}_subword_model"
    if key not in assets:
        named = options.of(side, "subword_model")
        problem = f"{named} is missing" if named else "no file is named"
        raise UserError(f"{key}: the subword transform needs its model, but {problem}.")
    return assets[key]


def allowed_pieces(side: Side, assets: Assets) -> list[str] | None:
    listed = assets.get(f"{side}_subword_vocab")
    return None if listed is None else listed.decode().split("\n")


def _processor(options: TransformOptions, side: Side, assets: Assets) -> Any:
    try:
        return sentencepiece.SentencePieceProcessor(model_proto=subword_model(options, side, assets))
    except (RuntimeError, ValueError) as error:
        raise UserError(f"{options.of(side, 'subword_model')}: not a SentencePiece model.") from error


def falls_back_to_bytes(options: TransformOptions, side: Side, assets: Assets) -> bool:
    if subword_kind(options, side) != "sentencepiece" or f"{side}_subword_model" not in assets:
        return False
    processor = _processor(options, side, assets)
    return processor.is_byte(processor.piece_to_id(BYTES[0]))


class SentencePiece(Transform):
    """Pieces of a SentencePiece model, or samples of them."""

    def __init__(self, options: TransformOptions, side: Side, assets: Assets, sampled: bool) -> None:
        super().__init__(options, side, assets, sampled)
        self.processor, model = _processor(options, side, assets), subword_model(options, side, assets)
        if allowed := allowed_pieces(side, assets):
            model = _restrict(model, set(allowed))
            self.processor = sentencepiece.SentencePieceProcessor(model_proto=model)
        self.keeps_spacers = not options.legacy_text and _TAB_BYTE in self.processor.encode("a\tb", out_type=str)
        self.sampler = None
        if sampled:
            nbest, alpha = options.of(side, "subword_nbest"), options.of(side, "subword_alpha")
            self.sampler = PieceSampler(self.processor, sentencepiece_proto(model), nbest, alpha, SPACER, self.random)

    def apply(self, lines: Sequence[str]) -> list[str]:
        lines = [line.replace(SPACER, "\t") for line in lines] if self.keeps_spacers else list(lines)
        pieces = (
            map(self.sampler.sample, lines)
            if self.sampler
            else self.processor.encode(lines, out_type=str, num_threads=1)
        )
        return [" ".join(each).replace(_TAB_BYTE, _SPACER_BYTES) for each in pieces]

    def undo(self, lines: Sequence[str]) -> list[str]:
        pieces = [line.replace(_SPACER_BYTES, _TAB_BYTE).split(" ") for line in lines]
        # Pieces that the model lacks, such as copied ones, come back with their spacer.
        texts = self.processor.decode(pieces, num_threads=1)
        return [text.replace(SPACER, " ").replace("\t", SPACER) for text in texts]


def sentencepiece_proto(model: bytes) -> Any:
    return importlib.import_module("sentencepiece.sentencepiece_model_pb2").ModelProto.FromString(model)


def _restrict(model: bytes, allowed: set[str]) -> bytes:
    parsed = sentencepiece_proto(model)
    for piece in parsed.pieces:
        if piece.type == piece.NORMAL and len(piece.piece) > 1 and piece.piece not in allowed:
            piece.type = piece.UNUSED
    return parsed.SerializeToString()


def learn_sentencepiece(lines: Iterable[str], size: int, kind: str = "unigram", symbols: Sequence[str] = ()) -> bytes:
    """A model that changes no character: `size` pieces, with bytes for what they cannot spell."""
    longest, model = _LONGEST_LEARNT_LINE, io.BytesIO()
    parts = [line[start : start + longest] for line in lines for start in range(0, len(line), longest)]
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(parts),
            model_writer=model,
            model_type=kind,
            vocab_size=size + len(BYTES) + len(symbols),
            hard_vocab_limit=False,
            character_coverage=_coverage(parts, size),
            byte_fallback=True,
            normalization_rule_name="identity",
            user_defined_symbols=list(symbols),
            minloglevel=2,
        )
    except (RuntimeError, ValueError) as error:
        raise UserError(f"SentencePiece cannot learn {size} pieces (learn_subwords_size): {error}") from error
    return model.getvalue()


def _coverage(lines: Sequence[str], size: int) -> float:
    """The share of the text whose characters get pieces. A model learns nothing of one in a million."""
    counts = collections.Counter(itertools.chain.from_iterable(lines))
    total = counts.total()
    common = [count for count in counts.values() if count * 1_000_000 > total]
    return 0.9995 if 2 * len(common) > size else max(sum(common) / max(total, 1), 0.9995)


class Bpe(Transform):
    """Pieces by subword-nmt's merges, with dropout on request."""

    def __init__(self, options: TransformOptions, side: Side, assets: Assets, sampled: bool) -> None:
        super().__init__(options, side, assets, sampled)
        codes = subword_model(options, side, assets).decode(errors="replace")
        for number, line in enumerate(codes.split("\n"), start=1):
            if len(line.split(" ")) != 2:  # the library would exit the process
                path = options.of(side, "subword_model") or f"{side}_subword_model"
                raise UserError(f"{path}, line {number}: expected the two symbols of a BPE merge.")
        # The library draws from its module's `random`, so a copy of the module gets this transform's generator.
        spec: Any = importlib.util.find_spec("subword_nmt.apply_bpe")
        library: Any = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(library)
        library.random = self.random
        self.bpe = library.BPE(io.StringIO(codes), vocab=set(allowed_pieces(side, assets) or []))
        self.dropout = options.of(side, "subword_alpha") if sampled else 0

    def apply(self, lines: Sequence[str]) -> list[str]:
        return [self.bpe.segment(line, self.dropout) for line in lines]

    def undo(self, lines: Sequence[str]) -> list[str]:
        return [line.replace(BPE_MARK + " ", "").removesuffix(BPE_MARK) for line in lines]
