"""Numbers the tokens of many lines at once, without a Python object for each token."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_WORD = 8  # bytes that one integer holds
_MASKS = np.array([2 ** (8 * length) - 1 for length in range(_WORD + 1)], np.uint64)
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # odd, with well-mixed bits


class Tokens(NamedTuple):
    """The tokens that `split_tokens` finds in some lines, as places in their bytes."""

    text: bytes
    starts: np.ndarray
    sizes: np.ndarray
    lengths: np.ndarray  # of each line, in tokens

    @classmethod
    def of(cls, lines: Sequence[str]) -> Tokens:
        encoded = [line.encode() for line in lines]
        text = b" ".join([b"", *encoded, b" " * 2 * _WORD]).translate(bytes.maketrans(b"\t\r\n", b"   "))
        spaces = np.flatnonzero(np.frombuffer(text, np.uint8) == ord(" "))
        sizes = np.subtract(spaces[1:], spaces[:-1] + 1, dtype=np.int32)
        starts, line_ends = spaces[:-1][sizes > 0] + 1, np.cumsum([len(line) + 1 for line in encoded])
        return cls(text, starts, sizes[sizes > 0], np.diff(starts.searchsorted(line_ends), prepend=0))

    def cut(self, lengths: np.ndarray) -> Tokens:
        """With only the first so many tokens of each line."""
        if np.array_equal(lengths, self.lengths):
            return self
        ends = self.lengths.cumsum() - self.lengths + lengths
        is_kept = np.arange(len(self.starts)) < np.repeat(ends, self.lengths)
        return Tokens(self.text, self.starts[is_kept], self.sizes[is_kept], lengths)

    def numbered(self) -> tuple[list[str], np.ndarray]:
        """The distinct tokens in order of appearance, and each token's place among them."""
        firsts = self._firsts()
        is_first = firsts == np.arange(len(firsts))
        distinct = [token.decode() for token in self._bytes(np.flatnonzero(is_first))]
        return distinct, (is_first.cumsum(dtype=np.int32) - 1)[firsts]

    def _bytes(self, indices: np.ndarray) -> list[bytes]:
        starts = self.starts[indices]
        ends = starts + self.sizes[indices]
        return [self.text[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]

    def _firsts(self) -> np.ndarray:
        """Where each token first occurs. A table of hashes proposes it, and a dictionary settles what it gets wrong."""
        count, sizes = len(self.starts), self.sizes
        words = np.ndarray(len(self.text) - _WORD + 1, "<u8", self.text, strides=(1,))  # one from each byte on
        head, tail = words[self.starts], words[_WORD:][self.starts]
        head &= _MASKS.take(sizes, mode="clip")
        tail &= _MASKS.take(sizes - _WORD, mode="clip")
        bits = max(count.bit_length() - 2, 2)  # most tokens are repeats, and a small table stays in the cache
        slots = tail * _MULTIPLIER
        slots += head
        slots *= _MULTIPLIER
        slots >>= np.uint64(64 - bits)
        table = np.full(2**bits, count)
        np.minimum.at(table, slots.view(np.int64), np.arange(count))
        firsts = table.take(slots.view(np.int64))
        is_settled = sizes <= 2 * _WORD
        for each in (head, tail, sizes):
            is_settled &= each.take(firsts) == each
        others, seen = np.flatnonzero(~is_settled), dict[bytes, int]()
        firsts[others] = list(map(seen.setdefault, self._bytes(others), others.tolist(), strict=True))
        return firsts
