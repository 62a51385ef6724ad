"""Options for getting, converting and cleaning corpora."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Self

import pydantic

from onmt.config.base import Options, option
from onmt.errors import ConfigError
from onmt.files import plain_name


class OutputOptions(Options):
    """Output."""

    output: str | None = option(None, "The folder to write to. Default: corpora/NAME.")
    overwrite: bool = option(False, "Replace files in that folder that have other contents.")

    def folder(self, name: str) -> Path:
        return Path(self.output or Path("corpora", name))


class RecipeOptions(Options):
    """For a published corpus."""

    from_folder: str | None = option(None, "Download nothing: use the files and tar archives in this folder.")
    url: str | None = option(None, "A mirror, which replaces the scheme and host of each address.")
    only: list[str] = option([], "Make only these sets, such as `train` or `newstest2014`.")
    jobs: int | None = option(None, "Processes that tokenise. Default: one for each core.", ge=1)

    @pydantic.model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.from_folder and self.url:
            raise ValueError("Give -from or -url, not both.")
        if self.url and not self.url.startswith(("http://", "https://")):
            raise ValueError(f"url: '{self.url}' must start with http:// or https://. For a folder, use -from.")
        return self

    def chosen(self, sets: Sequence[str]) -> list[str]:
        if unknown := [name for name in self.only if name not in sets]:
            raise ConfigError(f"only: this corpus has no set '{unknown[0]}'. It has: {', '.join(sets)}.")
        return [name for name in sets if name in self.only or not self.only]


class InputOptions(Options):
    """Your own files."""

    input: list[str] = option(
        ..., "A file for each language, or one TSV, CSV, TMX or WMT XML file.", min_length=1, max_length=2
    )
    langs: list[str] = option(
        ...,
        "The source and target languages, in the order of the files, or of columns that have no header.",
        min_length=2,
        max_length=2,
    )
    columns: list[pydantic.PositiveInt] | None = option(
        None,
        "A table's two columns, counted from 1. Default: those that its header names, or the first two of text.",
        min_length=2,
        max_length=2,
    )
    skip_lines: int = option(0, "Lines to pass over at the top of a table.", ge=0)
    separator: str | None = option(
        None, "What separates a table's columns. Default: the tab, comma or semicolon that does.", pattern=r'^[^"\r\n]$'
    )
    quoted: bool | None = option(None, "Whether a table has cells in quotes, as spreadsheets write them.")

    @pydantic.field_validator("separator", mode="before")
    @classmethod
    def _tab_by_name(cls, value: object) -> object:
        return "\t" if value in ("tab", "\\t") else value

    @pydantic.model_validator(mode="after")
    def _two_sides(self) -> Self:
        if len({lang.lower() for lang in self.langs if re.fullmatch(r"[\w\-]+", lang)}) != 2:
            raise ValueError("langs must be two different codes, such as `fr en`.")
        if self.columns and self.columns[0] == self.columns[1]:
            raise ValueError("columns must be two different numbers.")
        return self

    def corpus_name(self) -> str:
        return Path(plain_name(self.input[0])).stem


class ConvertOptions(InputOptions):
    """For `convert`."""

    name: str = option("train", "The files written are this, a dot, and the language.", pattern=r"^[\w.\-]+$")


class CleaningOptions(Options):
    """Cleaning."""

    max_length: int = option(1000, "Drop a pair with a side of more characters than this.", ge=1)
    max_ratio: float = option(
        3, "Drop a pair with one side this many times longer than is usual beside the other, in this corpus.", gt=1
    )
    keep: list[Literal["copied", "duplicate", "wrong_language"]] = option([], "Kinds of pair to keep after all.")
    drop_misaligned: bool = option(
        False, "Train a small matcher on the corpus itself, and drop the pairs that it finds are not translations."
    )


class SplitOptions(Options):
    """The split."""

    valid_size: int | None = option(None, "Pairs in `valid`. Default: a twentieth, up to 1,000.", ge=0)
    test_size: int | None = option(None, "Pairs in `test`. Default: a twentieth, up to 1,000.", ge=0)
    seed: int = option(1, "Another seed gives another split.")
