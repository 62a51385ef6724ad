"""What is at a path. `pathlib`'s own tests answer "nothing" when they may not look; these raise an error."""

import errno
import os
import stat

from onmt.errors import UserError

_ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG)


def _mode(path: str | os.PathLike[str]) -> int | None:
    try:
        return os.stat(path).st_mode
    except ValueError:  # no file can have that name
        return None
    except OSError as error:
        if error.errno in _ABSENT:
            return None
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error


def exists(path: str | os.PathLike[str]) -> bool:
    return _mode(path) is not None


def is_file(path: str | os.PathLike[str]) -> bool:
    return stat.S_ISREG(_mode(path) or 0)


def is_dir(path: str | os.PathLike[str]) -> bool:
    return stat.S_ISDIR(_mode(path) or 0)
