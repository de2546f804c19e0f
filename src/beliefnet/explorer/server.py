"""Serving one model and the page's own files, to this machine alone."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress
from importlib.resources import files
from typing import Any

import msgspec
import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from beliefnet.apps.why import contradiction
from beliefnet.core.errors import BeliefnetError, ImpossibleEvidenceError, InputError, LimitError
from beliefnet.core.settings import settings
from beliefnet.explorer.answers import CALLS, Question, Served, describe

MAX_REQUEST_BYTES = 1_000_000
_MOST_AT_ONCE = 2  # in each of two queues, so that a click never waits behind slower questions
_SLOW_CALLS = ("explanations", "information")
_MOST_CONNECTIONS = 256
_MOST_UNTANGLED = 300  # findings; each costs a propagation
_LOOPBACK = "127.0.0.1"
_TYPES = {"html": "text/html", "js": "text/javascript", "css": "text/css"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def application(model: Served, title: str = "", memory_limit: float | None = None) -> Starlette:
    description = describe(model, title)
    pages = {file.name: file.read_bytes() for file in files(__package__).joinpath("page").iterdir()}
    queues = [asyncio.Semaphore(_MOST_AT_ONCE) for _ in range(2)]

    async def page(request: Request) -> Response:
        name = request.path_params["name"] or "index.html"
        if name not in pages:
            return _json({"error": "There is no such page."}, 404)
        return Response(pages[name], headers=_HEADERS, media_type=_TYPES[name.split(".")[-1]])

    async def call(request: Request) -> Response:
        name = request.path_params["name"]
        if name not in CALLS:
            return _json({"error": f"The calls are {', '.join(CALLS)}."}, 404)
        # Another site's page cannot send this type without a permission that is never given.
        if request.headers.get("content-type", "").partition(";")[0] != "application/json":
            return _json({"error": "Send the question as application/json."}, 415)
        body = b""
        with suppress(ClientDisconnect):
            async for piece in request.stream():
                body += piece
                if len(body) > MAX_REQUEST_BYTES:
                    return _json({"error": f"The limit is {MAX_REQUEST_BYTES:,} bytes."}, 413)
        async with queues[name in _SLOW_CALLS]:
            if await request.is_disconnected():
                return Response(status_code=204)
            return await run_in_threadpool(_answer, model, name, body, memory_limit)

    return Starlette(
        routes=[
            Route("/api/model", lambda _: _json(description)),
            Route("/api/{name}", call, methods=["POST"]),
            Route("/{name:path}", page),
        ],
        middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=[_LOOPBACK, "localhost"])],
    )


def serve(
    model: Served,
    title: str,
    port: int,
    memory_limit: float | None,
    announce: Callable[[str], None],
) -> None:
    """Run until Ctrl-C. `announce` gets the address once requests can be sent to it."""
    with settings(memory_limit=memory_limit), suppress(LimitError):
        CALLS["picture"](model, Question())  # refuses a model without numbers, and warms up
        model.query([])
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        raise InputError(f"Cannot listen on port {port}: {error.strerror}.") from None
    with listener, suppress(KeyboardInterrupt):
        # Connections inherit this; without it each answer would wait for a delayed ACK.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        app = application(model, title, memory_limit)
        config = uvicorn.Config(app, log_level="warning", limit_concurrency=_MOST_CONNECTIONS)
        announce(f"http://{_LOOPBACK}:{listener.getsockname()[1]}/")
        uvicorn.Server(config).run([listener])


def _answer(model: Served, name: str, body: bytes, memory_limit: float | None) -> Response:
    try:
        question = msgspec.json.decode(body, type=Question)
    except (msgspec.MsgspecError, UnicodeDecodeError) as error:
        return _json({"error": f"This is no valid question: {error}."}, 400)
    try:
        with settings(memory_limit=memory_limit):
            return _json(CALLS[name](model, question))
    except ImpossibleEvidenceError as error:
        given = question.given
        names = contradiction(model, given) if len(given) <= _MOST_UNTANGLED else list(given)
        return _json({"error": str(error), "conflict": names}, 422)
    except BeliefnetError as error:
        return _json({"error": str(error)}, 422 if isinstance(error, LimitError) else 400)


def _json(data: Any, status: int = 200) -> Response:
    return Response(msgspec.json.encode(data), status, _HEADERS, "application/json")
