"""The transform `onmt_tokenize`."""

import tempfile
from pathlib import Path

from onmt.config.data import Side
from onmt.config.transforms import TransformOptions
from onmt.data.subwords import Assets, allowed_pieces, subword_model
from onmt.errors import ConfigError, import_extra


class OnmtTokenizer:
    def __init__(self, options: TransformOptions, side: Side, assets: Assets, sampled: bool) -> None:
        self.library = import_extra("pyonmttok", "onmttok")
        arguments = dict(options.of(side, "onmttok_kwargs"))
        kind, alpha = options.of(side, "subword_type"), options.of(side, "subword_alpha")
        with tempfile.TemporaryDirectory() as folder:  # the library reads models only from files
            model, vocabulary = Path(folder, "model"), Path(folder, "vocabulary")
            if kind != "none":
                model.write_bytes(subword_model(options, side, assets))
                arguments["bpe_model_path" if kind == "bpe" else "sp_model_path"] = str(model)
            if sampled and kind == "bpe":
                arguments["bpe_dropout"] = alpha
            elif sampled:
                arguments |= {"sp_nbest_size": options.of(side, "subword_nbest"), "sp_alpha": alpha}
            if allowed := allowed_pieces(side, assets):
                vocabulary.write_bytes("".join(f"{piece} 1\n" for piece in allowed).encode())
                arguments["vocabulary_path"] = str(vocabulary)
            try:
                self.tokenizer = self.library.Tokenizer(**arguments)
            except (TypeError, ValueError, RuntimeError) as error:
                reason = str(error).splitlines()[0]
                raise ConfigError(f"{side}_onmttok_kwargs or {side}_subword_model: {reason}") from error

    def seed(self, seed: int) -> None:
        self.library.set_random_seed(seed)

    def apply(self, line: str) -> str:
        return " ".join(self.tokenizer(line))

    def undo(self, line: str) -> str:
        return self.tokenizer.detokenize(line.split(" "))
