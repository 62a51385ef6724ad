"""Command-line flags, made from groups of options."""

import argparse
import json
import re
import sys
import typing
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pydantic.fields import FieldInfo

from onmt.config.base import Options, alternatives, value_types
from onmt.config.opennmt_keys import renamed
from onmt.config.yaml_file import override, parse_value
from onmt.errors import ConfigError

_FLAG = re.compile(r"--?([A-Za-z_][\w\-]*(?:\.[^=]*)?)(=.*)?", re.DOTALL)  # an entry's name may have spaces


def choices(annotation: Any) -> list[str]:
    found: list[str] = []
    for member in alternatives(annotation):
        for part in typing.get_args(member):
            found += [str(part)] if typing.get_origin(member) is typing.Literal else choices(part)
    return found


def default_text(field: FieldInfo) -> str:
    """As one would write it in YAML; nothing if there is none."""
    if field.is_required() or field.default in (None, "", [], {}):
        return ""
    return field.default if isinstance(field.default, str) else json.dumps(field.default)


def _help(field: FieldInfo) -> str:
    allowed = f" One of: {', '.join(names)}." if (names := choices(field.annotation)) else ""
    default = f" Default: {text}." if (text := default_text(field)) else ""
    return f"{field.description}{allowed}{default}".replace("%", "%%")


class _Formatter(argparse.HelpFormatter):
    """Shows each flag once."""

    def _format_action_invocation(self, action: argparse.Action) -> str:
        """Without the two-dash twins, and the `[X ...]` that lenient parsing would put after every flag."""
        return ", ".join(flag for flag in action.option_strings if not flag.startswith("--"))


def _value(name: str, words: list[str], field: FieldInfo | None) -> Any:
    if field is None and name != "config":
        values = [parse_value(word) for word in words] or [True]
        return values if len(values) > 1 else values[0]
    allowed = value_types(field.annotation) if field else {str}
    if len(words) == 1:
        return words[0]
    if list in allowed:
        return words
    if bool in allowed and not words:
        return True
    raise ConfigError(f"-{name} takes one value, not {len(words)}.")


def parse_flags(
    argv: Sequence[str] | None,
    description: str,
    groups: Sequence[type[Options]],
    short_names: Mapping[str, str] | None = None,
    config_reader: Callable[[str], Mapping[str, Any]] | None = None,
) -> dict[str, Any]:
    """The options given, unchecked. With a `config_reader`, the flags are laid on the file in `-config`."""
    argv = list(sys.argv[1:] if argv is None else argv)
    short_names = short_names or {}
    parser = argparse.ArgumentParser(
        description=description,
        usage="%(prog)s [-option VALUE ...]",
        epilog="Each flag also takes two dashes.",
        formatter_class=_Formatter,
        allow_abbrev=False,
        argument_default=argparse.SUPPRESS,
    )
    declared = {"h", "help"}

    def declare(section: Any, name: str, **details: Any) -> None:
        names = [name, *(short for short, full in short_names.items() if full == name)]
        section.add_argument(*(dashes + each for each in names for dashes in ("-", "--")), dest=name, **details)
        declared.update(names)

    fields = {name: field for group in groups for name, field in group.model_fields.items()}
    if config_reader and "config" not in fields:
        declare(parser, "config", nargs="*", help="A YAML file of options. Flags override it.")
    for group in groups:
        section = parser.add_argument_group((group.__doc__ or "").rstrip("."))
        for name, field in group.model_fields.items():
            declare(section, name, nargs="*", help=_help(field))
    # Dotted, renamed and misspelt flags pass through, to be judged like keys of the YAML.
    for match in filter(None, map(_FLAG.fullmatch, argv)):
        if match[1] not in declared:
            declare(parser, match[1], nargs="*", help=argparse.SUPPRESS)

    given = {name: _value(name, words, fields.get(name)) for name, words in vars(parser.parse_args(argv)).items()}
    if config_reader is None or "config" not in given:
        return override({}, renamed(given))
    from_file = config_reader(given["config"] if "config" in fields else given.pop("config"))
    from_file = {short_names.get(key, key): value for key, value in from_file.items()}
    return override(override({}, from_file), renamed(given))
