"""Vocabularies and their files."""

import dataclasses
import functools
import itertools
import re
import sys
from collections.abc import Iterable, Mapping, Sequence

from onmt.config.data import MAX_SENTENCE_TOKENS, MAX_VOCAB_SIZE, Side, VocabOptions
from onmt.errors import UserError
from onmt.files import StrPath, read_lines

UNK, PAD, BOS, EOS = "<unk>", "<blank>", "<s>", "</s>"
SPECIALS = (UNK, PAD, BOS, EOS)
FILLER = "averyunlikelytoken"
HIGH_UNKNOWN_RATE = 0.2  # of a text's tokens: more is worth a warning
BYTES = tuple(f"<0x{byte:02X}>" for byte in range(256))  # SentencePiece's pieces for what it cannot spell
_SCORE = re.compile(r"-\d+(\.\d+)?(e[-+]\d+)?")  # a log-probability, or minus the rank of a merge

# Token → count, in the order of the ids. A file of bare tokens has no counts.
Counts = Mapping[str, int | None]


class Vocab:
    """Tokens and their ids."""

    longest = MAX_SENTENCE_TOKENS  # a sentence, for the model that has this vocabulary
    positions = sys.maxsize  # the steps that its decoder can take
    given: frozenset[int] = frozenset()  # language codes that start a target: told to the model, so never scored
    ends_sources = False  # whether the end symbol is still to be put after a source's tokens

    def __init__(self, tokens: Iterable[str]) -> None:
        self.tokens = list(tokens)
        self.ids = {token: index for index, token in enumerate(self.tokens)}
        if missing := [special for special in SPECIALS if special not in self.ids]:
            raise UserError(f"The vocabulary lacks {', '.join(missing)}; see default_specials.")
        self.unk, self.pad, self.bos, self.eos = (self.ids[special] for special in SPECIALS)

    def __len__(self) -> int:
        return len(self.tokens)

    @functools.cached_property
    def never_written(self) -> list[int]:
        """No target holds these ids, but label smoothing leaves them some mass, and a search would find it."""
        unwanted = {PAD, BOS, *(BYTES[byte] for byte in b"\0\t\n\r")}
        return [index for index, token in enumerate(self.tokens) if token in unwanted or token.startswith(FILLER)]

    def encode(self, tokens: Iterable[str], side: Side) -> list[int]:
        """A literal special token in a target would teach the model to stop or pad, so it is unknown."""
        reserved = (self.pad,) if side == "src" else (self.pad, self.bos, self.eos)
        return [self.unk if (index := self.ids.get(token, self.unk)) in reserved else index for token in tokens]

    def spell(self, pieces: list[str]) -> list[str]:
        """With each unknown piece of SentencePiece in shorter ones, or in bytes, if the vocabulary has those."""
        if all(map(self.ids.__contains__, pieces)) or not all(map(self.ids.__contains__, BYTES)):
            return pieces
        spelt = []
        for rest in pieces:
            while rest:
                end = next((end for end in range(len(rest), 0, -1) if rest[:end] in self.ids), 0)
                spelt += [rest[:end]] if end else [BYTES[byte] for byte in rest[0].replace("▁", " ").encode()]
                rest = rest[end or 1 :]
        return spelt


def is_word(token: str) -> bool:
    """False for the special tokens and the fillers."""
    return token not in SPECIALS and not token.startswith(FILLER)


@dataclasses.dataclass(frozen=True)
class Vocabs:
    """A model's two vocabularies."""

    src: Vocab
    tgt: Vocab
    decoder_start_token: str = BOS

    def __post_init__(self) -> None:
        if self.decoder_start_token not in self.tgt.ids:
            raise UserError(f"decoder_start_token: '{self.decoder_start_token}' is not in the vocabulary.")

    def __getitem__(self, side: Side) -> Vocab:
        return self.src if side == "src" else self.tgt

    def encode(self, tokens: Iterable[str], side: Side) -> list[int]:
        return self[side].encode(tokens, side)

    def has_tokens_of(self, other: Vocabs) -> bool:
        return self.src.tokens == other.src.tokens and self.tgt.tokens == other.tgt.tokens

    @property
    def start(self) -> int:
        return self.tgt.ids[self.decoder_start_token]


def build_vocab(counts: Counts, side: Side, options: VocabOptions, extra_specials: Sequence[str] = ()) -> Vocab:
    """Specials, then tokens in their order up to the size limit, then fillers: OpenNMT-py's ids."""
    least = getattr(options, f"{side}_words_min_frequency")
    kept = [token for token, count in counts.items() if count is None or count >= least]
    listed = set(kept)
    specials = dict.fromkeys([*options.default_specials, *extra_specials])
    listed.update(BYTES)  # they come after the limit, so that they take no piece's place
    tokens = [special for special in specials if special not in listed] + kept
    tokens = tokens[: getattr(options, f"{side}_vocab_size")]
    present = set(tokens)
    tokens += [special for special in specials if special not in present]  # listed, but past the limit
    fillers = (name for number in itertools.count() if (name := f"{FILLER}{number}") not in present)
    return Vocab([*tokens, *itertools.islice(fillers, -len(tokens) % options.vocab_size_multiple)])


def read_counts(path: StrPath) -> dict[str, int | None]:
    """Lines of a token, or of a token, a tab or space, and its count. SentencePiece's scores count for nothing."""
    counts: dict[str, int | None] = {}
    has_scores = False
    for number, raw in enumerate(read_lines(path), start=1):
        line = raw.strip(" \t")
        if not line or (raw.startswith("\t") and line.isdecimal()):  # OpenNMT-py counts the empty token
            continue
        token, separator, count = line.rpartition("\t" if "\t" in line else " ")
        token, count = token.strip(" \t"), count.strip(" ")
        has_scores = has_scores or bool(separator == "\t" and _SCORE.fullmatch(count))
        if separator and not (count.isdecimal() or (has_scores and _SCORE.fullmatch(count))):
            raise UserError(
                f"{path}, line {number}: expected a token, or a token, a tab and a whole count, not {line[:60]!r}."
            )
        counts.setdefault(*((token, None if has_scores else int(count)) if separator else (line, None)))
        if len(counts) > 10 * MAX_VOCAB_SIZE:
            raise UserError(f"{path}: more than the limit of {10 * MAX_VOCAB_SIZE:,} tokens.")
    if not counts:
        raise UserError(f"{path}: the vocabulary is empty.")
    return dict.fromkeys(counts) if has_scores else counts


def format_counts(counts: Counts) -> bytes:
    return "".join(f"{token}\t{count}\n" for token, count in counts.items()).encode()
