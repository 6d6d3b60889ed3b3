"""`salt.utils.event`: the master's bus."""

import contextlib
import re
import time
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from typing import Any

from saltern.client.channel import Channel
from saltern.compat.dunders import plain
from saltern.compat.faults import as_salt_errors
from saltern.compat.runtime import calling_runtime
from saltern.config import MasterConfig
from saltern.errors import ArgumentError, CommandError, LinkError
from saltern.messages.operator import BusEvent, Subscribe

_MATCHERS: dict[str, Callable[[str, str], object]] = {
    "startswith": str.startswith,
    "endswith": str.endswith,
    "find": str.__contains__,
    "fnmatch": fnmatchcase,
    "regex": lambda tag, pattern: re.match(pattern, tag),
}


class Events:
    """It sends to the master's bus. On a master it can listen too."""

    def __init__(self, *_: Any, listen: bool = True, **__: Any) -> None:
        self._ctx = calling_runtime().ctx  # its methods may be called from another thread
        self._channel: Channel | None = None
        if listen and isinstance(self._ctx.config, MasterConfig):
            with contextlib.suppress(LinkError):  # most callers only send; a reader is told later
                self._listen()

    def fire_event(self, data: Any, tag: str, timeout: Any = None) -> bool:
        with as_salt_errors():
            return bool(self._ctx.call_internal("event.send", tag, plain(data)))

    fire_master = fire_event

    def get_event(
        self,
        wait: float = 5,
        tag: str = "",
        full: bool = False,
        match_type: str | None = None,
        no_block: bool = False,
        auto_reconnect: bool = False,
    ) -> dict[Any, Any] | None:
        """The next event with such a tag, or None after `wait` seconds. At 0 it waits for ever."""
        seconds = 0.01 if no_block else wait
        deadline = time.monotonic() + seconds
        with as_salt_errors():
            if not (matches := _MATCHERS.get(match_type or "startswith")):
                raise ArgumentError(f"'match_type' must be one of {', '.join(_MATCHERS)}")
            if not self._channel:
                self._listen()
            with contextlib.suppress(TimeoutError):
                while (left := deadline - time.monotonic()) > 0 or not seconds:
                    event = self._next(left if seconds else None)
                    if matches(event.tag, tag):
                        return {"tag": event.tag, "data": event.data} if full else event.data
        return None

    def get_event_block(self) -> dict[Any, Any] | None:
        return self.get_event(0, full=True)

    def get_event_noblock(self) -> dict[Any, Any] | None:
        return self.get_event(full=True, no_block=True)

    def iter_events(
        self, tag: str = "", full: bool = False, match_type: str | None = None, **_: Any
    ) -> Iterator[Any]:
        while True:
            yield self.get_event(0, tag, full, match_type)

    def destroy(self) -> None:
        if self._channel:
            self._channel.close()
        self._channel = None

    def __enter__(self) -> "Events":
        return self

    def __exit__(self, *_: object) -> None:
        self.destroy()

    def _listen(self) -> None:
        from saltern.client.master import MasterClient

        if not isinstance(self._ctx.config, MasterConfig):
            raise CommandError("A minion has no event bus to listen to")
        channel = MasterClient(self._ctx.config).connect()
        self._next = channel.start(Subscribe(), BusEvent | None)
        self._next()
        self._channel = channel
