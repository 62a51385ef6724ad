"""The configs and the sample, which are found by their names in the repository from any folder."""

import functools
import logging
import os
from pathlib import Path

logger = logging.getLogger(__name__)

_FOLDERS = ("config", "data/sample")


def or_shipped(path: str | os.PathLike[str]) -> str | os.PathLike[str]:
    """For reading only. Anything that is at `path` itself comes first."""
    name = Path(os.path.normpath(path))
    if not any(map(name.is_relative_to, _FOLDERS)) or os.path.lexists(path):
        return path
    return _own_copy(name) or path


@functools.cache
def _own_copy(name: Path) -> Path | None:
    package = Path(__file__).parent
    root = built if (built := package / "shipped_files").is_dir() else package.parent  # of a wheel, or of a clone
    if not (root / name).is_file():
        return None
    logger.info("There is no %s here, so it is read from %s.", name, root / name)
    return root / name
