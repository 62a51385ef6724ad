"""Tables of translations: plain TSV, and whatever spreadsheets export."""

import collections
import csv
import itertools
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from onmt.config.corpora import InputOptions
from onmt.corpora.languages import headings_for
from onmt.errors import UserError
from onmt.files import read_lines

logger = logging.getLogger(__name__)

type Row = tuple[int, list[str]]  # the line on which it starts, and its cells

SAMPLE_LINES = 1000
MOST_TITLE_ROWS = 10

_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*')
_TAB_CELL = re.compile(r'"(?P<quoted>(?:[^"]|"")*+)" *(?=[\t\n]|\Z)|(?P<plain>[^\t\n]+)')
_ROLES = (
    re.compile(r"(source|src|original|input)([ _-]?(text|sentence|segment|language))?s?", re.I),
    re.compile(r"(target|tgt|trg|translat(ion|ed)|output|reference)([ _-]?(text|sentence|segment|language))?s?", re.I),
)


def read_table(path: Path, options: InputOptions) -> Iterator[tuple[int, str, str]]:
    """Each row's line and its two sentences. A missing cell is empty."""
    lines = itertools.islice(read_lines(path), options.skip_lines, None)
    sample = list(itertools.islice(lines, SAMPLE_LINES))
    separator = options.separator
    if sample and (hint := _EXCEL_HINT.fullmatch(sample[0])):
        separator, sample[0] = separator or hint[1], ""
    separator = separator or _separator(path, sample)
    all_rows = _rows(path, itertools.chain(sample, lines), separator, options)
    rows = (row for row in all_rows if any(map(str.strip, row[1])))

    head = list(itertools.islice(rows, SAMPLE_LINES))
    header, named = _take_header(path, head, options)
    if not head:
        return
    width = max(len(header or head[0][1]), _usual_width(cells for _, cells in head)[0])
    if options.columns and max(options.columns) > width:
        raise UserError(f"{path} has {width} columns, and -columns asks for number {max(options.columns)}.")
    source, target = (
        [number - 1 for number in options.columns] if options.columns else _columns(path, named, head, width)
    )
    for line, cells in itertools.chain(head, rows):
        if not options.columns and any(map(str.strip, cells[width:])):
            raise UserError(
                f"{path}, line {line}: {len(cells)} columns, where the table has {width}. If {separator!r} is part "
                "of the text, put that cell in quotes. If the rest are notes, choose two columns with -columns."
            )
        if cells != header:  # tables joined with `cat` repeat it
            cells += [""] * (max(width, 2) - len(cells))
            yield line, cells[source], cells[target]


def _usual_width(rows: Iterable[Sequence[str]]) -> tuple[int, float]:
    """The commonest number of cells above one, and the share of the rows that have it."""
    widths = [len(cells) for cells in rows if any(map(str.strip, cells))]
    commonest = collections.Counter(sorted(width for width in widths if width > 1)).most_common(1)
    return (commonest[0][0], commonest[0][1] / len(widths)) if commonest else (1, 0)


def _separator(path: Path, sample: list[str]) -> str:
    texts = [line for line in sample if line.strip()]
    if 2 * sum("\t" in line for line in texts) >= len(texts):
        return "\t"
    shares = {}
    for separator in "\t,;|":
        try:
            shares[separator] = _usual_width(csv.reader(texts, delimiter=separator, skipinitialspace=True))[1]
        except csv.Error:
            shares[separator] = 0
    best = [separator for separator, share in shares.items() if share == max(shares.values())]
    if shares[best[0]] < 0.4:
        raise UserError(
            f"{path} is not a table with columns separated by tabs, commas or semicolons. If it holds one language, "
            "give the other's file too. Otherwise give -separator."
        )
    if len(best) > 1:
        raise UserError(f"{path}: either {best[0]!r} or {best[1]!r} could separate its columns. Give -separator.")
    return best[0]


def _rows(path: Path, lines: Iterator[str], separator: str, options: InputOptions) -> Iterator[Row]:
    number, quoted = options.skip_lines + 1, options.quoted
    earlier: collections.deque[str] = collections.deque(maxlen=SAMPLE_LINES)
    for line in lines:
        if quoted is not False and '"' in line:
            ahead = [line, *itertools.islice(lines, SAMPLE_LINES)]
            quoted = quoted or separator != "\t" or _has_spreadsheet_quotes([*earlier, *ahead], path, number)
            lines = itertools.chain(ahead, lines)
            break
        earlier.append(line)
        yield number, line.split(separator)
        number += 1
    if not quoted:
        yield from enumerate((line.split(separator) for line in lines), start=number)
        return
    reader = csv.reader(
        (f"{line.rstrip(' ')}\n" for line in lines), delimiter=separator, skipinitialspace=True, strict=True
    )
    start = number
    try:
        for cells in reader:
            yield start, cells
            start = number + reader.line_num
    except csv.Error as error:
        raise UserError(
            f"{path}, line {start}: a cell starts with a quote, and does not end with one ({error}). "
            "If quotes are part of the text, give -quoted false."
        ) from error


def _has_spreadsheet_quotes(lines: list[str], path: Path, line: int) -> bool:
    """Whether a spreadsheet would have written the quotes of a TSV file. Other programs leave quotes as text."""
    cells = list(_TAB_CELL.finditer("\n".join(lines)))
    quoted, plain = ([cell[kind] for cell in cells if cell.lastgroup == kind] for kind in ("quoted", "plain"))
    doubled, bare = (sum('"' in cell for cell in group) for group in (quoted, plain))
    if doubled or bare:
        return doubled > bare
    # Some spreadsheets quote all text, under a header that may be plain.
    kinds = [str(cell.lastgroup) for cell in cells if any(map(str.isalpha, cell[0]))]
    is_mostly_quoted = kinds.count("quoted") >= kinds.count("plain")
    if is_mostly_quoted and kinds == sorted(kinds):
        return True
    # Others quote just the cells with a tab or a line break, and Excel those with a comma or a semicolon too.
    rules = [re.compile(f"[\t\n{marks}]").search for marks in ("", ",", ";", ",;")]
    fitting = [rule for rule in rules if all(map(rule, quoted))]
    if not fitting and not is_mostly_quoted:
        return False
    spans_rows = any("\t" in cell and "\n" in cell for cell in quoted)  # as a quotation of two sentences would
    if not spans_rows and any(not any(map(rule, plain)) for rule in fitting):
        return True
    raise UserError(f"{path}, line {line}: these quotes may be a spreadsheet's. Give -quoted if so, or -quoted false.")


def _filled(cells: Iterable[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _column(rows: list[Row], column: int) -> list[str]:
    return [cells[column] if column < len(cells) else "" for _, cells in rows]


def _is_constant(rows: list[Row], column: int) -> bool:
    return len(rows) > 1 and len(set(_column(rows, column))) == 1


def _take_header(path: Path, head: list[Row], options: InputOptions) -> tuple[list[str], list[int | None]]:
    """Removes the header and any title above it. Gives its cells, and the column that it names for each language."""
    for place, (line, cells) in enumerate(head[:MOST_TITLE_ROWS]):
        by_name = [headings_for(language, cells, options.langs) for language in options.langs]
        by_role = [[column for column, cell in enumerate(cells) if role.fullmatch(cell.strip())] for role in _ROLES]
        found = [named or others for named, others in zip(by_name, by_role, strict=True)]
        is_top = _filled(cells) > 1 and all(_filled(above) < 2 for _, above in head[:place])
        if any(_is_constant(head[place : place + 2], column) for column in by_name[0] + by_name[1]):
            break  # each row says its languages
        # One language's name is enough at the top, but "French, Français" is a translation.
        if (all(found) and _filled(cells) > 1) or (is_top and len(by_name[0] + by_name[1]) == 1):
            for language, columns in zip(options.langs, found, strict=True):
                if len(columns) > 1 and not options.columns:
                    names = " and ".join(repr(cells[column]) for column in columns)
                    raise UserError(f"{path}, line {line}: {names} are both '{language}'. Choose with -columns.")
            logger.info("%s: line %s is the header.", path, line)
            del head[: place + 1]
            return cells, [columns[0] if columns else None for columns in found]
    return [], [None, None]


def _columns(path: Path, named: list[int | None], head: list[Row], width: int) -> list[int]:
    """For a language that no header names, the first free column of text, rather than one of numbers or a label."""

    def lacks_text(column: int) -> bool:
        with_letters = sum(any(map(str.isalpha, cell)) for cell in _column(head, column))
        return 2 * with_letters < len(head) or (width > 2 and _is_constant(head, column))

    free = [column for column in range(max(width, 2)) if column not in named]
    if named.count(None) == 1 and sum(not lacks_text(column) for column in free) != 1:
        raise UserError(f"{path}: its header names only one of the two languages. Give their places with -columns.")
    chosen = iter(sorted(sorted(free, key=lacks_text)[: named.count(None)]))
    return [next(chosen) if column is None else column for column in named]
