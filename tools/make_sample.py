#!/usr/bin/env python3
"""Writes the synthetic French-English sample, from a small grammar and sample_lexicon.yaml."""

import argparse
import random
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from onmt.files import write_lines

SEED = 1
SIZES = {"train": 7000, "valid": 300, "test": 300}
LENGTHS = range(4, 17)
LEXICON = yaml.safe_load(Path(__file__).with_name("sample_lexicon.yaml").read_text(encoding="utf-8"))
README = """# A synthetic French-English sample

This text is synthetic: `tools/make_sample.py` generates it from a small grammar, with a fixed seed.
It has {train:,} training pairs, {valid} for validation and {test} for testing. No sentence occurs twice.
It is raw, cased text with agreement, elision, contractions, negation, object pronouns, tenses and questions.

A small model learns it in minutes, so it shows that an installation works. Its scores say nothing about real
text: for that, see [the corpora](../../docs/corpora.md).
"""

Pair = tuple[str, str]

VOWEL = "[aeiouéèêœh]"
# Forms are listed by person: je, tu, il, nous, vous, ils.
AVOIR, ETRE = "ai as a avons avez ont", "suis es est sommes êtes sont"
ALLER, VOULOIR = "vais vas va allons allez vont", "veux veux veut voulons voulez veulent"
PRESENT_ENDINGS, FUTURE_ENDINGS = "e es e ons ez ent", "ai as a ons ez ont"
BE = "am are is are are are"
DETERMINERS = {  # masculine, feminine, plural; English singular, plural
    "definite": "le la les the the",
    "indefinite": "un une des a some",
    "demonstrative": "ce cette ces this these",
    "my": "mon ma mes my my",
    "your": "votre votre vos your your",
    "our": "notre notre nos our our",
    "their": "leur leur leurs their their",
}
KNOWN = ["definite"] * 6 + ["demonstrative"] * 2 + ["my", "your", "our", "their"]
ADJECTIVES = {
    entry.split()[0].split("/")[0]: (position, *entry.split())
    for position, entries in LEXICON["adjectives"].items()
    for entry in entries
}


@dataclass(frozen=True)
class Phrase:
    fr: str
    en: str
    person: int = 2
    feminine: bool = False

    @property
    def plural(self) -> bool:
        return self.person > 2

    def form(self, paradigm: str) -> str:
        return paradigm.split()[self.person]

    def agree(self, participle: str) -> str:
        return participle + "e" * self.feminine + "s" * self.plural


NOTHING = Phrase("", "")
SUBJECTS = [
    *map(
        Phrase,
        ["je", "tu", "il", "nous", "vous", "ils"],
        ["I", "you", "he", "we", "you", "they"],
        range(6),
        strict=True,
    ),
    Phrase("elle", "she", 2, True),
    Phrase("elles", "they", 5, True),
]
# "le" and "la" are left out for people, as "l'" would not say which is meant.
PEOPLE = [*map(Phrase, ["me", "te", "nous", "vous"], ["me", "you", "us", "you"], [0, 1, 3, 4], strict=True)]
THINGS = [Phrase("le", "it"), Phrase("la", "it", 2, True)]
THEM = [Phrase("les", "them", 5), Phrase("les", "them", 5, True)]


def adjective(name: str, noun: Phrase, before_noun: bool = False) -> Pair:
    _, french, english = ADJECTIVES[name]
    forms = french.split("/")
    word = forms[0]
    if noun.feminine:
        word = forms[1] if len(forms) > 1 else word.removesuffix("e") + "e"
    elif before_noun and not noun.plural and len(forms) > 2 and re.match(VOWEL, noun.fr):
        word = forms[2]
    if noun.plural and word[-1] not in "sx":
        word += "x" if word.endswith("eau") else "s"
    return word, english


def inflect(forms: str, plural: bool) -> str:
    singular, _, irregular = forms.partition("/")
    return (irregular or singular + "s") if plural else singular


def determined(noun: Phrase, determiner: str, uncountable: bool, negated: bool, adjective_first: bool) -> Phrase:
    masculine, feminine, plural, one, several = DETERMINERS[determiner].split()
    fr = plural if noun.plural else feminine if noun.feminine else masculine
    en = several if noun.plural else one
    if re.match(VOWEL, noun.fr):
        fr = {"ce": "cet", "ma": "mon"}.get(fr, fr)
    if determiner == "indefinite":
        if uncountable:
            fr, en = "de la" if noun.feminine else "de le", "some"
        if negated or (noun.plural and adjective_first):
            fr = "de"
        if negated and en == "some":
            en = "any"
        if en == "a" and noun.en[0] in "aeiouEI":
            en = "an"
    return Phrase(f"{fr} {noun.fr}", f"{en} {noun.en}", noun.person, noun.feminine)


def french_verb(infinitive: str, tense: str, subject: Phrase, pronoun: Phrase, direct: bool) -> Pair:
    """The two parts of the verb group that "ne" and "pas" come before."""
    verb = LEXICON["verbs"][infinitive]
    stem = infinitive.removesuffix("er")
    if tense == "present":
        word = subject.form(verb["present"]) if "present" in verb else stem + subject.form(PRESENT_ENDINGS)
        return f"{pronoun.fr} {word}", ""
    if tense == "future":
        future_stem = verb.get("future", infinitive.removesuffix("e"))
        return f"{pronoun.fr} {future_stem}{subject.form(FUTURE_ENDINGS)}", ""
    if tense == "past":
        participle = verb.get("participle", stem + "é")
        if verb.get("etre"):
            return subject.form(ETRE), subject.agree(participle)
        return f"{pronoun.fr} {subject.form(AVOIR)}", pronoun.agree(participle) if direct else participle
    return subject.form(ALLER if tense == "going" else VOULOIR), f"{pronoun.fr} {infinitive}"


def english_verb(infinitive: str, tense: str, subject: Phrase) -> tuple[str, str, str]:
    """The auxiliary, what follows it, and the group as a plain statement has it."""
    base, third, past = LEXICON["verbs"][infinitive]["en"].split()
    singular = subject.person == 2
    do, be = "does" if singular else "do", subject.form(BE)
    return {
        "present": (do, base, third if singular else base),
        "past": ("did", base, past),
        "future": ("will", base, f"will {base}"),
        "going": (be, f"going to {base}", f"{be} going to {base}"),
        "want": (do, f"want to {base}", f"{'wants' if singular else 'want'} to {base}"),
    }[tense]


def spell_french(text: str) -> str:
    text = re.sub(rf"\b(?:(l)[ea]|(d|n|j|m|t|qu)e) (?={VOWEL})", r"\1\2'", " ".join(text.split()))
    for apart, together in {"à le": "au", "à les": "aux", "de le": "du", "de les": "des"}.items():
        text = re.sub(rf"\b{apart}\b", together, text)
    return text


class Grammar:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed).random

    def pick(self, items: list[Any]) -> Any:
        # Of Python's generator, only random() is promised to stay the same from version to version.
        return items[int(self.random() * len(items))]

    def noun_phrase(
        self, kind: str, determiners: list[str], negated: bool = False, plain: bool = False, single: bool = False
    ) -> Phrase:
        group = LEXICON["nouns"][kind]
        french, gender, english = self.pick(group["words"]).split()
        uncountable = group.get("uncountable", False)
        plural = not (uncountable or single) and self.random() < 0.3
        noun = Phrase(inflect(french, plural), inflect(english, plural), 5 if plural else 2, gender == "f")
        first = False
        if not plain and self.random() < 0.4:
            name = self.pick(group["adjectives"])
            first = ADJECTIVES[name][0] == "before"
            fr, en = adjective(name, noun, first)
            fr = f"{fr} {noun.fr}" if first else f"{noun.fr} {fr}"
            noun = Phrase(fr, f"{en} {noun.en}", noun.person, noun.feminine)
        # With a possessive, "femme" would be "wife".
        determiner = self.pick(["definite", "demonstrative"] if french in ("homme", "femme") else determiners)
        if determiner == "definite" and kind in ("vehicle", "device", "building") and self.random() < 0.3:
            owner = self.noun_phrase("person", KNOWN, plain=True, single=True)
            owned = determined(noun, determiner, uncountable, negated, first)
            return Phrase(f"{owned.fr} de {owner.fr}", f"{owner.en}'s {noun.en}", noun.person, noun.feminine)
        return determined(noun, determiner, uncountable, negated, first)

    def pronoun(self, candidates: list[Phrase], subject: Phrase) -> Phrase:
        """An object pronoun that does not refer to the subject."""
        speaker_or_hearer = subject.person % 3 < 2
        return self.pick([p for p in candidates if not speaker_or_hearer or p.person % 3 != subject.person % 3])

    def complements(self, verb: dict[str, Any], subject: Phrase, negated: bool) -> tuple[Pair, Phrase, bool]:
        """What follows the verb, the French pronoun before it, and whether that is the direct object."""
        if "place" in verb:
            prepositions, kind = verb["place"].rsplit(maxsplit=1)
            fr, en = prepositions.split("/")
            place = self.noun_phrase(kind, ["definite"], single=True)
            return (f"{fr} {place.fr}", f"{en} {place.en}"), NOTHING, False
        kind = self.pick(verb["objects"])
        if self.random() < (0.4 if kind == "person" else 0.15):
            pronoun = self.pronoun(PEOPLE + THEM if kind == "person" else THINGS * 2 + THEM, subject)
            return ("", pronoun.en), pronoun, True
        thing = self.noun_phrase(kind, KNOWN + ["indefinite"] * (0 if kind == "person" else 10), negated)
        if not verb.get("recipient") or self.random() < 0.2:
            return (thing.fr, thing.en), NOTHING, False
        if self.random() < 0.3:
            pronoun = self.pronoun([*PEOPLE, Phrase("leur", "them", 5)], subject)
            return (thing.fr, f"{thing.en} to {pronoun.en}"), pronoun, False
        recipient = self.noun_phrase("person", KNOWN, plain=True)
        return (f"{thing.fr} à {recipient.fr}", f"{thing.en} to {recipient.en}"), NOTHING, False

    def action(self, negated: bool, question: bool) -> Pair:
        subject = self.pick(SUBJECTS) if self.random() < 0.55 else self.noun_phrase("person", KNOWN)
        infinitive = self.pick(list(LEXICON["verbs"]))
        verb = LEXICON["verbs"][infinitive]
        tense = self.pick(["present", "present", "past", "past", "future", "going", "want"])
        (after_fr, after_en), pronoun, direct = self.complements(verb, subject, negated)
        if not verb.get("lasting") and self.random() < 0.35:
            fr, en = self.pick(LEXICON["times"].get(tense, LEXICON["times"]["future"])).split("/")
            after_fr, after_en = f"{after_fr} {fr}", f"{after_en} {en}"
        finite, rest = french_verb(infinitive, tense, subject, pronoun, direct)
        auxiliary, main, statement = english_verb(infinitive, tense, subject)
        french = f"{subject.fr} {f'ne {finite} pas' if negated else finite} {rest} {after_fr}"
        if question:
            return french, f"{auxiliary} {subject.en} {main} {after_en}"
        return french, f"{subject.en} {f'{auxiliary} not {main}' if negated else statement} {after_en}"

    def description(self, negated: bool, question: bool) -> Pair:
        kind = self.pick(list(LEXICON["nouns"]))
        subject = self.noun_phrase(kind, KNOWN, plain=True)
        fr, en = adjective(self.pick(LEXICON["nouns"][kind]["adjectives"]), subject)
        present, past = [("est", "is"), ("sont", "are")], [("était", "was"), ("étaient", "were")]
        etre, be = self.pick([present, past])[subject.plural]
        if negated:
            return f"{subject.fr} ne {etre} pas {fr}", f"{subject.en} {be} not {en}"
        return (f"{subject.fr} {etre} {fr}", f"{be} {subject.en} {en}" if question else f"{subject.en} {be} {en}")

    def sentence(self) -> Pair:
        question = self.random() < 0.2
        negated = not question and self.random() < 0.3
        fr, en = (self.description if self.random() < 0.15 else self.action)(negated, question)
        opening = "/"
        if question:
            opening = self.pick(["est-ce que/", "est-ce que/", "pourquoi est-ce que/why"])
        elif self.random() < 0.12:
            opening = self.pick(LEXICON["openings"])
        opening_fr, opening_en = opening.split("/")
        fr = spell_french(f"{opening_fr} {fr}") + (" ?" if question else ".")
        en = f"{opening_en} {en}".strip() + ("?" if question else ".")
        return fr[0].upper() + fr[1:], en[0].upper() + en[1:]


def write_sample(folder: Path) -> None:
    grammar = Grammar(SEED)
    # Both sides are kept unique, so that no reference of the test set is a target in training.
    french_by_english: dict[str, str] = {}
    while len(french_by_english) < sum(SIZES.values()):
        fr, en = grammar.sentence()
        if len(fr.split()) in LENGTHS and len(en.split()) in LENGTHS:
            french_by_english.setdefault(en, fr)
    # Short sentences run out first, so the order of generation would leave few to the last splits.
    english = sorted(french_by_english, key=lambda _: grammar.random())
    for split, size in SIZES.items():
        chosen, english = english[:size], english[size:]
        write_lines(folder / f"{split}.fr", (french_by_english[en] for en in chosen))
        write_lines(folder / f"{split}.en", chosen)
    write_lines(folder / "README.md", README.format(**SIZES).splitlines())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-output", "--output", type=Path, default=Path(__file__).parents[1] / "data" / "sample")
    write_sample(parser.parse_args().output)
