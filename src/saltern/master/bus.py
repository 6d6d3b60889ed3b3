"""The master's event bus."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from typing import Any

from msgspec import Raw

from saltern.daemon.mailbox import Mailbox
from saltern.errors import ArgumentError
from saltern.logs import Log
from saltern.messages.codec import pack, unpack_value
from saltern.messages.events import MAX_EVENT_BYTES, MAX_TAG_LENGTH, Event, why_tag_is_refused
from saltern.messages.operator import BusEvent
from saltern.store.master import MasterStore

log = Log(__name__)

MAX_UNREAD_BYTES = 32 * 2**20  # for each subscriber

Listener = Callable[[BusEvent], object]
Data = dict[str, Any]


class Bus:
    """`parents` are the addresses of the masters above. Every event is queued for them."""

    def __init__(self, store: MasterStore, parents: Sequence[str] = ()) -> None:
        self._store, self.parents = store, list(parents)
        self._listeners: dict[object, tuple[str, Listener | Mailbox[Raw]]] = {}
        # Set in a cluster, where an event reaches every master's listeners through the store.
        self.broadcast: Callable[[list[str], Data, float], None] | None = None

    @contextlib.contextmanager
    def listening(self, pattern: str, listener: Listener) -> Iterator[None]:
        """Call `listener` to act on each event whose tag matches a glob.

        In a cluster it is called only on the leader.
        """
        with self._registered(pattern, listener):
            yield

    @contextlib.contextmanager
    def subscribed(self, pattern: str) -> Iterator[Mailbox[Raw]]:
        """Queue each matching event, as a packed BusEvent, for a reader that only shows it.

        In a cluster this works on every master.
        """
        inbox: Mailbox[Raw] = Mailbox(MAX_UNREAD_BYTES, len)
        with self._registered(pattern, inbox):
            yield inbox

    @contextlib.contextmanager
    def _registered(self, pattern: str, receiver: Listener | Mailbox[Raw]) -> Iterator[None]:
        if len(pattern) > MAX_TAG_LENGTH:  # this bounds the time that matching a glob takes
            raise ArgumentError(f"A pattern for tags may have {MAX_TAG_LENGTH} characters at most")
        token = object()
        self._listeners[token] = (pattern, receiver)
        try:
            yield
        finally:
            del self._listeners[token]

    def fire(self, tag: str, data: Data | Callable[[], Data], upward: bool = True) -> None:
        """Fire one of this master's own events, after the current transaction commits.

        Pass a function for data that is costly to build: it is not called if nobody listens.
        """
        upward = upward and bool(self.parents)
        if not upward and not self._is_wanted([tag]):
            return
        body, now = data() if callable(data) else data, time.time()
        if upward:
            if len(packed := pack(body)) > MAX_EVENT_BYTES:
                packed = pack({k: v if len(pack(v)) < 1024 else "TRIMMED" for k, v in body.items()})
            # No parent would read a larger one.
            if len(packed) <= MAX_EVENT_BYTES and len(tag) <= MAX_TAG_LENGTH:
                self._store.outbox.put(self._store.events.event(tag, packed), self.parents)
        self._emit([tag], body, now)

    def fire_start(self, node_id: str, role: str) -> None:
        """Fire the start event of a syndic or a minion. A minion's is fired in its name."""
        if role == "syndic":
            self.fire(f"salt/syndic/{node_id}/start", {"id": node_id})
        elif self.parents or self._is_wanted([start_tag(node_id)]):
            data = pack(f"Minion {node_id} started at {time.asctime()}")
            self._forward(self._store.events.event(start_tag(node_id), data, node_id))

    def accept(self, event: Event) -> None:
        """Take an event from a node, unless it has been here before. The caller has checked it."""
        is_own = event.epoch.startswith(self._store.epoch)
        if not is_own and self._store.first_sight(event, time.time()):
            self._forward(event)

    def _forward(self, event: Event) -> None:
        self._store.outbox.put(event, self.parents)
        if self._is_wanted(tags := tags_of(event)):
            self._emit(tags, _data_of(event), event.time)

    def _is_wanted(self, tags: list[str]) -> bool:
        patterns = (pattern for pattern, _ in self._listeners.values())
        return bool(self.broadcast) or any(fnmatchcase(name, p) for p in patterns for name in tags)

    def _emit(self, tags: list[str], data: Data, when: float) -> None:
        if self.broadcast:
            self.broadcast(tags, data, when)
        else:
            self._store.db.after_commit(lambda: self.notify(tags, data, when))

    def notify(self, tags: list[str], data: Data, when: float, passive: bool | None = None) -> None:
        """Tell everyone or, if `passive` is given, only subscribers (True) or listeners (False)."""
        stamped = {**data, "_stamp": _stamp(when)}
        packed: dict[str, Raw] = {}  # by tag, so that all subscribers share one copy
        for pattern, receiver in list(self._listeners.values()):
            name = next((name for name in tags if fnmatchcase(name, pattern)), None)
            if not name or passive not in (None, isinstance(receiver, Mailbox)):
                continue
            if isinstance(receiver, Mailbox):
                packed[name] = packed.get(name) or Raw(pack(BusEvent(name, stamped)))
                receiver.put(packed[name])
            else:
                receiver(BusEvent(name, stamped))


def tags_of(event: Event) -> list[str]:
    """The tags that an event matches. A listener gets it once, under the first that fits.

    An event that a lower master fired itself must not pass for this master's or a minion's. So if
    its tag is reserved, or its data has an `id`, it appears only in Salt's `syndic/ID/` form.
    """
    if not event.path:
        return [event.tag]
    prefixed = "".join(f"syndic/{syndic}/" for syndic in reversed(event.path)) + event.tag
    nearest = f"syndic/{event.path[-1]}/{event.tag}"
    is_plain = event.origin or not (why_tag_is_refused(event.tag, "") or "id" in _data_of(event))
    return [event.tag, prefixed, nearest] if is_plain else [prefixed, nearest]


def start_tag(minion: str) -> str:
    return f"salt/minion/{minion}/start"


def sender_of(event: BusEvent, tag: str) -> str | None:
    """The minion that sent an event, if the tag is `tag` with that minion's own id for `{}`."""
    minion = event.data.get("id")
    is_its_own = event.data.get("cmd") == "_minion_event" and event.tag == tag.format(minion)
    return minion if is_its_own and isinstance(minion, str) else None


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
    except (OverflowError, ValueError, OSError):  # a minion's clock may be far off
        moment = datetime.now(UTC)
    return moment.isoformat(timespec="microseconds")
