"""The papers' corpora: which published files make up each set, and what is done to them."""

import math
from dataclasses import dataclass, replace

from onmt.corpora.origins import Address, ByHand, Origin, SacreBleu


@dataclass(frozen=True)
class Part:
    """A file for each language. In a name, `{role}` is WMT's `src` or `ref`."""

    origin: Origin
    name: str
    plain_name: str | None = None  # the same text without markup, as WMT's later dev sets have it
    latin1: bool = False

    def file_names(self, languages: tuple[str, str]) -> list[tuple[str, ...]]:
        """For each language, the names that its file may have, best first."""
        names = [name for name in (self.name, self.plain_name) if name]
        return [
            tuple(name.format(lang=lang, role=role) for name in names)
            for lang, role in zip(languages, ("src", "ref"), strict=True)
        ]


@dataclass(frozen=True)
class Steps:
    """What is done besides Moses tokenisation and lower-casing. A length limit also drops empty pairs."""

    normalize: bool = False
    straight_apostrophes: bool = False
    max_tokens: int | None = None
    max_ratio: float = math.inf


@dataclass(frozen=True)
class HeldOut:
    """The pairs of the training text that become `valid`: each Nth, or one drawn from each N."""

    one_in: int
    at_random: bool = False


@dataclass(frozen=True)
class Split:
    """One set of a corpus: its files, and what is done to them."""

    parts: list[Part]
    steps: Steps = Steps()
    held_out: HeldOut | None = None


@dataclass(frozen=True)
class Recipe:
    """How a paper made its sets."""

    languages: tuple[str, str]
    splits: dict[str, Split]


STATMT, WMT17 = "https://www.statmt.org", "https://data.statmt.org/wmt17/translation-task"

JUNG = Steps(max_tokens=40, max_ratio=9)  # the ratio is the default of Moses' cleaning script
LI = Steps(normalize=True)

NEWSTEST2013 = Part(SacreBleu("wmt13"), "newstest2013-src.{lang}.sgm", "newstest2013.{lang}")


def _newstest(test_set: str, name: str) -> Part:
    return Part(SacreBleu(test_set), name + "-{role}.{lang}.sgm", name + ".{lang}")


def _europarl_and_common_crawl(other: str) -> list[Part]:
    return [
        Part(Address(f"{STATMT}/wmt13/training-parallel-europarl-v7.tgz"), f"europarl-v7.{other}-en.{{lang}}"),
        Part(Address(f"{STATMT}/wmt13/training-parallel-commoncrawl.tgz"), f"commoncrawl.{other}-en.{{lang}}"),
    ]


def _jung_wmt14(other: str) -> Recipe:
    commentary = Part(Address(f"{STATMT}/wmt13/training-parallel-nc-v8.tgz"), f"news-commentary-v8.{other}-en.{{lang}}")
    # The sizes in the paper's Table 3 show that its test sets are limited in length too.
    return Recipe(
        (other, "en"),
        {
            "train": Split(_europarl_and_common_crawl(other), JUNG, HeldOut(10, at_random=True)),
            "newstest2013": Split([NEWSTEST2013], JUNG),
            "news-commentary-v8": Split([commentary], JUNG),
        },
    )


def _talks(origin: Origin, edition: str, names: str) -> list[Part]:
    return [Part(origin, f"{edition}.{name}.de-en.{{lang}}.xml") for name in names.split()]


IWSLT14 = Address("https://dl.fbaipublicfiles.com/fairseq/data/iwslt14/de-en.tgz")
IWSLT14_TRAIN = [Part(IWSLT14, "train.tags.de-en.{lang}")]
IWSLT14_TEST = _talks(IWSLT14, "IWSLT14", "TED.dev2010 TEDX.dev2012 TED.tst2010 TED.tst2011 TED.tst2012")
IWSLT16 = ByHand("2016-01.tgz", "https://wit3.fbk.eu/2016-01")
IWSLT16_TRAIN = [Part(IWSLT16, "train.tags.de-en.{lang}")]
IWSLT16_TEST = _talks(IWSLT16, "IWSLT16", "TED.tst2010 TED.tst2011 TED.tst2012 TED.tst2013 TED.tst2014")

EUROPARL = Part(Address(f"{STATMT}/europarl/v7/fr-en.tgz"), "europarl-v7.fr-en.{lang}")
COMMON_TEST = Part(Address(f"{STATMT}/europarl/v1/common-test2.tgz"), "ep-test.{lang}", latin1=True)
NC_TEST2007 = Part(
    Address("http://matrix.statmt.org/test_sets/nc-test2007.tgz"), "nc-test2007-{role}.{lang}.sgm", "nc-test2007.{lang}"
)
WMT17_TRAIN = [
    *_europarl_and_common_crawl("de"),
    Part(Address(f"{WMT17}/training-parallel-nc-v12.tgz"), "news-commentary-v12.de-en.{lang}"),
    Part(Address(f"{WMT17}/rapid2016.tgz"), "rapid2016.de-en.{lang}"),
]
WMT17_VALID = [
    NEWSTEST2013,
    _newstest("wmt14/full", "newstest2014-deen"),
    _newstest("wmt15", "newstest2015-ende"),
    _newstest("wmt16", "newstest2016-ende"),
]

RECIPES = {
    **{f"wmt14_{other}_en": _jung_wmt14(other) for other in ("fr", "es", "de")},
    "europarl_fr_en": Recipe(
        ("fr", "en"),
        {
            "train": Split([EUROPARL], JUNG),
            "valid": Split([COMMON_TEST]),
            "newstest2014": Split([_newstest("wmt14/full", "newstest2014-fren")]),
            "nc-test2007": Split([NC_TEST2007]),
        },
    ),
    "iwslt14_de_en": Recipe(
        ("de", "en"),
        {
            "train": Split(IWSLT14_TRAIN, Steps(max_tokens=175, max_ratio=1.5), HeldOut(23)),
            "test": Split(IWSLT14_TEST, Steps(straight_apostrophes=True)),
        },
    ),
    # Li gives only the sizes of the validation sets; these shares match them.
    "iwslt14_de_en_li": Recipe(
        ("de", "en"),
        {"train": Split(IWSLT14_TRAIN, replace(LI, max_tokens=100), HeldOut(23)), "test": Split(IWSLT14_TEST, LI)},
    ),
    "iwslt16_de_en": Recipe(
        ("de", "en"),
        {"train": Split(IWSLT16_TRAIN, replace(LI, max_tokens=100), HeldOut(16)), "test": Split(IWSLT16_TEST, LI)},
    ),
    "wmt17_en_de": Recipe(
        ("en", "de"),
        {
            "train": Split(WMT17_TRAIN, replace(LI, max_tokens=80)),
            "valid": Split(WMT17_VALID, LI),
            "newstest2017": Split([_newstest("wmt17", "newstest2017-ende")], LI),
        },
    ),
}
