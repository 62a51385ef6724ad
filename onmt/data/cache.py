"""Things built from a corpus and kept: each is named after what it was built from."""

import hashlib
import json
import logging
import shutil
from collections.abc import Callable
from pathlib import Path

import filelock

from onmt.errors import UserError
from onmt.files import atomic_write, file_digest, write_lines
from onmt.paths import exists, is_dir

logger = logging.getLogger(__name__)


def cached(cache_dir: Path, name: str, build: Callable[[Path], object]) -> Path:
    """The folder `name`, which `build` fills the first time. Other processes wait, and see it only whole."""
    folder, partial = cache_dir / name, cache_dir / f".{name}.partial"
    if is_dir(folder):
        return folder
    try:
        cache_dir.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(cache_dir / f".{name}.lock"):
            if not folder.is_dir():
                shutil.rmtree(partial, ignore_errors=True)
                partial.mkdir()
                try:
                    build(partial)
                    partial.rename(folder)
                finally:
                    shutil.rmtree(partial, ignore_errors=True)
    except OSError as error:
        raise UserError(f"Cannot write in {cache_dir} (cache_dir): {error.strerror or error}.") from error
    return folder


def _origin_file(path: str) -> Path:
    return Path(f"{path}.origin")


def is_users_file(path: str | None) -> bool:
    """Whether `path` holds something other than what training left there, which belongs to one corpus."""
    if path is None or not exists(path):
        return False
    origin = _origin_file(path)
    return not exists(origin) or file_digest(path) not in origin.read_text(encoding="utf-8")


def leave_copy(path: str, content: bytes, corpus: str, overwrite: bool) -> None:
    """Shows the user what training built, and marks it so that no other corpus takes it for its own."""
    if exists(path):
        if Path(path).read_bytes() == content:
            return
        if not overwrite:
            logger.warning("%s was built from other data. It stays as it is, and is not used.", path)
            return
    write_lines(_origin_file(path), [json.dumps({"corpus": corpus, "sha256": hashlib.sha256(content).hexdigest()})])
    with atomic_write(path) as stream:
        stream.write(content)


def hand_over(path: str, content: bytes) -> None:
    """Writes a file that the user asked for, and that is theirs to use with any corpus."""
    with atomic_write(path) as stream:
        stream.write(content)
    _origin_file(path).unlink(missing_ok=True)
