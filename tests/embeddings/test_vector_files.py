import gzip
import json
import pickle
import subprocess
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from uv import find_uv_bin

from onmt.embeddings.vector_files import read_vectors
from onmt.errors import UserError


def read(folder, content, wanted=("a", "b"), name="vectors"):
    (folder / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    return {token: row.tolist() for token, row in read_vectors(str(folder / name), set(wanted)).rows.items()}


def floats(*values):
    return np.array(values, "<f4").tobytes()


UNSEEN = ["éléphant", "unseenword"]


@pytest.fixture(scope="module")
def gensim_rows(shared_data):
    script = Path(__file__).with_name("gensim_oracle.py")
    command = [find_uv_bin(), "run", "--quiet", "--script", script, shared_data / "embeddings", *UNSEEN]
    return json.loads(subprocess.check_output(command))


@pytest.mark.xdist_group("gensim")
@pytest.mark.parametrize(
    "name",
    [
        "word2vec_pre_kv_c",
        "euclidean_vectors.bin",
        "lee_fasttext.vec",
        "test_glove.txt",
        "pang_lee_polarity_fasttext.vec",
    ],
)
def test_real_files_match_gensim(shared_data, gensim_rows, name):
    rows = read_vectors(str(shared_data / "embeddings" / name), {*gensim_rows[name], "not-a-word"}).rows
    assert {word: row.tolist() for word, row in rows.items()} == gensim_rows[name]


@pytest.mark.xdist_group("gensim")
@pytest.mark.parametrize("name", ["model.bin", "model.bin.gz"])
def test_fasttext_model_matches_gensim_on_unseen_words_too(shared_data, gensim_rows, tmp_path, name):
    content, expected = (
        (shared_data / "embeddings" / "lee_fasttext_new.bin").read_bytes(),
        gensim_rows["lee_fasttext_new.bin"],
    )
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    vectors = read_vectors(str(tmp_path / name), set(expected))
    np.testing.assert_allclose([vectors.rows[word] for word in expected], list(expected.values()), atol=1e-5)
    assert vectors.composed == set(UNSEEN)


@pytest.mark.parametrize("size", [20, 5000, 100_000])
def test_cut_off_fasttext_model(shared_data, tmp_path, size):
    with pytest.raises(UserError, match="cut off"):
        read(tmp_path, (shared_data / "embeddings" / "lee_fasttext_new.bin").read_bytes()[:size])


@pytest.mark.parametrize(
    "content",
    [
        b"a 1 2\nb 3 4",
        b"\xef\xbb\xbf2 2\r\na 1 2 \r\nb 3 4 \r\n\r\n",
        b"\na\t1\t2\n\n  b  3  4\n",
        b"a 1 2\nb 3 4\na 5 6\n",
        b"a 1 2\n. . . 7 8\nb c 9 9\nroute 66 0.1 0.2\nb 3 4\n",
        b"a 1 2\nb\xc3 9 9\n 5 5\nb 3 4\n",
    ],
    ids=["no last LF", "Windows", "tabs and blanks", "duplicate", "spaces in tokens", "broken tokens"],
)
def test_untidy_text(tmp_path, content):
    assert read(tmp_path, content) == {"a": [1, 2], "b": [3, 4]}


def test_words_that_are_not_utf8_are_reported(tmp_path, caplog):
    read(tmp_path, b"a 1 2\ncaf\xe9 3 4\n")
    assert "not UTF-8 (the first: line 2)" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"a 1 2\rb 3 4\r", "line 1: a CR"),
        (b"This is prose.\n", "line 1: expected a word and its numbers"),
        (b"a 1 2\nz 3\n", "line 2: expected a word and 2 numbers"),
        (b"a 1 2\nz 3 4 5\n", "line 2: expected a word and 2 numbers"),
        (b"a 1 2\nb 3 nan\n", "line 2: .* NaN"),
        (b"a 1 2\nb 3 1e99\n", "line 2: .* infinity"),
        (b"a 1 2\nb 3 4,5\n", "line 2: '4,5' is not a number"),
        (b"3 2\na 1 2\nb 3 4\n", "line 1: the header promises 3"),
        (b"2 3\na 1 2\nb 3 4\n", "line 2: expected a word and 3 numbers"),
        (b"2 0\na\nb\n", "line 1: the header gives a width of 0"),
        (b"2 2\na " + floats(1, 2) + b"b " + floats(3), "vector 2: .* cut off"),
        (b"1 2\na " + floats(1, np.nan), "vector 1: .* NaN"),
        (b"PK\x03\x04junk", "zip archive"),
    ],
)
def test_bad_files_are_named_with_their_line(tmp_path, content, message):
    with pytest.raises(UserError, match=f"vectors.*{message}"):
        read(tmp_path, content)


@pytest.mark.parametrize("name", ["glove.pt", "glove.pt.gz"])
def test_torchtext_cache(tmp_path, name):
    cache = (["b", "z", "a"], {"b": 0, "z": 1, "a": 2}, torch.tensor([[3.0, 4], [9, 9], [1, 2]]), 2)
    torch.save(cache, tmp_path / "saved")
    assert read(tmp_path, (tmp_path / "saved").read_bytes(), name=name) == {"a": [1, 2], "b": [3, 4]}
    torch.save(cache, tmp_path / "saved", _use_new_zipfile_serialization=False)
    with pytest.raises(UserError, match=r"before PyTorch 1\.6.*convert it"):
        read(tmp_path, (tmp_path / "saved").read_bytes(), name=name)


def test_a_pickle_runs_no_code(tmp_path):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    with pytest.raises(UserError, match="could run code"):
        read(tmp_path, pickle.dumps(Payload(), protocol=2))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("values", [b" ".join([b"0.25"] * 100) + b"\n", floats(*[0.25] * 100)], ids=len)
def test_memory_holds_only_the_wanted_rows(tmp_path, values):
    path = tmp_path / "large"
    path.write_bytes(b"30000 100\n" + b"".join(b"w%d %s" % (index, values) for index in range(30_000)))
    tracemalloc.start()
    rows = read_vectors(str(path), {"w29999"}).rows
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert rows["w29999"].tolist() == [0.25] * 100
    assert peak < path.stat().st_size / 2


TOKENS = st.text(st.characters(codec="utf-8", min_codepoint=33, exclude_characters="\ufeff"), min_size=1)
VALUES = st.floats(-1024, 1024, width=32).filter(bool)
TABLES = st.integers(2, 6).flatmap(
    lambda width: st.dictionaries(TOKENS, st.lists(VALUES, min_size=width, max_size=width), min_size=1)
)


@given(TABLES, st.sampled_from(["header", "bare", "binary", "binary with LF"]), st.sampled_from(["v", "v.gz"]))
def test_what_is_written_is_read(tmp_path_factory, table, layout, name):
    content = b"" if layout == "bare" else b"%d %d\n" % (len(table), len(next(iter(table.values()))))
    for token, row in table.items():
        values = floats(*row) if layout.startswith("binary") else " ".join(map(repr, row)).encode()
        content += token.encode() + b" " + values + (b"" if layout == "binary" else b"\n")
    wanted = list(table)[::2]
    rows = read(tmp_path_factory.getbasetemp(), content, wanted, name)
    assert rows == {token: table[token] for token in wanted}


@given(st.sampled_from([b"", b"2 2\n", b"2 2\na ", b"a 1 2\n", b"\xba\x16O/", b"\x80\x02"]), st.binary())
def test_any_bytes_give_finite_rows_or_a_message(tmp_path_factory, start, rest):
    try:
        rows = read(tmp_path_factory.getbasetemp(), start + rest, name="anything")
    except UserError as error:
        assert "anything" in str(error)
    else:
        assert np.isfinite(list(rows.values())).all()
