"""The user's own Python files, which add losses, transforms and metrics by name."""

import contextlib
import hashlib
import inspect
import secrets
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from onmt.errors import UserError
from onmt.files import StrPath, open_bytes

_MODULE_PREFIX = "onmt_plugin_"
_THIS_PROCESS = secrets.token_hex(6)
_registries: list[dict[str, Any]] = []
_sources: dict[str, tuple[str, bytes]] = {}  # module → its file's name and content


def registry() -> dict[str, Any]:
    """A new table of classes or functions by name, from which `load_plugins` removes earlier plug-ins' entries."""
    _registries.append({})
    return _registries[-1]


def is_from_plugin(entry: Any) -> bool:
    return getattr(entry, "__module__", "").startswith(_MODULE_PREFIX)


def load_plugins(paths: Sequence[StrPath], forget_earlier: bool = True) -> None:
    if forget_earlier:
        _sources.clear()
        for table in _registries:
            for name in [name for name, entry in table.items() if is_from_plugin(entry)]:
                del table[name]
    for path in paths:
        with open_bytes(path) as stream:
            _run(str(path), stream.read())


def _run(path: str, source: bytes) -> None:
    name = _MODULE_PREFIX + _digest(source)
    module = sys.modules[name] = type(sys)(name)
    module.__file__ = path
    try:
        exec(compile(source, path, "exec"), module.__dict__)
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
        line = lines[-1] if lines else getattr(error, "lineno", 1)
        raise UserError(f"Plugin {path}, line {line}: {type(error).__name__}: {error}") from error
    _sources[name] = (path, source)


def _digest(source: bytes) -> str:
    return hashlib.sha256(source).hexdigest()[:12]


def code_digest(entry: Any) -> str:
    """Changes with the file that defines `entry`. Code without a file, as in a notebook, never matches an older one."""
    if is_from_plugin(entry):
        return entry.__module__.removeprefix(_MODULE_PREFIX)
    with contextlib.suppress(OSError, TypeError):
        return _digest(Path(inspect.getfile(entry)).read_bytes())
    return f"{_THIS_PROCESS}-{id(entry)}"


def portable(name: str, entry: Any) -> Any:
    """What unpickles as the `entry` of that name, in a process that has not loaded its plug-in."""
    return _Portable(name, entry.__module__) if entry.__module__ in _sources else entry


class _Portable:
    """Pickles as a plug-in's source and a name that it registers."""

    def __init__(self, name: str, module: str) -> None:
        self.arguments = (name, module, _sources[module])

    def __reduce__(self) -> tuple[Any, ...]:
        return _revive, self.arguments


def _revive(name: str, module: str, source: tuple[str, bytes]) -> Any:
    def registered() -> Any:
        return next(
            (table[name] for table in _registries if getattr(table.get(name), "__module__", "") == module), None
        )

    if registered() is None:
        _run(*source)
    return registered()
