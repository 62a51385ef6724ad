"""XML that holds both languages: TMX, and WMT's test sets since 2021."""

import html
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from onmt.corpora.languages import dialects
from onmt.errors import UserError
from onmt.files import open_bytes

_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
_TMX_CODES = {"bpt", "ept", "it", "ph", "ut"}
_MARKUP = re.compile(r"\s*(<|\{?\\)")  # HTML, XML or RTF
_BREAKING_MARKUP = re.compile(r"</?(br|hr|p|div|li|td|th|tr|h\d)\b|\\(n|line|par|tab)\b", re.I)
_GAP = "\0"  # where something stood that is not text; XML cannot hold this character
_GAP_BETWEEN_WORDS = re.compile(r"(?<=[\w.,;:!?])\0+(?=\w)")


def read_bilingual_xml(path: Path, languages: Sequence[str]) -> Iterator[tuple[int, str, str]]:
    """Each unit's number and its two sentences. A language that it lacks is empty."""
    present: set[str] = set()
    for number, texts in enumerate(_units(path), start=1):
        present.update(texts)
        sides = []
        for language in languages:
            tags = dialects(texts, language)
            if len(tags) > 1:
                raise UserError(f"{path}, unit {number} has {' and '.join(tags)}. Name one of them in -langs.")
            sides.append(texts[tags[0]] if tags else "")
        yield number, sides[0], sides[1]
    if not present:
        raise UserError(
            f"{path} has no translation units, as TMX and WMT's XML do. If it holds one language, "
            "give the other's file too."
        )
    for language in languages:
        if not dialects(present, language):
            raise UserError(f"{path} has no text in '{language}'. It has: {', '.join(sorted(present))}.")


def _units(path: Path) -> Iterator[dict[str, str]]:
    """A sentence in each of its languages."""
    parents: list[Element] = []
    with open_bytes(path) as stream:
        try:
            for event, element in ElementTree.iterparse(stream, ["start", "end"]):
                if event == "start":
                    element.tag = element.tag.rpartition("}")[2].lower()
                    parents.append(element)
                    continue
                parents.pop()
                if element.tag in ("tu", "doc"):
                    yield from [_tmx_unit(element)] if element.tag == "tu" else _wmt_units(element)
                    if parents:
                        parents[-1].clear()  # or the tree would grow with the file
        except (ElementTree.ParseError, LookupError, ValueError, RecursionError) as error:
            raise UserError(f"{path} is not valid XML: {error}.") from error


def _language(element: Element) -> str:
    return (element.get(_XML_LANG) or element.get("lang", "")).strip().lower()


def _wmt_units(document: Element) -> Iterator[dict[str, str]]:
    """Of several translators, the first who did that segment. Systems' outputs are left out."""
    by_id: dict[object, dict[str, str]] = {}
    for version in (*document.findall("src"), *document.findall("ref")):
        for number, segment in enumerate(version.iter("seg"), start=1):
            texts = by_id.setdefault(segment.get("id", str(number)), {})
            texts[_language(version)] = texts.get(_language(version)) or "".join(segment.itertext()).strip()
    return iter(by_id.values())


def _tmx_unit(unit: Element) -> dict[str, str]:
    return {
        _language(variant): _close_gaps(_tmx_text(segment))
        for variant in unit.findall("tuv")
        for segment in variant.findall("seg")
    }


def _close_gaps(text: str) -> str:
    return _GAP_BETWEEN_WORDS.sub(" ", text).replace(_GAP, "") if _GAP in text else text


def _tmx_text(element: Element) -> str:
    """Placeholders stay, formatting goes, and whatever separated two words becomes a space."""
    text = element.text or ""
    if element.tag not in _TMX_CODES:
        return text + "".join(_tmx_text(child) + (child.tail or "") for child in element)
    if element.get("type") in ("lb", "pb", "cb") or _BREAKING_MARKUP.search(text):
        return " "
    if element.tag != "ph":
        return ""
    if not text or _MARKUP.match(text):
        return _GAP
    return html.unescape(text) if re.fullmatch(r"&#?\w+;", text) else text
