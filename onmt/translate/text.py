"""Between the user's lines and the sentences of tokens that an engine translates."""

import dataclasses
import functools
import itertools
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from onmt.config.data import MAX_SENTENCE_TOKENS
from onmt.config.transforms import TransformOptions
from onmt.data.pretrained.conventions import CONVENTIONS_ASSET
from onmt.data.subwords import WORDPIECE_ASSET
from onmt.data.transform import Assets, split_tokens
from onmt.data.transforms import Pipeline
from onmt.data.vocab import Vocabs
from onmt.errors import UserError
from onmt.language_codes import shortest_code
from onmt.translate.capitals import capitals, in_usual_case
from onmt.translate.sentences import split_sentences
from onmt.translate.shield import Alphabet, Hidden, hidden_spans, restore, spans_to_hide, with_slots, with_slots_of
from onmt.translate.tags import languages_of, tag_for, unknown_tag, with_vocabulary_tags

_TAKE_RAW_TEXT = {"moses", "sentencepiece", "onmt_tokenize", "protect"}
_SET_APART = re.compile(r"[.,]|&#?\w+;")  # by Moses, and never by a writer


@dataclasses.dataclass(frozen=True)
class Sentence:
    """What the model translates at once."""

    text: str  # as the user wrote it
    tokens: Sequence[str] = ()
    prefix: Sequence[str] = ()  # of the translation
    language: str = ""  # of the translation, where a tag chose it
    stays_split: bool = False  # it came in pieces, so its translation goes back in pieces
    hidden: Sequence[Hidden] = ()  # the spans behind its slots
    in_capitals: bool = False  # as its translation will be
    is_copied: bool = False  # it has no words outside its spans, so the model could only spoil it

    @property
    def length(self) -> int:
        return max(len(self.tokens), len(self.prefix))


@dataclasses.dataclass(frozen=True)
class Source:
    """A line as the model reads it."""

    sentences: list[Sentence]  # at least one
    longest: int = MAX_SENTENCE_TOKENS  # that the model takes

    @property
    def tokens(self) -> list[str]:
        return [token for sentence in self.sentences for token in sentence.tokens]

    @property
    def prefix(self) -> Sequence[str]:
        return self.sentences[0].prefix

    @property
    def is_too_long(self) -> bool:
        return any(sentence.length > self.longest for sentence in self.sentences)


class _Draft(NamedTuple):
    """A sentence without its tokens, and the texts that will give them."""

    sentence: Sentence
    source: str
    target: str
    tag: str


class TextPath:
    """Reads lines for one model, and writes its tokens as text."""

    def __init__(self, options: TransformOptions, assets: Assets, vocabs: Vocabs, own_transforms: bool) -> None:
        """`own_transforms` says that the user did not ask for them, so text in pieces may pass them by."""
        self.options = with_vocabulary_tags(options, vocabs.src)
        self.assets, self.vocabs, self.own_transforms = assets, vocabs, own_transforms
        self.source_pipeline = Pipeline(self.options, "src", assets)
        self.target_pipeline = Pipeline(self.options, "tgt", assets)
        self._by_language = {"": self.target_pipeline}
        self._default_tag = self.options.src_tag
        self._default_is_prefix = self._default_tag == self.options.prefix_in_use
        self._protects = "protect" in self.options.transforms

    @functools.cached_property
    def _takes_nfc(self) -> bool:
        """An older model gains from it too, unless it learnt tokens in another form."""
        tokens = itertools.chain(self.vocabs.src.tokens, self.vocabs.tgt.tokens)
        return not self.options.legacy_text or unicodedata.is_normalized("NFC", " ".join(tokens))

    @functools.cached_property
    def _alphabet(self) -> Alphabet | None:
        """A BERT has its own way with characters."""
        return None if WORDPIECE_ASSET in self.assets else Alphabet(self.vocabs.src, "moses" in self.options.transforms)

    @functools.cached_property
    def _source_language(self) -> str:
        return shortest_code(self.options.base_language("src"))

    def _clean(self, line: str) -> str:
        line = self.source_pipeline.clean(line)
        return unicodedata.normalize("NFC", line) if self._takes_nfc else line

    def _target_pipeline(self, language: str) -> Pipeline:
        if language not in self._by_language:
            options = self.options.model_copy(update={"tgt_lang": language})
            self._by_language[language] = Pipeline(
                options, "tgt", self.assets, users_transforms=self.target_pipeline.users_transforms
            )
        return self._by_language[language]

    def read(
        self,
        lines: Sequence[str],
        targets: Sequence[str],
        languages: Sequence[str | None],
        whole: bool,
        splits: bool | None,
        first_line: int,
    ) -> list[Source]:
        """`targets` are the starts of the translations, or with `whole`, all of them."""
        if splits is None:
            splits = CONVENTIONS_ASSET in self.assets or not _TAKE_RAW_TEXT.isdisjoint(self.options.transforms)
        by_line = []
        for number, (line, target, language) in enumerate(zip(lines, targets, languages, strict=True), first_line + 1):
            try:
                by_line.append(self._drafts(line, self._clean(target), language, splits, whole))
            except UserError as error:
                raise UserError(f"Line {number}: {error}") from None
        sentences = iter(self._tokenize(list(itertools.chain(*by_line)), whole))
        return [Source([next(sentences) for _ in drafts], self.vocabs.src.longest) for drafts in by_line]

    def _drafts(self, line: str, target: str, language: str | None, splits: bool, whole: bool) -> list[_Draft]:
        line = "\n".join(map(self._clean, line.strip("\n").split("\n")))  # a break ends a sentence
        written, text = self.source_pipeline.take_tag(line) if self.options.src_tags else ("", line)
        if written and written not in self.options.src_tags:
            raise UserError(unknown_tag(self.options, written))
        tag = written or (tag_for(self.options, language) if language else "")
        in_pieces = self.source_pipeline.is_split(text) or self._is_unmarked_bpe(line)
        stays_split = in_pieces and self.own_transforms
        if not (stays_split and self._default_is_prefix):  # a script that sends pieces sends its prefix too
            tag = tag or self._default_tag
        if text and not (tag or self._default_tag) and self.options.languages:
            known = ", ".join(languages_of(self.options))
            raise UserError(f"the model has several languages: {known}. Choose one with tgt_lang.")
        texts, language = [text.replace("\n", " ")], self.options.src_tags.get(tag, "")
        if splits and not (whole or in_pieces or target):
            texts = split_sentences(text, self._source_language)
        drafts = [_Draft(Sentence(each, (), (), language, stays_split), each, target, tag) for each in texts]
        return [self._protected(each, whole) for each in drafts] if self._protects and not in_pieces else drafts

    def _is_unmarked_bpe(self, line: str) -> bool:
        """BPE leaves a line of common words without a mark. What the other transforms left in it still tells."""
        names, tokens = self.options.transforms, split_tokens(line)
        if "bpe" not in names or not self.own_transforms or not all(map(self.vocabs.src.ids.__contains__, tokens)):
            return False
        prefix, suffix = (split_tokens(self.options.of("src", name)) * (name in names) for name in ("prefix", "suffix"))
        has_affix = (prefix and tokens[: len(prefix)] == prefix) or (suffix and tokens[-len(suffix) :] == suffix)
        return bool(has_affix or ("moses" in names and any(map(_SET_APART.fullmatch, tokens))))

    def _protected(self, draft: _Draft, whole: bool) -> _Draft:
        sentence, text, target, tag = draft
        plain, in_capitals = text, False
        if not target:
            plain, in_capitals = in_usual_case(text, self.vocabs.src, self._tokens_of)
        spans = spans_to_hide(plain, self._alphabet)
        source, hidden = with_slots(plain, spans), hidden_spans(text, spans)
        if is_copied := bool(text) and not (whole or target or any(map(str.isalpha, source))):
            source = ""
        source = self._alphabet.with_stand_ins(source) if self._alphabet else source
        sentence = dataclasses.replace(sentence, hidden=hidden, in_capitals=in_capitals, is_copied=is_copied)
        return _Draft(sentence, source, with_slots_of(target, hidden), tag)

    def _tokens_of(self, text: str) -> list[str]:
        return split_tokens(self.source_pipeline.tokenize([text])[0])

    def _tokenize(self, drafts: Sequence[_Draft], whole: bool) -> list[Sentence]:
        raw = [draft for draft in drafts if not draft.sentence.stays_split]
        sources = iter(self.source_pipeline.tokenize([each.source for each in raw], [each.tag for each in raw]))
        targets, usual = {}, {}
        for language in {each.sentence.language for each in raw}:
            pipeline = self._target_pipeline(language)
            texts = [each.target for each in raw if each.sentence.language == language]
            targets[language] = iter(pipeline.tokenize(texts, without=() if whole else ["suffix"]))
            usual[language] = pipeline.prefix_tokens()
        sentences = []
        for sentence, source, target, tag in drafts:
            if sentence.stays_split:
                tokens, prefix = split_tokens(f"{tag} {source}"), split_tokens(target)
            else:
                tokens = split_tokens(next(sources))
                prefix = split_tokens(next(targets[sentence.language])) or usual[sentence.language]
                if not self.options.legacy_text:
                    tokens, prefix = self.vocabs.src.spell(tokens), self.vocabs.tgt.spell(prefix)
            sentences.append(dataclasses.replace(sentence, tokens=tokens, prefix=prefix))
        return sentences

    def write(self, sentences: Sequence[Sentence], translations: Sequence[Sequence[str]]) -> list[str]:
        """The text of each sentence's translation."""
        texts = [" ".join(tokens) for tokens in translations]
        for language in {sentence.language for sentence in sentences if not sentence.stays_split}:
            places = [i for i, each in enumerate(sentences) if each.language == language and not each.stays_split]
            undone = self._target_pipeline(language).undo_all([translations[place] for place in places])
            for place, text in zip(places, undone, strict=True):
                texts[place] = self._unprotected(sentences[place], text) if self._protects else text
        return texts

    def _unprotected(self, sentence: Sentence, text: str) -> str:
        language = sentence.language or self.options.tgt_lang
        return restore(capitals(text, language) if sentence.in_capitals else text, sentence.hidden)
