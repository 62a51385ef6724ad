"""Files as people really save them."""

import bz2
import gzip
import io
import lzma
import zipfile
from compression import zstd

import pytest
from hypothesis import given
from hypothesis import strategies as st

from onmt.config.data import VocabOptions
from onmt.data.transforms import split_tokens
from onmt.data.vocab import SPECIALS, build_vocab, format_counts, read_counts
from onmt.errors import UserError
from onmt.files import MAX_LINE_BYTES, atomic_write, plain_name, read_aligned, read_lines

characters = st.characters(codec="utf-8", exclude_characters="\n\r\0\ufeff")
tokens = st.text(st.characters(codec="utf-8", exclude_characters="\n\r\0\ufeff \t"), min_size=1, max_size=5)


@given(
    st.lists(st.text(characters, min_size=1), min_size=1),
    st.sampled_from(["\n", "\r\n"]),
    st.booleans(),
    st.booleans(),
    st.booleans(),
)
def test_every_way_of_saving_gives_the_same_lines(tmp_path_factory, lines, ending, bom, last_newline, zipped):
    content = ("\ufeff" * bom + ending.join(lines) + ending * last_newline).encode()
    path = tmp_path_factory.getbasetemp() / ("lines.gz" if zipped else "lines")
    path.write_bytes(gzip.compress(content) if zipped else content)
    assert list(read_lines(path)) == lines


def zipped(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("a.txt.GZ", gzip.compress),
        ("a.txt.bz2", bz2.compress),
        ("a.txt.xz", lzma.compress),
        ("a.txt.zst", zstd.compress),
        ("Archive.zip", lambda text: zipped({"in/": "", "__MACOSX/in/._a.txt": "\0", "in/a.txt": text})),
    ],
)
def test_compressed_files_are_read_and_damaged_ones_named(tmp_path, name, pack):
    path, content = tmp_path / name, pack("été\r\nhiver\n".encode())
    path.write_bytes(content)
    assert (plain_name(path), list(read_lines(path))) == ("a.txt", ["été", "hiver"])
    for damaged in (content[:-12], b"plain text, not packed\n"):
        path.write_bytes(damaged)
        with pytest.raises(UserError, match=f"Cannot read .*{name}"):
            list(read_lines(path))


def test_only_lf_ends_a_line(tmp_path):
    (tmp_path / "text").write_bytes("a\rb\x85c\u2028d\ne\n".encode())
    assert list(read_lines(tmp_path / "text")) == ["a\rb\x85c\u2028d", "e"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("text", b"fine\ncaf\xe9\n", r"text, line 2: not UTF-8.*iconv"),
        ("text", "text\n".encode("utf-16"), r"text, line 1: not UTF-8"),
        ("text", "text\n".encode("utf-16-le"), r"text, line 1: not UTF-8"),
        ("text", "a\r\n".encode("utf-16"), r"text, line 1: not UTF-8"),
        ("text", b"a\rb\rc\r", r"text: its lines end in CR"),
        ("text", b"a\rb\n", r"text: its lines end in CR"),
        ("text", b"a\rb\rc\r\n\n", r"text: its lines end in CR"),
        ("text", b"a\r" * MAX_LINE_BYTES, r"text: its lines end in CR"),
        ("text", b"a\n" + b"x" * (MAX_LINE_BYTES + 1), r"text, line 2: longer than the limit"),
        ("both.zip", zipped({"a.fr": "a", "a.en": "a"}), r"both.zip holds 2 files"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=message):
        list(read_lines(tmp_path / name))


def test_unequal_files_give_both_lengths(tmp_path):
    (tmp_path / "a").write_text("1\n2\n3\n4\n")
    (tmp_path / "b").write_text("1\n2\n")
    with pytest.raises(UserError, match=r"a has 4, .*b has 2"):
        list(read_aligned(tmp_path / "a", tmp_path / "b"))


def test_spaces_make_no_empty_tokens_and_no_break_spaces_split_none():
    assert split_tokens(" a  b\t10\u00a0m ") == ["a", "b", "10\u00a0m"]


@given(
    st.dictionaries(tokens | st.sampled_from(["\u00a0", "\u2028", "10\u00a0m", "7"]), st.integers(0, 10**9), min_size=1)
)
def test_any_vocabulary_that_is_written_reads_back(tmp_path_factory, counts):
    path = tmp_path_factory.getbasetemp() / "vocab"
    path.write_bytes(format_counts(counts))
    assert list(read_counts(path).items()) == list(counts.items())


@pytest.mark.parametrize(
    "content", [b"a\t5\r\nb\t3\r\n", b"a\t5\nb\t3", b"a 5\n\nb  3\n\n", b"a\t5\n\t4\nb\t3\na\t1\n", b"a\t5\t\nb\t3\t\n"]
)
def test_untidy_vocabularies(tmp_path, content):
    (tmp_path / "vocab").write_bytes(content)
    assert list(read_counts(tmp_path / "vocab").items()) == [("a", 5), ("b", 3)]


def test_a_corpus_in_place_of_a_vocabulary_is_refused(tmp_path):
    (tmp_path / "vocab").write_text("a\t5\nthe cat sleeps\n")
    with pytest.raises(UserError, match="vocab, line 2"):
        read_counts(tmp_path / "vocab")


def test_ids_are_specials_then_words_then_fillers():
    options = VocabOptions(src_vocab_size=7, src_words_min_frequency=2)
    vocab = build_vocab({"a": 9, "rare": 1, "b": 5, "c": 4}, "src", options, ["__en__"])
    assert vocab.tokens == [*SPECIALS, "__en__", "a", "b", "averyunlikelytoken0"]


def test_literal_special_tokens_neither_pad_nor_end_a_target():
    vocab = build_vocab({"a": 1}, "src", VocabOptions())
    assert vocab.encode([*SPECIALS, "a"], "tgt") == [vocab.unk] * 4 + [4]
    assert vocab.encode(SPECIALS, "src") == [vocab.unk, vocab.unk, vocab.bos, vocab.eos]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "file").write_text("old")
    with pytest.raises(UserError, match="No space"), atomic_write(tmp_path / "file") as stream:
        stream.write(b"new")
        raise OSError(28, "No space left on device")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("file", "old")]
