"""The last transform of a pretrained model: its own pieces, between the marks of its languages."""

import functools
from collections.abc import Sequence

from onmt.config.data import Side
from onmt.config.transforms import TransformOptions
from onmt.data.pretrained.conventions import CONVENTIONS_ASSET, Conventions, prompt
from onmt.data.pretrained.pieces import SENTENCEPIECE_ASSETS, TOKENIZER_ASSET, pieces_of
from onmt.data.transform import Assets, Transform, split_tokens
from onmt.data.vocab import EOS

TEXT_ASSETS = (CONVENTIONS_ASSET, TOKENIZER_ASSET, *SENTENCEPIECE_ASSETS.values())


class PretrainedText(Transform):
    """Splits text as the model's tokenizer does."""

    def __init__(self, options: TransformOptions, side: Side, assets: Assets, training: bool) -> None:
        super().__init__(options, side, assets, training)
        conventions = Conventions.of(assets)
        assert conventions
        self.conventions, self.pieces = conventions, pieces_of(assets, side, conventions.specials)
        self.codes = set(conventions.languages.values())
        self.frame = functools.cache(self._frame)

    def apply(self, lines: Sequence[str]) -> list[str]:
        # Some tokenizers would make a piece of each further space.
        lines = [self.pieces.apply(" ".join(split_tokens(line))) for line in lines]
        most = self.training and self.options.of(self.side, "seq_length_trunc")
        return [" ".join(line.split(" ")[:most]) for line in lines] if most else lines

    def undo(self, lines: Sequence[str]) -> list[str]:
        return [self.pieces.undo(" ".join(t for t in line.split(" ") if t not in self.codes)) for line in lines]

    def framed(self, line: str, language: str) -> str:
        """`language` is that of the target."""
        before, after = self.frame(language)
        return " ".join(filter(None, [before, line, after]))

    def _frame(self, language: str) -> tuple[str, str]:
        conventions, marks, source = self.conventions, self.conventions.marks, self.options.src_lang
        if self.side == "tgt":
            return conventions.token(language, "tgt_lang") if marks == "codes" else "", ""
        if marks == "prompt":
            is_asked = language and not self.options.prefix_in_use
            return self.pieces.apply(prompt(source, language)) if is_asked else "", ""
        if marks == "tag":
            tag = conventions.token(language, "tgt_lang") if conventions.languages else ""
            return tag if not tag or tag in conventions.specials else self.pieces.apply(tag), ""
        code = conventions.token(source, "src_lang")
        return ("", f"{EOS} {code}") if conventions.code_ends_source else (code, "")
