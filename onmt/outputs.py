"""What a command may replace, and writing its results so that a failure loses nothing."""

import contextlib
import dataclasses
import enum
import importlib
import itertools
import logging
import os
import re
import shutil
import stat
import sys
import zipfile
from collections.abc import Hashable, Iterable, Iterator
from pathlib import Path
from typing import IO

from onmt.errors import ConfigError, UserError
from onmt.files import CODECS, STANDARD_STREAM, StrPath, open_bytes
from onmt.paths import exists, is_dir, is_file

logger = logging.getLogger(__name__)

_HEAD_BYTES = 4096
_MOST_PICKLE_BYTES = 2**26


class Kind(enum.StrEnum):
    """What a file holds, in the words of a message."""

    TEXT = "text"
    CONFIG = "a config or a program"
    CHECKPOINT = "a training checkpoint"
    MODEL = "an averaged or released model"
    TABLE = "an embedding table"
    SENTENCEPIECE = "a SentencePiece model"
    OTHER = "other data"


@dataclasses.dataclass(frozen=True)
class Output:
    """A file that a command is going to write, under the option that names it. No path means no file."""

    option: str
    path: StrPath | None
    kind: Kind = Kind.TEXT


def check_outputs(outputs: Iterable[Output], inputs: Iterable[StrPath | None] = ()) -> None:
    """To call before any work. An output may replace only an earlier file of its kind, which is not an input."""
    roles = {_identity(path): f"also an input ({path})" for path in inputs if path}
    for output in outputs:
        if not (path := output.path):
            continue
        identity = STANDARD_STREAM if path == STANDARD_STREAM else _identity(path)
        problem = f"is {roles[identity]}" if identity and identity in roles else _obstacle(path, output.kind)
        if problem:
            raise ConfigError(f"{output.option}: {path} {problem}. Choose another name.")
        roles[identity] = f"also where {output.option} goes"


def _identity(path: StrPath) -> Hashable:
    """Equal for two names of one file. None for a terminal or a pipe, which loses nothing by being shared."""
    try:
        status = os.stat(0 if path == STANDARD_STREAM else path)
    except OSError:
        return None if path == STANDARD_STREAM else os.path.realpath(path)
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def _is_stream(path: StrPath) -> bool:
    """It takes bytes as they come, and cannot be replaced. `/dev/stdout` is one even if the shell made it a file."""
    is_descriptor = re.match(r"/dev/(std|fd/)|/proc/", os.fspath(path))
    return bool(path == STANDARD_STREAM or is_descriptor or (exists(path) and not is_file(path)))


def _obstacle(path: StrPath, kind: Kind) -> str | None:
    if path != STANDARD_STREAM and (is_dir(path) or os.fspath(path).endswith(os.sep)):
        return "is a folder"
    if _is_stream(path):
        return None if kind is Kind.TEXT else "is not a file"
    if Path(path).suffix.lower() == ".zip" and kind is Kind.TEXT:
        return f"would be an archive, and text is compressed only as {', '.join(CODECS)}"
    target = Path(os.path.realpath(path))
    nearest = next(filter(exists, [target, *target.parents]))
    if not os.access(nearest, os.W_OK) or not (nearest == target or is_dir(nearest)):
        return "is read-only" if nearest == target else f"cannot be written in {nearest}"
    if nearest == target and target.stat().st_size and (found := kind_of(path)) is not kind:
        return f"holds {found}, which would be lost"
    return None


def kind_of(path: StrPath) -> Kind:
    """By the file's first bytes, or by the names that torch has pickled in it. Nothing is unpickled."""
    try:
        if (pickled := _torch_pickle(path)) is not None:
            if b"argparse\nNamespace" not in pickled:
                return Kind.TABLE if pickled.startswith(b"\x80\x02ctorch._utils\n_rebuild_") else Kind.OTHER
            return Kind.CHECKPOINT if b"\0training_step" in pickled else Kind.MODEL
        with open_bytes(path) as stream:
            kind = kind_of_bytes(stream.read(_HEAD_BYTES))
    except UserError, OSError, zipfile.BadZipFile:
        return Kind.OTHER
    return Kind.CONFIG if kind is Kind.TEXT and Path(path).suffix.lower() in (".yaml", ".yml", ".py") else kind


def kind_of_bytes(head: bytes) -> Kind:
    if re.match(rb"\n.\n", head, re.DOTALL) and b"\x15\0\0\0\0" in head:  # a list of pieces, some scored 0.0
        return Kind.SENTENCEPIECE
    return Kind.OTHER if b"\0" in head or head.startswith((b"\x80", b"%PDF")) else Kind.TEXT


def _torch_pickle(path: StrPath) -> bytes | None:
    if not zipfile.is_zipfile(path):
        return None
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            if name.endswith("/data.pkl"):
                with archive.open(name) as stream:
                    return stream.read(_MOST_PICKLE_BYTES)
    return b""


@contextlib.contextmanager
def growing_file(path: StrPath) -> Iterator[IO[bytes]]:
    """For results that come bit by bit. They grow beside `path`, replace it at the end, and stay after a failure."""
    if path == STANDARD_STREAM:
        yield sys.stdout.buffer
        return
    ending = suffix if (suffix := Path(path).suffix).lower() in CODECS else ""
    opener = importlib.import_module(CODECS[ending.lower()][0]).open if ending else open
    if _is_stream(path):
        with opener(path, "ab") as stream:
            yield stream
        return
    target = Path(os.path.realpath(path))  # a link stays a link
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = unused_name(target.with_name(f"{target.name.removesuffix(ending)}.partial"), ending)
    is_empty = True
    try:
        with opener(partial, "xb") as stream:
            if exists(target):
                shutil.copymode(target, partial)
            try:
                yield stream
            finally:
                is_empty = not stream.tell()
        with open(partial, "ab") as written:
            os.fsync(written.fileno())
        partial.replace(target)
    except BaseException as error:
        if is_empty:
            partial.unlink(missing_ok=True)
        else:
            logger.warning("What was done so far is in %s.", partial)
        if isinstance(error, OSError) and not isinstance(error, BrokenPipeError):
            raise UserError(f"Cannot write {path}: {error.strerror or error}.") from error
        raise


def unused_name(path: Path, ending: str = "") -> Path:
    """`path`, or else `path` with the lowest number that nothing has; then `ending`."""
    names = (Path(f"{path}{'' if number == 1 else f'-{number}'}{ending}") for number in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))


@contextlib.contextmanager
def new_folder(path: StrPath) -> Iterator[Path]:
    """A folder that appears at `path` only once it is complete. It may replace an empty one."""
    target = Path(path).resolve()
    if exists(target) and (not is_dir(target) or any(target.iterdir())):
        raise ConfigError(f"output: {path} already exists. Name a new folder, or remove it first.")
    partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        partial.mkdir(parents=True)
        yield partial
        partial.replace(target)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        shutil.rmtree(partial, ignore_errors=True)
