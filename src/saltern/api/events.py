"""The event bus over HTTP: a stream out, and web hooks in."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, AsyncIterator

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from saltern.api.bodies import parse_body, read_text, reply, to_json
from saltern.api.callers import Caller, authenticated, owner
from saltern.errors import ArgumentError, SalternError
from saltern.messages.access import FireHook, WhoAmI
from saltern.messages.operator import BusEvent, FireEvent, Subscribe

_HEARTBEAT = 15
_SECRET_HEADERS = ("authorization", "cookie", "x-auth-token", "x-csrf-token")


async def follow(request: Request) -> Response:
    """Stream the events that the caller may see, as server-sent events. `tag` is a glob."""
    if request.query_params.keys() - {"tag"}:
        raise ArgumentError("/events takes only 'tag'. A token in a URL would end up in logs.")
    caller = await authenticated(request)
    events = caller.stream(Subscribe(request.query_params.get("tag", "*")), BusEvent | None)
    await anext(events)  # once the client has the headers, it misses nothing
    headers = {"X-Accel-Buffering": "no"}
    return StreamingResponse(_as_text(caller, events), 200, headers, "text/event-stream")


async def _as_text(caller: Caller, events: AsyncGenerator[BusEvent, None]) -> AsyncIterator[bytes]:
    """It ends with the token or the master, and the client's next try is told which."""
    coming = asyncio.ensure_future(anext(events, None))
    try:
        yield b"retry: 400\n"
        with contextlib.suppress(SalternError):
            while True:
                if not (await asyncio.wait([coming], timeout=_HEARTBEAT))[0]:
                    await caller.ask(WhoAmI())
                    yield b": \n"  # or a proxy would hang up
                elif event := coming.result():
                    coming = asyncio.ensure_future(anext(events, None))
                    tag = "".join(event.tag.splitlines()).encode()
                    data = to_json({"tag": event.tag, "data": event.data})
                    yield b"tag: %s\ndata: %s\n\n" % (tag, data)
                else:
                    return
    finally:
        coming.cancel()


async def hook(request: Request) -> Response:
    """Fire `salt/netapi/hook/PATH` with the body and the headers."""
    is_open = request.app.state.settings.webhook_disable_auth
    caller = None if is_open else await authenticated(request)
    text = await read_text(request)
    headers = {k.title(): v for k, v in request.headers.items() if k not in _SECRET_HEADERS}
    if is_open and "authorization" in request.headers:  # it is then for a reaction to check
        headers["Authorization"] = request.headers["authorization"]
    data = {"body": text, "post": parse_body(request, text) or {}, "headers": headers}
    event = FireHook(request.path_params.get("path", ""), data)
    fired = caller.ask(event) if caller else owner(request).ask(FireEvent(event.tag, data))
    return reply(request, {"success": await fired})
