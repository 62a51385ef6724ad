"""The base of every group of options, and the lenient ways in which people write values."""

import contextlib
import os
import types
import typing
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any, Self

import pydantic
from pydantic_core import ErrorDetails

from onmt.config.yaml_file import parse_value
from onmt.errors import ConfigError, quoted, suggestion

_MOST_PROBLEMS_SHOWN = 10


def option(default: Any, description: str, **constraints: Any) -> Any:
    """Declares an option. A default of `...` makes it required."""
    return pydantic.Field(default, description=description, **constraints)


def alternatives(annotation: Any) -> list[Any]:
    """The members of a union, seen through aliases and `Annotated`."""
    origin = typing.get_origin(annotation) or annotation
    if isinstance(origin, typing.TypeAliasType):
        given = dict(zip(origin.__type_params__, typing.get_args(annotation), strict=False))
        members = alternatives(origin.__value__)
        return [each for member in members for each in alternatives(given.get(member, member))]
    if origin is typing.Annotated:
        return alternatives(annotation.__origin__)
    if origin in (typing.Union, types.UnionType):
        return [member for part in annotation.__args__ for member in alternatives(part)]
    return [annotation]


def value_types(annotation: Any) -> set[Any]:
    """The outer types that an annotation allows: `list[int] | None` gives {list, NoneType}."""
    return {typing.get_origin(part) or part for part in alternatives(annotation)}


def _home_expanded(value: Any) -> Any:
    """No shell expands the `~/` of a config. Only paths start so, whichever option holds them."""
    if isinstance(value, PurePath):
        value = str(value)
    return os.path.expanduser(value) if isinstance(value, str) and "/" in value else value


def _coerce(value: Any, allowed: set[Any]) -> Any:
    value = _home_expanded(value)
    if isinstance(value, str):
        if types.NoneType in allowed and list not in allowed and value in ("", "None", "null"):
            return None
        if dict in allowed or (list in allowed and value.startswith("[")):
            value = parse_value(value)
        elif int in allowed and not value.isdigit():
            with contextlib.suppress(ValueError):
                return float(value)  # 1e5
    if dict in allowed and type(value) is dict:
        return {key: _home_expanded(item) for key, item in value.items()}
    if list in allowed and value is not None:
        return list(map(_home_expanded, value if isinstance(value, list | tuple) else [value]))
    return value


class Options(pydantic.BaseModel):
    """A frozen group of options. A validator raises ValueError with a message that names the keys."""

    model_config = pydantic.ConfigDict(
        frozen=True,
        extra="forbid",
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        protected_namespaces=(),
        defer_build=True,
        validate_default=True,  # so that a default and its saved copy have the same type
    )

    @pydantic.model_validator(mode="before")
    @classmethod
    def _as_people_write_them(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        coerced = {}
        for key, value in values.items():
            if key not in cls.model_fields:
                raise ValueError(f"unknown option {quoted(str(key))}.{suggestion(str(key), cls.model_fields)}")
            allowed = value_types(cls.model_fields[key].annotation)
            if value is not None or types.NoneType in allowed:  # `key:` with no value means the default
                coerced[key] = _coerce(value, allowed)
        return coerced

    @classmethod
    def parse(cls, values: Mapping[str, Any], under: str = "") -> Self:
        """Checks `values`. `under` is the key that holds them, for messages."""
        try:
            cls.model_rebuild()
            return cls.model_validate(values)
        except pydantic.ValidationError as error:
            problems = error.errors()[:_MOST_PROBLEMS_SHOWN]
            raise ConfigError("\n".join(_explain(problem, under) for problem in problems)) from error
        except (NameError, pydantic.PydanticUserError) as error:  # a plugin's annotations are first read here
            reason = str(error).partition("\n")[0]
            raise ConfigError(f"{under or cls.__name__}: the class {cls.__qualname__} is at fault: {reason}") from error

    @classmethod
    def pick(cls, values: Mapping[str, Any]) -> Self:
        """Checks those of `values` that belong to this group."""
        return cls.parse({key: value for key, value in values.items() if key in cls.model_fields})


def _explain(problem: ErrorDetails, under: str) -> str:
    key = ".".join(str(part) for part in (under, *problem["loc"]) if part != "" and isinstance(part, str))
    if problem["type"] == "missing":
        return f"{key} is required."
    if problem["type"] == "value_error":
        message = str(problem["ctx"]["error"])
        return f"{key}: {message}" if key else message
    return f"{key}: {quoted(problem['input'])} is not valid. {problem['msg']}."
