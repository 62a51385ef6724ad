"""Writing a corpus's files so that they appear together, and never replace the user's unasked."""

import contextlib
import filecmp
import logging
import os
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from onmt.errors import UserError
from onmt.files import StrPath
from onmt.outputs import Output, check_outputs
from onmt.paths import exists

logger = logging.getLogger(__name__)


class Stage:
    """Holds files back until all are complete. `scratch` is for anything else, and is on the same disk."""

    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        self.ready = scratch / "ready"
        self.line_counts: Counter[str] = Counter()

    def write(self, languages: Sequence[str], rows: Iterable[tuple[str, Sequence[str]]]) -> None:
        """Each row is the name of a set, and a sentence for each language."""
        with contextlib.ExitStack() as stack:
            streams = {}
            for name, sentences in rows:
                for language, sentence in zip(languages, sentences, strict=True):
                    file = f"{name}.{language}"
                    if file not in streams:
                        (self.ready / file).parent.mkdir(parents=True, exist_ok=True)
                        streams[file] = stack.enter_context(open(self.ready / file, "wb"))
                    streams[file].write(f"{sentence}\n".encode())
                    self.line_counts[file] += 1

    def write_file(self, file: str, lines: Iterable[bytes]) -> None:
        """One file, even if it is empty, from lines that have their ends."""
        self.ready.mkdir(exist_ok=True)
        with open(self.ready / file, "wb") as stream:
            self.line_counts[file] = sum(1 for _ in map(stream.write, lines))

    def publish(self, folder: Path, overwrite: bool, inputs: Iterable[StrPath]) -> None:
        changed = [
            file
            for file in self.line_counts
            if not (exists(folder / file) and filecmp.cmp(self.ready / file, folder / file, shallow=False))
        ]
        check_outputs([Output("output", folder / file) for file in changed], inputs)
        if not overwrite and (taken := [str(folder / file) for file in changed if exists(folder / file)]):
            raise UserError(
                f"Nothing was written, as these exist with other contents: {', '.join(taken)}. "
                "Choose another -output, or give -overwrite."
            )
        for file in changed:
            with open(self.ready / file, "ab") as stream:
                os.fsync(stream.fileno())
        for file in changed:
            (folder / file).parent.mkdir(exist_ok=True)
            (self.ready / file).replace(folder / file)
        for file, count in self.line_counts.items():
            logger.info("%s: %s lines", folder / file, f"{count:,}")


@contextlib.contextmanager
def staged(folder: Path, overwrite: bool, inputs: Iterable[StrPath]) -> Iterator[Stage]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        temporary = tempfile.TemporaryDirectory(prefix=".partial.", dir=folder)
    except OSError as error:
        raise UserError(f"Cannot write in the folder {folder}: {error.strerror}.") from error
    with temporary as scratch:
        stage = Stage(Path(scratch))
        yield stage
        stage.publish(folder, overwrite, inputs)
