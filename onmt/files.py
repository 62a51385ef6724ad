"""Reading users' text, and writing files whole or not at all."""

import contextlib
import hashlib
import importlib
import itertools
import json
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from onmt.errors import UserError
from onmt.shipped import or_shipped

StrPath = str | os.PathLike[str]

MAX_LINE_BYTES = 1_000_000
STANDARD_STREAM = "-"

# For each ending, the standard library's module, and the error that it raises on damaged data.
CODECS = {
    ".gz": ("gzip", "BadGzipFile"),
    ".bz2": ("bz2", ""),
    ".xz": ("lzma", "LZMAError"),
    ".zst": ("compression.zstd", "ZstdError"),
}


def _ending(path: StrPath) -> str:
    return Path(path).suffix.lower()


def is_compressed(path: StrPath) -> bool:
    return _ending(path) in (*CODECS, ".zip")


def plain_name(path: StrPath) -> str:
    """The name that a file has once it is unpacked."""
    if _ending(path) == ".zip":
        with open_bytes(path) as stream:
            return Path(stream.name).name
    return Path(path).stem if is_compressed(path) else Path(path).name


@contextlib.contextmanager
def open_bytes(path: StrPath) -> Iterator[IO[bytes]]:
    """Opens a file, which may be compressed, or standard input (`-`); a failure to read it becomes a UserError."""
    if path == STANDARD_STREAM:
        yield sys.stdin.buffer
        return
    module_name, error_name = CODECS.get(_ending(path), ("io", ""))
    module = importlib.import_module(module_name)
    damaged = getattr(module, error_name, OSError)
    try:
        with _open_zipped(path) if _ending(path) == ".zip" else module.open(or_shipped(path), "rb") as stream:
            yield stream
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile, damaged) as error:
        raise UserError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from error


def _open_zipped(path: StrPath) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        # macOS adds hidden files to the archives that it makes.
        names = [name for name in archive.namelist() if not (name.endswith("/") or Path(name).name.startswith("."))]
        if len(names) != 1:
            raise UserError(f"{path} holds {len(names)} files. Unpack it, and name the one that you want.")
        try:
            return archive.open(names[0])
        except RuntimeError as error:  # a password, or a method that Python lacks
            raise UserError(f"Cannot read {path}: it is encrypted, or packed in a rare way. Unpack it.") from error


def read_lines(path: StrPath) -> Iterator[str]:
    """The lines of a UTF-8 file without their ends. Only LF ends a line."""
    with open_bytes(path) as stream:
        raw_lines = iter(lambda: stream.readline(MAX_LINE_BYTES + 1), b"")
        for number, raw in enumerate(_unless_ended_by_cr(path, raw_lines), start=1):
            if len(raw) > MAX_LINE_BYTES:
                raise UserError(
                    f"{path}, line {number}: longer than the limit of {MAX_LINE_BYTES:,} bytes. "
                    "Put one sentence on each line, ended by LF."
                )
            try:
                # Files joined with `cat` have a byte-order mark on later lines too.
                line = raw.decode().removeprefix("\ufeff").rstrip("\r\n")
            except UnicodeDecodeError as error:
                raise _not_utf8(path, number, raw[error.start]) from error
            if "\0" in line:
                raise _not_utf8(path, number, 0)
            yield line


def _unless_ended_by_cr(path: StrPath, raw_lines: Iterator[bytes]) -> Iterator[bytes]:
    """A CR inside a line is text, unless that line is all the text there is."""
    head = list(itertools.islice(raw_lines, 1))
    if head and b"\r" in head[0].strip() and b"\0" not in head[0]:  # UTF-16 has a message of its own
        head += itertools.islice(raw_lines, 10)
        if len(head[0]) > MAX_LINE_BYTES or not any(line.strip() for line in head[1:]):
            raise UserError(f"{path}: its lines end in CR alone. Convert it with `tr '\\r' '\\n'`.")
    return itertools.chain(head, raw_lines)


def _not_utf8(path: StrPath, number: int, byte: int) -> UserError:
    return UserError(
        f"{path}, line {number}: not UTF-8 text (byte 0x{byte:02x}). "
        "Convert the file, for example with `iconv -f ITS_ENCODING -t UTF-8`."
    )


def read_aligned(*paths: StrPath, allow_blank_tail: bool = False) -> Iterator[tuple[str, ...]]:
    """Line N of each file together. Unequal files are an error that gives their lengths."""
    return align([read_lines(path) for path in paths], paths, allow_blank_tail)


def align(
    texts: Sequence[Iterable[str]], paths: Sequence[StrPath], allow_blank_tail: bool
) -> Iterator[tuple[str, ...]]:
    rows = itertools.zip_longest(*texts)
    for complete, row in enumerate(rows):
        if None not in row:
            yield row
            continue
        counts, has_text = [complete] * len(paths), False
        for rest in itertools.chain([row], rows):
            counts = [count + (line is not None) for count, line in zip(counts, rest, strict=True)]
            has_text = has_text or any(line and line.strip() for line in rest)
        if has_text or not allow_blank_tail:
            require_equal_lengths(paths, counts, "" if has_text else " The extra lines, at the end, are blank.")


def require_equal_lengths(names: Iterable[StrPath], line_counts: Collection[int], cause: str = "") -> None:
    if len(set(line_counts)) > 1:
        sizes = ", ".join(f"{name} has {count:,}" for name, count in zip(names, line_counts, strict=True))
        raise UserError(f"These must have the same number of lines: {sizes}.{cause}")


@contextlib.contextmanager
def atomic_write(path: StrPath) -> Iterator[IO[bytes]]:
    """A binary file that replaces `path` only once it is complete and on the disk."""
    target = Path(path)
    partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with open(partial, "wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(target)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def write_lines(path: StrPath, lines: Iterable[str]) -> None:
    with atomic_write(path) as stream:
        stream.writelines(f"{line}\n".encode() for line in lines)


def spreadsheet_text(text: str) -> str:
    """With an apostrophe before what a spreadsheet would run as a formula."""
    return f"'{text}" if re.match(r"\s*[=+\-@＝＋－＠]|[\t\r]", text) else text


def file_digest(path: StrPath) -> str:
    try:
        with open(or_shipped(path), "rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error


def fingerprint(*parts: Any) -> str:
    """A short name for plain values, equal only for equal values: the key of anything that is cached."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]


def derive_seed(*parts: Any) -> int:
    """The seed of the random stream that `parts` name, such as (the run's seed, "dropout", step)."""
    return int(fingerprint(*parts)[:8], 16)
