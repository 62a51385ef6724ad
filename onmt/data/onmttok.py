"""The transform `onmt_tokenize`."""

import hashlib
from collections.abc import Sequence
from typing import Any

from onmt.config.data import Side
from onmt.config.transforms import TransformOptions
from onmt.data.subwords import allowed_pieces, subword_model
from onmt.data.transform import Assets
from onmt.errors import ConfigError
from onmt.files import derive_seed, fingerprint, open_bytes
from onmt.workers.process import PYONMTTOK, WorkerError

# The arguments of `pyonmttok.Tokenizer` that name a file.
FILE_ARGUMENTS = ("bpe_model_path", "bpe_vocab_path", "sp_model_path", "vocabulary_path")


class OnmtTokenizer:
    """pyonmttok's tokeniser. Each call is a round trip to its process, so it takes many lines at once."""

    def __init__(self, options: TransformOptions, side: Side, assets: Assets, sampled: bool) -> None:
        self.arguments = dict(options.of(side, "onmttok_kwargs"))
        self.files: dict[str, bytes] = {}
        kind, alpha = options.of(side, "subword_type"), options.of(side, "subword_alpha")
        if kind != "none":
            self.files["bpe_model_path" if kind == "bpe" else "sp_model_path"] = subword_model(options, side, assets)
        if allowed := allowed_pieces(side, assets):
            self.files["vocabulary_path"] = "".join(f"{piece} 1\n" for piece in allowed).encode()
        for argument in FILE_ARGUMENTS:
            if (path := self.arguments.get(argument)) and argument not in self.files:
                self.files[argument] = assets.get(f"{side}_onmttok_{argument}") or _read(str(path))
        if sampled and kind == "bpe":
            self.arguments["bpe_dropout"] = alpha
        elif sampled:
            self.arguments |= {"sp_nbest_size": options.of(side, "subword_nbest"), "sp_alpha": alpha}
        digests = {argument: hashlib.sha256(content).hexdigest() for argument, content in self.files.items()}
        self.name = fingerprint(repr(self.arguments), digests)
        self._seed: int | None = None
        try:
            self.apply([])
        except WorkerError as error:
            reason = str(error).splitlines()[0]
            raise ConfigError(f"{side}_onmttok_kwargs or {side}_subword_model: {reason}") from error

    def seed(self, seed: int) -> None:
        self._seed = seed

    def apply(self, lines: Sequence[str]) -> list[str]:
        seed, self._seed = self._seed, None if self._seed is None else derive_seed(self._seed)
        return self._call("tokenize", list(lines), seed)

    def undo(self, lines: Sequence[str]) -> list[str]:
        return self._call("detokenize", list(lines))

    def _call(self, function: str, *arguments: Any) -> list[str]:
        while (lines := PYONMTTOK.call(function, self.name, *arguments)) is None:
            PYONMTTOK.call("build", self.name, self.arguments, self.files)
        return lines


def _read(path: str) -> bytes:
    with open_bytes(path) as stream:
        return stream.read()
