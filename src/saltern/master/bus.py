"""The master's event bus."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from typing import Any

from saltern.logs import Log
from saltern.messages.codec import pack, unpack_value
from saltern.messages.events import MAX_EVENT_BYTES, MAX_TAG_LENGTH, Event, why_tag_is_refused
from saltern.messages.operator import BusEvent
from saltern.store.master import MasterStore

log = Log(__name__)

Listener = Callable[[BusEvent], object]
Data = dict[str, Any]


class Bus:
    """`parents` are the addresses of the masters above, for whom every event is spooled."""

    def __init__(self, store: MasterStore, parents: Sequence[str] = ()) -> None:
        self._store, self._parents = store, parents
        self._listeners: dict[object, tuple[str, Listener, bool]] = {}
        # Set in a cluster, where an event reaches every master's listeners through the store.
        self.spread: Callable[[list[str], Data, float], None] | None = None

    @contextlib.contextmanager
    def listening(
        self, pattern: str, listener: Listener, only_shows: bool = False
    ) -> Iterator[None]:
        """In a cluster only the leader's listeners hear an event, and those that only show it."""
        token = object()
        self._listeners[token] = (pattern, listener, only_shows)
        try:
            yield
        finally:
            del self._listeners[token]

    def fire(self, tag: str, data: Data | Callable[[], Data], upward: bool = True) -> None:
        """Announce one of this master's own events, once what it tells of is on disk.

        Pass a function for data that is costly: it is not called if nobody listens.
        """
        upward = upward and bool(self._parents)
        if not upward and not self._is_wanted([tag]):
            return
        body, now = data() if callable(data) else data, time.time()
        if upward:
            if len(packed := pack(body)) > MAX_EVENT_BYTES:
                packed = pack({k: v if len(pack(v)) < 1024 else "TRIMMED" for k, v in body.items()})
            number = self._store.next_event_number()
            if len(packed) <= MAX_EVENT_BYTES and len(tag) <= MAX_TAG_LENGTH:  # or none can read it
                event = Event(tag, packed, self._store.epoch, number, now)
                self._store.outbox.put(event, self._parents)
        self._emit([tag], body, now)

    def fire_as(self, minion: str, tag: str, data: Any) -> None:
        """Announce, in a minion's name, something that this master has seen it do."""
        if self._parents or self._is_wanted([tag]):
            epoch, number = self._store.epoch, self._store.next_event_number()
            self._pass_on(Event(tag, pack(data), epoch, number, time.time(), minion))

    def accept(self, event: Event) -> None:
        """Take an event from below, unless it has been here before. The gate vouches for it."""
        if event.epoch != self._store.epoch and self._store.first_sight(event, time.time()):
            self._pass_on(event)

    def _pass_on(self, event: Event) -> None:
        self._store.outbox.put(event, self._parents)
        if self._is_wanted(names := names_of(event)):
            self._emit(names, _data_of(event), event.time)

    def _is_wanted(self, names: list[str]) -> bool:
        patterns = (pattern for pattern, _, _ in self._listeners.values())
        return bool(self.spread) or any(fnmatchcase(name, p) for p in patterns for name in names)

    def _emit(self, names: list[str], data: Data, when: float) -> None:
        if self.spread:
            self.spread(names, data, when)
        else:
            self._store.db.after_commit(lambda: self.announce(names, data, when))

    def announce(
        self, names: list[str], data: Data, when: float, shows: bool | None = None
    ) -> None:
        """Tell every listener or, given `shows`, those that do or do not only show events."""
        stamped = {**data, "_stamp": _stamp(when)}
        for pattern, listener, only_shows in list(self._listeners.values()):
            name = next((name for name in names if fnmatchcase(name, pattern)), None)
            if name and shows in (None, only_shows):
                listener(BusEvent(name, stamped))


def names_of(event: Event) -> list[str]:
    """The tags that an event answers to. A listener gets it once, under the first that fits.

    A site's master is neither this master nor a minion. So an event of its own appears only in
    Salt's `syndic/ID/` form if its tag is reserved, or if its `id` would pass for a sender's.
    """
    if not event.path:
        return [event.tag]
    prefixed = "".join(f"syndic/{syndic}/" for syndic in reversed(event.path)) + event.tag
    nearest = f"syndic/{event.path[-1]}/{event.tag}"
    is_plain = event.origin or not (why_tag_is_refused(event.tag, "") or "id" in _data_of(event))
    return [event.tag, prefixed, nearest] if is_plain else [prefixed, nearest]


def start_tag(minion: str) -> str:
    return f"salt/minion/{minion}/start"


def _data_of(event: Event) -> Data:
    data = unpack_value(event.data)
    if not event.origin:
        return data if isinstance(data, dict) else {"data": data}
    if event.tag.startswith("salt/beacon/") and isinstance(data, dict):
        return {**data, "id": event.origin}
    return {"id": event.origin, "tag": event.tag, "data": data, "cmd": "_minion_event"}


def _stamp(when: float) -> str:
    try:
        moment = datetime.fromtimestamp(when, UTC)
    except (OverflowError, ValueError, OSError):  # a minion's clock can say anything
        moment = datetime.now(UTC)
    return moment.isoformat(timespec="microseconds")
