"""The one way in from the link: decode, identify, check the key, authorize, dispatch."""

import asyncio
import time
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from saltern import __version__
from saltern.config.identity import is_valid_id
from saltern.daemon.requests import Table
from saltern.errors import LinkError, NotPermittedError, SalternError, StoreError
from saltern.link.hub import Connection
from saltern.link.pacing import clock
from saltern.logs import Log, Throttled
from saltern.master.bus import start_tag
from saltern.master.core import Core
from saltern.master.fleet.directory import MAX_DEPTH
from saltern.master.fleet.presence import Presence
from saltern.master.fleet.sessions import Session
from saltern.messages.base import MAX_MESSAGE_BYTES, Answer, Call
from saltern.messages.codec import unpack
from saltern.messages.events import Event, why_tag_is_refused
from saltern.messages.hierarchy import Roster
from saltern.messages.jobs import LEDGER_STATES, Result
from saltern.messages.link import (
    Deliver,
    Delivered,
    GrainsChanged,
    Heartbeat,
    NotUnderstood,
    Progress,
    Revealed,
    Upward,
)
from saltern.store.jobs import DIRECT

log = Log(__name__)

MAX_CALLS_FOR_A_SESSION = 256

_NOT_ITS_OWN = "is outside its grant, or is accepted here directly"
_EVERYONE = ("minion", "call", "syndic")
_A_MINION_MAY_REPORT = LEDGER_STATES | {"running", "unknown", "lost"}


def _read(data: bytes, session: Session | None) -> Upward:
    try:
        message: Upward = unpack(data, Upward)
    except LinkError as error:
        if session:
            session.send(NotUnderstood(str(error), __version__))
        raise
    return message


class Gate:
    def __init__(self, core: Core, presence: Presence, requests: Table[Session]) -> None:
        self._core, self._presence, self._requests = core, presence, requests
        self._complaints = Throttled(log)
        self._table: dict[type, tuple[tuple[str, ...], Callable[[Session, Any], object]]] = {
            Heartbeat: (_EVERYONE, presence.heartbeat),
            Deliver: (_EVERYONE, self._deliver),
            NotUnderstood: (_EVERYONE, self._note_not_understood),
            Call: (("minion", "call"), self._call),
            GrainsChanged: (("minion",), presence.grains_changed),
            Progress: (("minion", "syndic"), self._pass_to_watchers),
            Revealed: (("minion", "syndic"), self._pass_to_watchers),
            Roster: (("syndic",), lambda s, roster: core.directory.take_roster(s.id, roster)),
        }

    def is_accepted(self, key: bytes) -> bool:
        return self._core.keyring.identify(key) is not None

    def departed(self, connection: Connection) -> None:
        self._presence.departed(connection)

    def received(self, connection: Connection, data: bytes) -> None:
        record = self._core.keyring.identify(connection.key)
        if record is None:
            self._presence.refuse(connection, "it no longer accepts this key")
            return
        try:
            if len(data) > MAX_MESSAGE_BYTES:
                raise LinkError(f"{len(data)} bytes is over the limit of {MAX_MESSAGE_BYTES}")
            session = self._core.sessions.on(connection)
            message = _read(data, session)
            if session is None:
                self._presence.greet(connection, record, message)
                self._refuse_if_undone(connection)
                return
            session.heard, session.silent_checks = clock(), 0
            entry = self._table.get(type(message))
            if entry is None or session.role not in entry[0]:
                raise NotPermittedError(f"a {session.role} may not send {type(message).__name__}")
            entry[1](session, message)
            if isinstance(message, Roster | GrainsChanged):
                self._refuse_if_undone(connection)
        except StoreError:
            self._presence.refuse(connection, "it cannot write to its store")
        except SalternError as error:
            self._complain(record.id, error)

    def _refuse_if_undone(self, connection: Connection) -> None:
        """What has no receipt is said again only in a new session."""
        self._core.store.db.after_commit(
            lambda: None,
            lambda _: self._presence.refuse(connection, "it cannot write to its store"),
        )

    def _complain(self, node_id: str, error: SalternError) -> None:
        self._complaints.warning(node_id, "Dropped a message from %s: %s", node_id, error)

    def _note_not_understood(self, session: Session, note: NotUnderstood) -> None:
        text = "%s (Saltern %.64s) dropped a message from this master: %.300s"
        self._complaints.warning(session.id, text, session.id, note.version, note.problem)

    def _call(self, session: Session, call: Call) -> None:
        async def send(answer: Answer) -> None:
            session.send(answer)

        if len(session.calls) >= MAX_CALLS_FOR_A_SESSION:
            self._presence.refuse(session.connection, "too many requests at once")
            raise LinkError(f"more than {MAX_CALLS_FOR_A_SESSION} requests at once")
        session.calls.start(self._requests.answer(session, call, send))

    def _deliver(self, session: Session, delivery: Deliver) -> None:
        item = delivery.item
        try:
            item.path = self._path(session, item.path)
            if isinstance(item, Result):
                self._take_result(session, item)
            else:
                self._take_event(session, item)
        except NotPermittedError as error:
            self._complain(session.id, error)  # and acknowledged, or it would come for ever
        if delivery.number:
            self._acknowledge(session, delivery.number)

    def _acknowledge(self, session: Session, number: int) -> None:
        def send_receipts() -> None:
            numbers, session.receipts = session.receipts, []
            session.send(Delivered(numbers))

        def note_receipt() -> None:
            if not session.receipts:
                asyncio.get_running_loop().call_soon(send_receipts)
            session.receipts.append(number)

        self._core.store.db.after_commit(
            note_receipt,
            lambda _: self._presence.refuse(session.connection, "it cannot write to its store"),
        )

    @staticmethod
    def _path(session: Session, claimed: list[str]) -> list[str]:
        if session.role != "syndic":
            return []
        if len(claimed) >= MAX_DEPTH:
            raise NotPermittedError(f"it came through more than {MAX_DEPTH} syndics")
        if not all(map(is_valid_id, claimed)):
            raise NotPermittedError("its path holds something that is no id")
        return [*claimed, session.id]

    def _take_result(self, session: Session, result: Result) -> None:
        core, via = self._core, session.id if session.role == "syndic" else DIRECT
        if via == DIRECT:
            result.minion = session.id
            if result.state not in _A_MINION_MAY_REPORT:
                raise NotPermittedError(f"a minion may not report '{result.state}'")
        if result.job is None:
            core.dispatcher.report(via, result)
        elif via != DIRECT and not self._may_speak_for(via, result.minion):
            raise NotPermittedError(f"{result.minion:.255} {_NOT_ITS_OWN}")
        elif result.state not in LEDGER_STATES:
            raise NotPermittedError("a minion's own job is reported when it is over")
        elif core.dispatcher.report_own(via, result):
            core.store.outbox.put(result, core.parents)

    def _may_speak_for(self, syndic: str, minion: str) -> bool:
        """A glob also matches `web/x.paris`, which in a tag would read as `web`."""
        return is_valid_id(minion) and self._core.directory.may_speak_for(syndic, minion)

    def _take_event(self, session: Session, event: Event) -> None:
        relayed = session.role == "syndic"
        if not relayed:
            event.origin = session.id
        elif event.origin and not self._may_speak_for(session.id, event.origin):
            raise NotPermittedError(f"{event.origin:.255} {_NOT_ITS_OWN}")
        vouched = relayed and (not event.origin or event.tag == start_tag(event.origin))
        if not event.tag.isprintable():
            raise NotPermittedError("its event's tag holds control characters")
        if not vouched and (reason := why_tag_is_refused(event.tag, event.origin)):
            raise NotPermittedError(reason)
        self._core.bus.accept(replace(event, time=min(event.time, time.time())))

    def _pass_to_watchers(self, session: Session, note: Progress | Revealed) -> None:
        via = session.id if session.role == "syndic" else DIRECT
        note.minion = note.minion if via else session.id
        target = self._core.store.jobs.target(note.jid, note.minion)
        if target and via in target.routes and target.routes[via].epoch:
            self._core.watchers.note(self._core.dispatcher.record(note.jid), note)
