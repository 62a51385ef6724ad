"""Numbering tokens in arrays gives what splitting and a dictionary give."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from onmt.data.numbering import Tokens
from onmt.data.transform import split_tokens

PARTS = ["a", "b", "é", "語", "\0", "\u00a0", "12345678", "1234567", " ", " ", " ", "\t", "\r", "\n"]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.lists(st.sampled_from(PARTS), max_size=20).map("".join), max_size=8), st.integers(0, 8))
def test_the_numbers_are_those_of_a_dictionary(lines, most):
    tokens, split = Tokens.of(lines), [split_tokens(line) for line in lines]
    assert tokens.lengths.tolist() == list(map(len, split))
    expected = [token for line in split for token in line[:most]]
    distinct, numbers = tokens.cut(np.minimum(tokens.lengths, most)).numbered()
    assert distinct == list(dict.fromkeys(expected))
    assert [distinct[number] for number in numbers] == expected
