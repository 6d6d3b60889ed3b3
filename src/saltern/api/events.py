"""The event bus over HTTP: a stream out, and web hooks in."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, AsyncIterator

from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection, Request
from starlette.responses import Response, StreamingResponse
from starlette.websockets import WebSocket, WebSocketDisconnect

from saltern.api.bodies import parse_body, read_text, reply, to_json
from saltern.api.callers import Caller, authenticated, owner
from saltern.errors import ArgumentError, SalternError
from saltern.messages.access import FireHook, WhoAmI
from saltern.messages.operator import BusEvent, FireEvent, Subscribe

Events = AsyncGenerator[BusEvent | None, None]  # None is a heartbeat

_HEARTBEAT = 15
_SECRET_HEADERS = ("authorization", "cookie", "x-auth-token", "x-csrf-token")


async def follow(request: Request) -> Response:
    """Stream the events that the caller may see, as server-sent events. `tag` is a glob."""
    events, headers = await _subscribe(request), {"X-Accel-Buffering": "no"}
    return StreamingResponse(_as_text(events), 200, headers, "text/event-stream")


async def follow_socket(socket: WebSocket) -> None:
    events = await _subscribe(socket)
    await socket.accept()
    sending = asyncio.ensure_future(_send_all(socket, events))
    try:
        while (await socket.receive())["type"] != "websocket.disconnect":
            pass  # Salt's clients send a greeting
    finally:
        sending.cancel()


async def need_upgrade(request: Request) -> Response:
    """Stream the same events as /events, over a WebSocket."""
    await authenticated(request)
    raise HTTPException(426, "Open /ws as a WebSocket. A proxy must pass on the Upgrade header.")


async def _subscribe(request: HTTPConnection) -> Events:
    if request.query_params.keys() - {"tag"}:
        raise ArgumentError("This route takes only 'tag'. A token in a URL would end up in logs.")
    caller = await authenticated(request)
    events = caller.stream(Subscribe(request.query_params.get("tag", "*")), BusEvent | None)
    await anext(events)  # once the client has the headers, it misses nothing
    return _with_heartbeats(caller, events)


async def _with_heartbeats(caller: Caller, events: Events) -> Events:
    """It ends with the token or the master, and the client's next try is told which."""
    coming = asyncio.ensure_future(anext(events, None))
    try:
        with contextlib.suppress(SalternError):
            while True:
                if not (await asyncio.wait([coming], timeout=_HEARTBEAT))[0]:
                    await caller.ask(WhoAmI())
                    yield None
                elif event := coming.result():
                    coming = asyncio.ensure_future(anext(events, None))
                    yield event
                else:
                    return
    finally:
        coming.cancel()


async def _as_text(events: Events) -> AsyncIterator[bytes]:
    async with contextlib.aclosing(events):
        yield b"retry: 400\n"
        async for event in events:
            if event:
                yield b"tag: %s\n%s" % ("".join(event.tag.splitlines()).encode(), _data(event))
            else:
                yield b": \n"  # or a proxy would hang up


async def _send_all(socket: WebSocket, events: Events) -> None:
    with contextlib.suppress(WebSocketDisconnect):
        async with contextlib.aclosing(events):
            async for event in events:
                if event:
                    await socket.send_text(_data(event).decode())
        await socket.close()


def _data(event: BusEvent) -> bytes:
    return b"data: %s\n\n" % to_json({"tag": event.tag, "data": event.data})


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
