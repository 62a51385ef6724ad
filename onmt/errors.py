"""Errors that the user can put right. Commands show them as one message, without a traceback."""

import difflib
import importlib
import reprlib
from collections.abc import Iterable
from types import ModuleType

_LONGEST_QUOTE = 200
_BRIEF = reprlib.Repr(maxlevel=2, maxstring=_LONGEST_QUOTE, maxother=_LONGEST_QUOTE)


class UserError(Exception):
    """Bad input: the message names the file, line or value."""

    exit_status = 1


class ConfigError(UserError):
    """A bad option: the message names the key."""

    exit_status = 2


def quoted(value: object) -> str:
    """A user's value for a message: its `repr`, short whatever its size."""
    text = _BRIEF.repr(value)
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}..."


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence to append to a message about a misspelt name, or nothing if no name is near."""
    by_lowercase = {candidate.lower(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name[:_LONGEST_QUOTE].lower(), by_lowercase, n=1)
    return f" Did you mean '{by_lowercase[nearest[0]]}'?" if nearest else ""


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise UserError(
            f"This needs the package '{error.name}', which comes with the extra '{extra}'. "
            f"In a checkout of onmt-semantic, run: pip install '.[{extra}]'"
        ) from error
