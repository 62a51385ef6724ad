"""The transforms that split words into pieces, and the models that they carry."""

import importlib
import io
import random
from collections.abc import Iterable, Mapping
from typing import Any

import sentencepiece

from onmt.config.data import Side
from onmt.config.transforms import TransformOptions
from onmt.data.piece_sampling import PieceSampler
from onmt.errors import UserError

# The files that a model needs in order to read text, by the option that named them. Checkpoints hold them.
Assets = Mapping[str, bytes]
SPACER, JOINER, BPE_MARK = "▁", "￭", "@@"
WORDPIECE_ASSET = "src_wordpiece"


def is_split(line: str, transform: str) -> bool:
    """Whether a line shows the marks of that transform's pieces, and not just a stray one."""
    if transform == "bpe":
        return BPE_MARK + " " in line
    if transform == "onmt_tokenize" and JOINER in line:
        return True
    if transform not in ("sentencepiece", "onmt_tokenize") or SPACER not in line:
        return False
    return line.lstrip().startswith(SPACER) or 4 * line.count(" " + SPACER) >= max(line.count(" "), 1)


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


class SentencePiece:
    def __init__(self, options: TransformOptions, side: Side, assets: Assets, sampled: bool) -> None:
        model = subword_model(options, side, assets)
        try:
            self.processor = sentencepiece.SentencePieceProcessor(model_proto=model)
        except (RuntimeError, ValueError) as error:
            raise UserError(f"{options.of(side, 'subword_model')}: not a SentencePiece model.") from error
        if allowed := allowed_pieces(side, assets):
            model = _restrict(model, set(allowed))
            self.processor = sentencepiece.SentencePieceProcessor(model_proto=model)
        self.sampler = None
        if sampled:
            nbest, alpha = options.of(side, "subword_nbest"), options.of(side, "subword_alpha")
            self.sampler = PieceSampler(self.processor, _parse(model), nbest, alpha, SPACER)

    def seed(self, seed: int) -> None:
        random.seed(seed)

    def apply(self, line: str) -> str:
        return " ".join(self.sampler.sample(line) if self.sampler else self.processor.encode(line, out_type=str))

    def undo(self, line: str) -> str:
        # Pieces that the model lacks, such as copied ones, come back with their spacer.
        return self.processor.decode(line.split(" ")).replace(SPACER, " ")


def _parse(model: bytes) -> Any:
    return importlib.import_module("sentencepiece.sentencepiece_model_pb2").ModelProto.FromString(model)


def _restrict(model: bytes, allowed: set[str]) -> bytes:
    parsed = _parse(model)
    for piece in parsed.pieces:
        if piece.type == piece.NORMAL and len(piece.piece) > 1 and piece.piece not in allowed:
            piece.type = piece.UNUSED
    return parsed.SerializeToString()


def learn_sentencepiece(lines: Iterable[str], size: int) -> bytes:
    model = io.BytesIO()
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(lines),
            model_writer=model,
            vocab_size=size,
            hard_vocab_limit=False,
            character_coverage=0.9999,
            minloglevel=2,
        )
    except (RuntimeError, ValueError) as error:
        raise UserError(f"SentencePiece cannot learn {size} pieces (learn_subwords_size): {error}") from error
    return model.getvalue()


class Bpe:
    def __init__(self, options: TransformOptions, side: Side, assets: Assets, sampled: bool) -> None:
        from subword_nmt.apply_bpe import BPE

        codes = subword_model(options, side, assets).decode(errors="replace")
        for number, line in enumerate(codes.split("\n"), start=1):
            if len(line.split(" ")) != 2:  # the library would exit the process
                path = options.of(side, "subword_model") or f"{side}_subword_model"
                raise UserError(f"{path}, line {number}: expected the two symbols of a BPE merge.")
        self.bpe = BPE(io.StringIO(codes), vocab=set(allowed_pieces(side, assets) or []))
        self.dropout = options.of(side, "subword_alpha") if sampled else 0

    def seed(self, seed: int) -> None:
        random.seed(seed)

    def apply(self, line: str) -> str:
        return self.bpe.segment(line, self.dropout)

    def undo(self, line: str) -> str:
        return line.replace(BPE_MARK + " ", "").removesuffix(BPE_MARK)
