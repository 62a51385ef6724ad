"""The routes, with OpenNMT-py's answers."""

import asyncio
import contextlib
import itertools
import logging
import time
from collections.abc import AsyncIterator, Coroutine, Mapping
from typing import Any

from fastapi import APIRouter, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from onmt.config.server import RequestLimits
from onmt.errors import UserError
from onmt.server.requests import BadRequest, Segment, parse_clone, parse_segments, read_body, tokenise
from onmt.server.served_model import ServedModel
from onmt.translate.translator import Translation

logger = logging.getLogger(__name__)

MAX_CLONES = 8
_LONGEST_ERROR = 1000


def create_app(models: Mapping[int, ServedModel], limits: RequestLimits, url_root: str, debug: bool = False) -> FastAPI:
    routes = _Routes(models, limits, debug)
    router = APIRouter(prefix=f"/{url_root.strip('/')}".rstrip("/"))
    router.get("/health")(routes.health)
    router.get("/models")(routes.list_models)
    router.post("/translate")(routes.translate)
    router.post("/clone_model/{model_id}")(routes.clone_model)
    router.get("/unload_model/{model_id}")(routes.unload_model)
    router.get("/to_cpu/{model_id}")(routes.to_cpu)
    router.get("/to_gpu/{model_id}")(routes.to_gpu)
    app = FastAPI(lifespan=routes.lifespan, openapi_url=None)
    app.include_router(router)
    app.add_middleware(_AnswerOnStop)
    for kind in (UserError, HTTPException, RequestValidationError, Exception):
        app.add_exception_handler(kind, _answer_error)
    return app


async def _answer_error(request: Request, error: Exception) -> JSONResponse:
    match error:
        case BadRequest():
            status, message = error.http_status, str(error)
        case UserError():  # OpenNMT-py's clients look for these in `status`
            status, message = 200, str(error)
        case HTTPException():
            status, message = error.status_code, f"{error.detail}."
        case RequestValidationError():
            status, message = 400, "A model's id is a whole number."
        case _:
            status, message = 500, "The server failed on this request. Its log says why."
    model_id = str(request.path_params.get("model_id", ""))
    about = {"model_id": int(model_id)} if status == 200 and model_id.isdecimal() else {}
    return JSONResponse({**about, "status": "error", "error": message[:_LONGEST_ERROR]}, status)


async def _while_connected[Result](request: Request, work: Coroutine[Any, Any, Result]) -> Result:
    """Drops `work` if the client leaves. Once the body is read, that is the only message that can come."""
    working, leaving = asyncio.create_task(work), asyncio.ensure_future(request.receive())
    try:
        done, _ = await asyncio.wait([working, leaving], return_when=asyncio.FIRST_COMPLETED)
    finally:
        working.cancel()
        leaving.cancel()
    if working not in done:
        raise BadRequest("The client has left.")
    return working.result()


class _AnswerOnStop:
    """uvicorn cancels the requests that outlast its wait, and would log a traceback for each."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self.app(scope, receive, send)
        except asyncio.CancelledError:
            if scope["type"] != "http":
                raise
            await JSONResponse({"status": "error", "error": "The server is stopping."}, 503)(scope, receive, send)


class _Routes:
    """The models, and what each route does with them."""

    def __init__(self, models: Mapping[int, ServedModel], limits: RequestLimits, debug: bool) -> None:
        self.models, self.limits, self.debug = dict(models), limits, debug
        self.most_models = len(models) + MAX_CLONES

    @contextlib.asynccontextmanager
    async def lifespan(self, _: FastAPI) -> AsyncIterator[None]:
        for model in self.models.values():
            model.restart_idle_timer()
        yield
        for model in self.models.values():
            model.close()

    def _model(self, model_id: int) -> ServedModel:
        if model_id not in self.models:
            raise UserError(f"No such model '{model_id}'. The ids are: {', '.join(map(str, self.models))}.")
        return self.models[model_id]

    async def health(self) -> JSONResponse:
        return JSONResponse({"status": "ok"})

    async def list_models(self) -> JSONResponse:
        return JSONResponse([_describe(model_id, model) for model_id, model in self.models.items()])

    async def translate(self, request: Request) -> JSONResponse:
        segments = parse_segments(await read_body(request, self.limits), self.limits)
        return JSONResponse(await _while_connected(request, self._translations(segments)) if segments else [[]])

    async def _translations(self, segments: list[Segment]) -> list[list[dict[str, Any]]]:
        model = self._model(segments[0].id)
        translator, ref_is_prefix = await model.load(), model.setup.ref_is_prefix
        sources = await asyncio.to_thread(tokenise, segments, translator, ref_is_prefix, self.limits)
        found, n_best = await model.translate(sources), model.options.n_best
        answer = [
            [_entry(segment.src, ranks[rank], n_best) for segment, ranks in zip(segments, found, strict=True)]
            for rank in range(n_best)
        ]
        if self.debug:
            logger.info("Model %d: %s", segments[0].id, answer)
        return answer

    async def clone_model(self, model_id: int, request: Request) -> JSONResponse:
        setup = parse_clone(await read_body(request, self.limits), self._model(model_id).setup, self.limits)
        if len(self.models) >= self.most_models:
            raise UserError(f"The server already has its limit of {MAX_CLONES} clones.")
        new_id = next(number for number in itertools.count() if number not in self.models)
        clone = self.models[new_id] = ServedModel(setup)  # holds its id while it loads
        started = time.monotonic()
        try:
            await clone.load()
        except BaseException:
            self.models.pop(new_id).close()
            raise
        return JSONResponse({"status": "ok", "model_id": new_id, "load_time": time.monotonic() - started})

    async def unload_model(self, model_id: int) -> JSONResponse:
        await self._model(model_id).unload()
        return JSONResponse({"model_id": model_id, "status": "ok"})

    async def to_cpu(self, model_id: int) -> JSONResponse:
        await self._model(model_id).move("cpu")
        return JSONResponse({"model_id": model_id, "status": "ok"})

    async def to_gpu(self, model_id: int) -> JSONResponse:
        await self._model(model_id).move("cuda")
        return JSONResponse({"model_id": model_id, "status": "ok"})


def _describe(model_id: int, model: ServedModel) -> dict[str, Any]:
    conf, translator = model.setup.conf, model.translator
    return {
        "model_id": model_id,
        "opt": conf.opt,
        "models": conf.paths,
        "loaded": translator is not None,
        "timeout": conf.timeout,
        **({"tokenizer": conf.tokenizer} if conf.tokenizer else {}),
        **({"languages": translator.languages} if translator and translator.languages else {}),
    }


def _entry(source: str, translation: Translation, n_best: int) -> dict[str, Any]:
    """The translation keeps the white space around its source."""
    before, _, after = source.partition(source.strip()) if source.strip() else (source, "", "")
    text = before + translation.text + after
    return {"src": source, "tgt": text, "n_best": n_best, "pred_score": translation.score}
