"""YAML files and the overrides laid on them."""

import ast
import contextlib
import io
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from onmt.config.opennmt_keys import renamed
from onmt.config.yaml_loader import MAX_CHARACTERS, MAX_DEPTH, Loader, Refused
from onmt.errors import ConfigError, quoted
from onmt.files import StrPath, read_lines


def parse_value(text: str) -> Any:
    if text.startswith("{"):  # OpenNMT-py's are Python's literals, in which None is no string
        with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if isinstance(literal := ast.literal_eval(text), dict):
                return literal
    try:
        return yaml.load(text, Loader)
    except (yaml.YAMLError, ValueError) as error:
        reason = f": {error.problem}" if isinstance(error, Refused) else ""
        raise ConfigError(f"Cannot read the value {quoted(text)} as YAML{reason}.") from error


def read_mapping(path: StrPath) -> dict[str, Any]:
    text = io.StringIO()
    for line in read_lines(os.path.expanduser(path)):
        text.write(f"{line.rstrip()}\n")
        if text.tell() > MAX_CHARACTERS:
            raise ConfigError(f"{path}: longer than the limit of {MAX_CHARACTERS:,} characters for a config.")
    try:
        values = yaml.load(text.getvalue().removesuffix("\n"), Loader)
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{path}, line {mark.line + 1}" if mark else path
        fault = "" if isinstance(error, Refused) else "not valid YAML: "
        before, found, _ = text.getvalue().partition("\xa0")  # from web pages, and no space to YAML
        hint = f" Line {before.count('\n') + 1} has a no-break space (U+00A0)." if found and fault else ""
        raise ConfigError(f"{where}: {fault}{getattr(error, 'problem', error)}.{hint}") from error
    if not isinstance(values, dict):
        raise ConfigError(f"{path}: expected options as `key: value` lines.")
    return {str(key): value for key, value in values.items()}


def read_config(path: StrPath, including: tuple[Path, ...] = ()) -> dict[str, Any]:
    """A config's options, laid on those of its `base` files, whose paths are relative to the config."""
    path = Path(os.path.expanduser(path))
    resolved = path.resolve()
    if resolved in including:
        raise ConfigError(f"{path}: `base` leads back to this file.")
    values = read_mapping(path)
    bases = values.pop("base", None) or []
    inherited: dict[str, Any] = {}
    for base in bases if isinstance(bases, list) else [bases]:
        inherited |= read_config(path.parent / os.path.expanduser(str(base)), (*including, resolved))
    return override(inherited, renamed(values))


class Edits(dict[str, Any]):
    """A mapping that only dotted keys have set. They can be applied again, to a checkpoint's mapping."""

    edits: dict[str, Any]


def override(values: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """A plain key replaces its value whole. A dotted key sets one entry of a mapping; null removes it."""
    merged = dict(values)
    for key, value in overrides.items():
        if key.count(".") >= MAX_DEPTH:
            raise ConfigError(f"{quoted(key)} is nested deeper than the limit of {MAX_DEPTH} levels.")
        outer, _, inner = key.partition(".")
        earlier = merged.get(outer)
        merged = _with(merged, key, value)
        if inner and (outer not in values or isinstance(earlier, Edits)) and outer not in overrides:
            merged[outer] = Edits(merged[outer])
            merged[outer].edits = getattr(earlier, "edits", {}) | {key: value}
    return merged


def _with(values: Mapping[str, Any], key: str, value: Any) -> dict[str, Any]:
    outer, _, inner = key.partition(".")
    if not inner:
        return {**values, key: value}
    mapping = values.get(outer) or {}
    if isinstance(mapping, str):
        mapping = parse_value(mapping)
    if not isinstance(mapping, Mapping):
        raise ConfigError(f"{key}: '{outer}' is not a mapping.")
    mapping = _with(mapping, inner, value)
    if value is None and "." not in inner:
        del mapping[inner]
    return {**values, outer: mapping}
