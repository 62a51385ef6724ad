"""What a request may hold. Nothing that is refused here reaches a model."""

import asyncio
import dataclasses
from collections.abc import Sequence
from typing import Any

import pydantic
from starlette.requests import ClientDisconnect, Request

from onmt.config.base import value_types
from onmt.config.server import RequestLimits
from onmt.config.translation import SearchOptions
from onmt.errors import UserError, quoted
from onmt.server.conf import ModelSetup
from onmt.translate.text import Source
from onmt.translate.translator import Translator

MAX_CLONE_BEAM_SIZE = 32
SECONDS_TO_SEND = 60
_CHARACTERS_PER_TOKEN = 20  # bounds the work of tokenising, before there are tokens to count
# A request names no file, and no metric, which may be a model.
_CLONE_OPTIONS = set(SearchOptions.model_fields) - {"phrase_table", "mbr", "mbr_candidates"}


class BadRequest(UserError):
    """The client's fault, which the HTTP status tells."""

    http_status = 400


class TooLarge(BadRequest):
    """Over one of `RequestLimits`."""

    http_status = 413


class TooSlow(BadRequest):
    """The client stalled while it sent the request."""

    http_status = 408


class Segment(pydantic.BaseModel):
    """Clients add keys of their own, which are ignored."""

    src: str
    id: int = 0
    ref: str | None = None
    tgt_lang: str | None = pydantic.Field(None, max_length=100)


class CloneRequest(pydantic.BaseModel, extra="forbid"):
    """How a clone differs from its original."""

    opt: dict[str, Any] | None = None
    timeout: float | None = pydantic.Field(None, le=1e9, allow_inf_nan=False)


_SEGMENTS = pydantic.TypeAdapter(list[Segment])
_ITEMS = pydantic.TypeAdapter(list[Any])
_CLONE = pydantic.TypeAdapter(CloneRequest)


async def read_body(request: Request, limits: RequestLimits) -> bytes:
    too_large = TooLarge(f"The request is over the limit of {limits.max_body_bytes:,} bytes.")
    if int(request.headers.get("content-length", 0)) > limits.max_body_bytes:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(SECONDS_TO_SEND):
            async for piece in request.stream():
                body += piece
                if len(body) > limits.max_body_bytes:
                    raise too_large
    except TimeoutError as error:
        raise TooSlow(f"The request did not arrive within {SECONDS_TO_SEND} seconds.") from error
    except ClientDisconnect as error:
        raise BadRequest("The request is cut off.") from error
    return bytes(body)


def _parse[Body](adapter: pydantic.TypeAdapter[Body], body: bytes, example: str) -> Body:
    try:
        return adapter.validate_json(body.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise BadRequest("The request is not UTF-8 text.") from error
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        where = "".join(f"{f'item {part + 1}' if isinstance(part, int) else part}: " for part in problem["loc"])
        raise BadRequest(f"{where}{problem['msg']}. Expected JSON such as {example}.") from error


def parse_segments(body: bytes, limits: RequestLimits) -> list[Segment]:
    example = '[{"id": 0, "src": "Bonjour."}]'
    # Counted first, since describing the faults of a huge list is slow.
    if (count := len(_parse(_ITEMS, body, example))) > limits.max_segments:
        raise TooLarge(f"The request has {count:,} segments, over the limit of {limits.max_segments:,}.")
    segments = _parse(_SEGMENTS, body, example)
    most = _CHARACTERS_PER_TOKEN * limits.max_segment_tokens
    for number, segment in enumerate(segments, start=1):
        if max(len(segment.src), len(segment.ref or "")) > most:
            raise TooLarge(f"Segment {number} is over the limit of {most:,} characters. Split it.")
    return segments


def tokenise(
    segments: Sequence[Segment], translator: Translator, ref_is_prefix: bool, limits: RequestLimits
) -> list[Source]:
    prefixes = [segment.ref or "" for segment in segments] if ref_is_prefix else None
    languages = [segment.tgt_lang for segment in segments]
    sources, total = translator.read_all([segment.src for segment in segments], prefixes, tgt_lang=languages), 0
    for number, source in enumerate(sources, start=1):
        if max(len(source.tokens), len(source.prefix)) > limits.max_segment_tokens:
            raise TooLarge(f"Segment {number} is over the limit of {limits.max_segment_tokens:,} tokens.")
        if source.is_too_long:
            raise TooLarge(f"Segment {number} has a sentence over the model's limit of {source.longest:,} tokens.")
        if (total := total + len(source.tokens) + len(source.prefix)) > limits.max_request_tokens:
            raise TooLarge(f"The request is over the limit of {limits.max_request_tokens:,} tokens.")
    return sources


def parse_clone(body: bytes, original: ModelSetup, limits: RequestLimits) -> ModelSetup:
    """A request may change how a model searches, but never which files are read."""
    request = _parse(_CLONE, body or b"{}", '{"opt": {"beam_size": 1}, "timeout": 600}')
    # A client may send back what /models told it.
    changes = {k: v for k, v in (request.opt or {}).items() if (k, v) not in original.conf.opt.items()}
    for key, value in changes.items():
        if key not in _CLONE_OPTIONS:
            raise UserError(f"opt: a request may set only search options that load nothing, not {quoted(key)}.")
        if isinstance(value, str) and list in value_types(SearchOptions.model_fields[key].annotation):
            changes[key] = [value]  # a string would be read as YAML
    timeout = original.conf.timeout if request.timeout is None else request.timeout
    conf = original.conf.model_copy(update={"opt": original.conf.opt | changes, "timeout": timeout})
    setup = dataclasses.replace(original, conf=conf, given=original.given | changes)
    setup.check()
    options = SearchOptions.pick(setup.given)
    ranges = {
        "beam_size": (1, MAX_CLONE_BEAM_SIZE),
        "batch_size": (0, 1_000_000),
        "min_length": (0, limits.max_segment_tokens),
        "max_length": (0, 2 * limits.max_segment_tokens + 10),
        "min_length_ratio": (0, 5),
        "max_length_ratio": (0, 5),
        "block_ngram_repeat": (0, limits.max_segment_tokens),
        "alpha": (-5, 5),
        "beta": (-100, 100),
    }
    for key, (least, most) in ranges.items():
        if key in changes and not least <= (getattr(options, key) or 0) <= most:
            raise UserError(f"opt: a request may set {key} only between {least} and {most}.")
    return setup
