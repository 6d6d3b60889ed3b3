"""Requests to follow the event bus, and to fire an event on it."""

from collections.abc import AsyncGenerator

from msgspec import Raw

from saltern.daemon.requests import Handlers
from saltern.errors import ArgumentError
from saltern.master.access.operators import Operator
from saltern.master.bus import Bus
from saltern.messages.events import MAX_TAG_LENGTH
from saltern.messages.operator import FireEvent, Subscribe
from saltern.store.database import Database


class EventRequests:
    def __init__(self, bus: Bus, db: Database) -> None:
        self._bus, self._db = bus, db

    def handlers(self) -> Handlers[Operator]:
        return {Subscribe: self._subscribe, FireEvent: self._fire}

    async def _subscribe(self, _: Operator, request: Subscribe) -> AsyncGenerator[Raw | None, None]:
        with self._bus.subscribed(request.pattern) as inbox:
            yield None  # tells the caller that it will miss no event from now on
            while True:
                for event in await inbox.take():
                    yield event

    async def _fire(self, _: Operator, request: FireEvent) -> bool:
        if not 0 < len(request.tag) <= MAX_TAG_LENGTH or not request.tag.isprintable():
            raise ArgumentError(f"An event tag must be 1 to {MAX_TAG_LENGTH} printable characters")
        self._bus.fire(request.tag, request.data)
        await self._db.committed()
        return True
