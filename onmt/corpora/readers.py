"""The formats in which parallel text is published."""

import html
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

from onmt.config.corpora import InputOptions
from onmt.corpora.bilingual_xml import read_bilingual_xml
from onmt.corpora.tables import read_table
from onmt.errors import ConfigError, UserError
from onmt.files import align, open_bytes, plain_name, read_lines

_SEGMENT = re.compile(r"<!--.*?-->|<seg\b[^>]*/>|<seg\b[^>]*>(?P<text>.*?)(?P<end></seg\s*>|<seg\b|\Z)", re.I | re.S)
# WMT's files have bare ampersands, and html.unescape alone would also rewrite "&copy" in an address.
_ESCAPED = re.compile(r"<!\[CDATA\[(?P<verbatim>.*?)\]\]>|&#?\w+;", re.S)
_TALK_DETAILS = re.compile(r"\s*</?(url|talkid|keywords|speaker|reviewer|translator|doc)\b")
_TALK_TEXT_TAGS = re.compile(r"</?(title|description)>")
# Anything that some tool takes for the end of a line or of a cell.
_BREAKS_AND_SPACES = re.compile(r"[ \t\n\r\v\f\x1c-\x1e\x85\u2028\u2029]+")


def suffix(path: Path) -> str:
    return Path(plain_name(path)).suffix.lower()


def read_segments(path: Path) -> Iterator[str]:
    """The <seg> elements of WMT's SGML or IWSLT's XML. Neither is sure to be well-formed XML."""
    text = "\n".join(read_lines(path))
    if re.search(r"<src\s", text) and re.search(r"<ref\s", text):
        raise UserError(f"{path} holds both languages, so give it alone.")
    segments = [match for match in _SEGMENT.finditer(text) if not match[0].startswith("<!--")]
    if not segments:
        raise UserError(f"{path} has no <seg> elements.")
    for match in segments:
        if match["text"] is not None and not match["end"].startswith("</"):
            line = text.count("\n", 0, match.start()) + 1
            raise UserError(f"{path}, line {line}: this <seg> is not closed.")
        yield _ESCAPED.sub(_unescape, match["text"] or "").strip()


def _unescape(match: re.Match[str]) -> str:
    return html.unescape(match[0]) if match["verbatim"] is None else match["verbatim"]


def read_talks(path: Path) -> Iterator[str]:
    """IWSLT's train.tags. Titles and descriptions are translations too, and the usual split keeps them."""
    return (_TALK_TEXT_TAGS.sub("", line) for line in read_lines(path) if not _TALK_DETAILS.match(line))


def read_sentences(path: Path, latin1: bool = False) -> Iterator[str]:
    """One language's file, in the format that its name says."""
    if latin1:
        with open_bytes(path) as stream:
            yield from (line.decode("latin-1").rstrip("\r\n") for line in stream)
    elif suffix(path) in (".sgm", ".sgml", ".xml"):
        yield from read_segments(path)
    else:
        yield from read_talks(path) if path.name.startswith("train.tags.") else read_lines(path)


def read_side_by_side(paths: Sequence[Path], latin1: bool = False) -> Iterator[tuple[str, ...]]:
    return align([read_sentences(path, latin1) for path in paths], paths, allow_blank_tail=True)


def read_pairs(options: InputOptions) -> Iterator[tuple[int, str, str]]:
    """The user's pairs in any format: the number of each one's line or unit, and its sentences on one line each."""
    paths = [Path(name) for name in options.input]
    endings = [suffix(path) for path in paths]
    for path, ending in zip(paths, endings, strict=True):
        if ending in (".xlsx", ".xls", ".ods", ".numbers", ".json", ".jsonl", ".xlf", ".xliff", ".po"):
            raise ConfigError(f"input: {ending} files cannot be read. Save {path} as CSV in UTF-8, TSV or TMX.")
    if endings[0] in (".tmx", ".xml") and paths[0] == paths[-1]:
        pairs = read_bilingual_xml(paths[0], options.langs)
    elif len(paths) == 2:
        if {".tmx", ".tsv", ".csv"}.intersection(endings):
            raise ConfigError("input: a TMX, TSV or CSV file is taken to hold both languages, so give one at a time.")
        pairs = ((number, row[0], row[1]) for number, row in enumerate(read_side_by_side(paths), start=1))
    elif endings[0] in (".sgm", ".sgml"):
        raise ConfigError(f"input: {paths[0]} holds one language, so give the other's file too.")
    else:
        pairs = read_table(paths[0], options)
    return ((number, _tidy(source), _tidy(target)) for number, source, target in pairs)


def _tidy(sentence: str) -> str:
    if "  " in sentence or not sentence.isprintable():  # far quicker than the pattern
        sentence = _BREAKS_AND_SPACES.sub(" ", sentence)
    return unicodedata.normalize("NFC", sentence).strip()
