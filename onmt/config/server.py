"""Options of the server: its flags, and the entries of its conf.json."""

from typing import Any, Literal, Self

import pydantic

from onmt.config.base import Options, option
from onmt.config.data import MAX_SENTENCE_TOKENS


class ServerOptions(Options):
    """Server."""

    model: list[str] = option([], "A checkpoint, an ensemble or a CTranslate2 folder to serve, with no conf.json.")
    ip: str = option("127.0.0.1", "The address to listen on. The server has no authentication.", min_length=1)
    port: int = option(5000, "The port; 0 for any free one.", ge=0, le=65535)
    url_root: str = option("/translator", "The start of every route.")
    # OpenNMT-py calls it `model_config`, a name that pydantic keeps for itself.
    conf: str = option("./available_models/conf.json", "The JSON file that lists the models to serve.")
    debug: bool = option(False, "Log each request with its translations.")
    plugins: list[str] = option([], "Python files to run first, which add the transforms that a model needs.")

    @pydantic.model_validator(mode="after")
    def _one_list_of_models(self) -> Self:
        if self.model and "conf" in self.model_fields_set:
            raise ValueError("give -model or -model_config, not both.")
        return self


class RequestLimits(Options):
    """Limits of one request."""

    max_body_bytes: int = option(1_000_000, "Most bytes of JSON.", ge=1)
    max_segments: int = option(1000, "Most segments.", ge=1)
    max_segment_tokens: int = option(512, "Most tokens in a segment.", ge=1, le=MAX_SENTENCE_TOKENS)
    max_request_tokens: int = option(50_000, "Most tokens in all segments together.", ge=1)


class TokenizerConf(Options):
    """A `tokenizer` of conf.json."""

    type: Literal["sentencepiece", "pyonmttok"] = option(..., "The library.")
    model: str | None = option(None, "The SentencePiece model.")
    mode: str | None = option(None, "pyonmttok's mode.")
    params: dict[str, Any] = option({}, "Other arguments of `pyonmttok.Tokenizer`.")

    @pydantic.model_validator(mode="after")
    def _is_complete(self) -> Self:
        if not getattr(self, needed := "model" if self.type == "sentencepiece" else "mode"):
            raise ValueError(f"a {self.type} tokenizer needs '{needed}'.")
        return self


class TranslatorArguments(Options):
    """Those of `ctranslate2.Translator`."""

    device: Literal["auto", "cpu", "cuda"] | None = option(None, "Replaces `device` of `opt`.")
    device_index: int = option(0, "The GPU's index.", ge=0)
    compute_type: str | None = option(None, "The precision.")
    inter_threads: int | None = option(None, "Workers.", ge=1, le=1024)
    intra_threads: int | None = option(None, "Threads of each worker.", ge=0, le=1024)


class ModelConf(Options):
    """An entry of `models` in conf.json."""

    id: int | None = option(None, "Default: the lowest free one.")
    name: str | None = option(None, "A label for people who read the file.")
    model: str | None = option(None, "A checkpoint, or a CTranslate2 folder.")
    models: list[str] = option([], "The checkpoints of an ensemble.")
    ct2_model: str | None = option(None, "A CTranslate2 folder, which takes the place of `model`.")
    model_root: str | None = option(None, "Replaces `models_root` for this model.")
    opt: dict[str, Any] = option({}, "Options of `onmt_translate`.")
    load: bool = option(False, "Load at the start, not at the first request.")
    timeout: float = option(-1, "Idle seconds before `on_timeout`, if positive.", le=1e9)
    on_timeout: Literal["to_cpu", "unload"] = option("to_cpu", "`to_cpu` frees a GPU only.")
    tokenizer: dict[str, Any] | None = option(None, "One tokenizer, or one each under `src` and `tgt`.")
    ct2_translator_args: dict[str, Any] = option({}, "Arguments of `ctranslate2.Translator`.")
    ct2_translate_batch_args: dict[str, Any] = option({}, "Search options under CTranslate2's names.")
    preprocess: list[str] = option([], "Refused unless empty.")
    postprocess: list[str] = option([], "Refused unless empty.")

    @pydantic.model_validator(mode="after")
    def _can_be_served(self) -> Self:
        for name in ("preprocess", "postprocess"):
            if getattr(self, name):
                raise ValueError(f"{name} runs code, which this server does not. Do that in the client.")
        if self.model and self.models:
            raise ValueError("give 'model' or 'models', not both.")
        if not self.paths:
            raise ValueError("'model', 'models' or 'ct2_model' is required.")
        return self

    @property
    def paths(self) -> list[str]:
        single = self.ct2_model or self.model
        return [single] if single else self.models


class ServerConf(Options):
    """The whole of conf.json."""

    models_root: str = option("./available_models", "The folder of the models and tokenizers.")
    models: list[Any] = option(..., "One `ModelConf` for each model.", min_length=1)
