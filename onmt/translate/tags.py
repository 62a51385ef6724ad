"""Choosing the tag that tells a model which language, or which kind of text, to write."""

from collections.abc import Collection

from onmt.config.data import language_code, language_tag
from onmt.config.transforms import LANGUAGE_TAG, TransformOptions
from onmt.data.vocab import Vocab
from onmt.errors import ConfigError, UserError, quoted
from onmt.language_codes import closest_code


def with_vocabulary_tags(options: TransformOptions, vocab: Vocab) -> TransformOptions:
    """A corpus may have had its tags in its text, and then only the vocabulary knows them."""
    if options.legacy_text and "prefix" not in options.transforms:
        return options
    found = dict.fromkeys(filter(LANGUAGE_TAG.fullmatch, vocab.tokens), "")
    return options.model_copy(update={"src_tags": found | options.src_tags})


def languages_of(options: TransformOptions) -> dict[str, str]:
    """The tag for each name that `tgt_lang` may take."""
    in_tags = {language_code(tag[2:-2]): tag for tag in options.src_tags if LANGUAGE_TAG.fullmatch(tag)}
    return {name: tag for name, tag in in_tags.items() if not options.src_tags[tag]} | options.languages


def tag_for(options: TransformOptions, language: str) -> str:
    """Nothing, if the model has only that language."""
    code, tags = language_code(language), languages_of(options)
    base = code.split("-")[0]
    if tag := tags.get(code) or tags.get(base) or (language_tag(code) in options.src_tags and language_tag(code)):
        return tag
    if closest := closest_code(language, tags):
        return tags[closest]
    if tags:
        raise UserError(f"tgt_lang: the model does not know {quoted(language)}. Its languages are: {', '.join(tags)}.")
    # The source's language passes too, since `dual_training` goes both ways without a tag.
    own = options.base_language("tgt")
    if own and base not in (own, options.base_language("src")):
        raise UserError(f"tgt_lang: the model translates only into {options.tgt_lang}, not {quoted(language)}.")
    return ""


def unknown_tag(options: TransformOptions, tag: str) -> str:
    known = f"Its tags are: {', '.join(options.src_tags)}." if options.src_tags else "It has no tags."
    return f"the model does not know the tag {quoted(tag)}. {known}"


def with_chosen_tag(
    own: TransformOptions, wanted: TransformOptions, given: Collection[str], vocab: Vocab
) -> TransformOptions:
    """`wanted`, with the tag that its `src_prefix` or `tgt_lang` asks for, if they are among the `given` options."""
    own = with_vocabulary_tags(own, vocab)
    tag = " ".join(wanted.src_prefix.split()) if "src_prefix" in given else ""
    if tag and tag not in own.src_tags:
        if (own.src_tags or LANGUAGE_TAG.match(tag)) and not all(token in vocab.ids for token in tag.split()):
            raise ConfigError(f"src_prefix: {unknown_tag(own, tag)}")
        return wanted
    if "tgt_lang" in given and wanted.tgt_lang and (own.src_tags or "transforms" not in given):
        try:
            by_language = tag_for(own, wanted.tgt_lang)
        except UserError as error:
            raise ConfigError(str(error)) from None
        if tag and by_language and tag != by_language:
            raise ConfigError(f"src_prefix: {tag} is not the tag of tgt_lang: {wanted.tgt_lang}. Give only one.")
        tag = tag or by_language
    if not tag:
        return wanted
    update = {"src_tags": own.src_tags, "tgt_lang": own.src_tags[tag] or wanted.tgt_lang}
    if own.src_tags[tag] and own.prefix_in_use not in own.src_tags:  # a prefix for all languages stays
        return wanted.model_copy(update=update | {"src_prefix": own.src_prefix})
    if "prefix" not in wanted.transforms:
        update |= {"transforms": [*wanted.transforms, "prefix"], "tgt_prefix": ""}
    return wanted.model_copy(update=update | {"src_prefix": tag})
