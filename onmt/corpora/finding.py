"""Finding files by name in folders and tar archives."""

import filecmp
import shutil
import tarfile
import tempfile
import zlib
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path, PurePosixPath

from onmt.errors import UserError
from onmt.paths import is_dir, is_file

ARCHIVE_ENDINGS = (".tgz", ".tar.gz", ".tar")


def files_under(folder: str) -> list[Path]:
    if not is_dir(folder):
        raise UserError(f"-from needs a folder, and {folder} is not one.")
    return sorted(path for path in Path(folder).rglob("*") if is_file(path))


class FoundFiles:
    """Those of `names` that are among `files`, gzipped or not, or inside the archives among them."""

    def __init__(self, files: Sequence[Path], names: Collection[str], scratch: Path) -> None:
        self._names, self._scratch = names, scratch
        self._paths: dict[str, list[Path]] = defaultdict(list)
        for path in files:
            if path.name.endswith(ARCHIVE_ENDINGS):
                self._search_archive(path)
            else:
                self._paths[path.name.removesuffix(".gz")].append(path)

    def _search_archive(self, path: Path) -> None:
        try:
            with tarfile.open(path) as archive:
                for member in filter(tarfile.TarInfo.isfile, archive):
                    name = PurePosixPath(member.name).name
                    if name not in self._names:
                        continue
                    # Only a name that was asked for reaches the disk, never a path from the archive.
                    copy = Path(tempfile.mkdtemp(prefix=f"{path.name}.", dir=self._scratch), name)
                    content = archive.extractfile(member)
                    assert content is not None
                    with open(copy, "wb") as stream:
                        shutil.copyfileobj(content, stream)
                    if not name.endswith(ARCHIVE_ENDINGS):
                        self._paths[name].append(copy)
                    elif name != path.name:  # an archive could hold itself without end
                        self._search_archive(copy)
        except (tarfile.TarError, EOFError, zlib.error) as error:
            raise UserError(f"{path} is not a whole tar archive. Delete it and get it again.") from error

    def all(self, names: Sequence[str]) -> list[Path]:
        return [path for name in names for path in self._paths[name]]

    def one(self, names: Sequence[str]) -> Path | None:
        """The file with the first of `names` that any has."""
        paths = next(filter(None, (self._paths[name] for name in names)), [])
        paths = [path for path in paths if path.suffix != ".gz"] or paths  # gunzip -k leaves both
        for other in paths[1:]:
            if not filecmp.cmp(paths[0], other, shallow=False):
                raise ambiguous(paths[0], other)
        return paths[0] if paths else None


def ambiguous(first: Path, second: Path) -> UserError:
    return UserError(f"{first} and {second} differ. Give -from a folder that has only one of them.")
