"""The one way in from the link: decode, identify, check the key, authorize, dispatch."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Any, get_args
from weakref import WeakValueDictionary

from saltern import __version__
from saltern.daemon.requests import Table
from saltern.errors import LinkError, NotPermittedError, SalternError, StoreError
from saltern.link.hub import Connection
from saltern.link.keys import fingerprint
from saltern.link.pacing import clock
from saltern.logs import Log, Throttled
from saltern.master.fleet.keyring import KeyRing
from saltern.master.fleet.presence import STORE_FAILED, Presence
from saltern.master.fleet.sessions import Session, Sessions
from saltern.messages.base import MAX_MESSAGE_BYTES, Answer, Call
from saltern.messages.codec import kind_of, unpack
from saltern.messages.files import FileRequest
from saltern.messages.hierarchy import Roster
from saltern.messages.link import (
    Deliver,
    GrainsChanged,
    Heartbeat,
    Hello,
    NotUnderstood,
    Progress,
    Revealed,
    Role,
    Switch,
    Upward,
)
from saltern.store.database import Database

log = Log(__name__)

MAX_CALLS_FOR_A_SESSION = 256
MAX_CALL_BYTES_FOR_A_SESSION = 2 * MAX_MESSAGE_BYTES
_FILE_READS_AT_ONCE = 8
_FILE_REQUESTS = {kind.__struct_config__.tag for kind in get_args(FileRequest)}

_WHO_MAY_SEND: dict[type, tuple[Role, ...]] = {
    Heartbeat: ("minion", "call", "syndic"),
    Deliver: ("minion", "call", "syndic"),
    NotUnderstood: ("minion", "call", "syndic"),
    Call: ("minion", "call"),
    GrainsChanged: ("minion",),
    Switch: ("minion",),
    Progress: ("minion", "syndic"),
    Revealed: ("minion", "syndic"),
    Roster: ("syndic",),
}

MessageHandlers = Mapping[type, Callable[[Session, Any], object]]


class _OpenCalls:
    """The requests of one session that have no answer yet."""

    def __init__(self) -> None:
        self.size = 0
        self.file_reads = asyncio.Semaphore(_FILE_READS_AT_ONCE)


class Gate:
    """`requests` answers each Call. `handlers` take the messages that get no answer."""

    def __init__(
        self,
        keyring: KeyRing,
        sessions: Sessions,
        presence: Presence,
        db: Database,
        requests: Table[Session],
        handlers: MessageHandlers,
    ) -> None:
        self._keyring, self._sessions, self._presence = keyring, sessions, presence
        self._db, self._requests = db, requests
        self._handlers = {**handlers, Call: self._call, NotUnderstood: self._log_not_understood}
        self._open_calls: WeakValueDictionary[Session, _OpenCalls] = WeakValueDictionary()
        self._throttled_log = Throttled(log)

    def is_accepted(self, key: bytes) -> bool:
        return self._keyring.identify(key) is not None

    def name_of(self, key: bytes) -> str:
        record = self._keyring.identify(key)
        return record.id if record else fingerprint(key)

    def departed(self, connection: Connection) -> None:
        self._presence.departed(connection)

    def received(self, connection: Connection, data: bytes) -> None:
        record = self._keyring.identify(connection.key)
        if record is None:
            self._presence.refuse(connection, "it no longer accepts this key")
            return
        try:
            session = self._sessions.on(connection)
            message = _decode(data, session)
            if session is None:
                self._presence.greet(connection, record, message)
            else:
                self._dispatch(session, message)
            if isinstance(message, Hello | Roster | GrainsChanged):
                self._refuse_if_commit_fails(session, connection)
        except StoreError:
            self._presence.refuse(connection, STORE_FAILED)
        except SalternError as error:
            self._throttled_log.warning(
                record.id, "Dropped a message from %s: %s", record.id, error
            )

    def _dispatch(self, session: Session, message: Upward) -> None:
        session.last_message_at, session.silent_checks = clock(), 0
        if session.role not in _WHO_MAY_SEND.get(type(message), ()):
            raise NotPermittedError(f"a {session.role} may not send {type(message).__name__}")
        if isinstance(message, Heartbeat | Deliver):
            session.heard = message.heard
        self._handlers[type(message)](session, message)

    def _refuse_if_commit_fails(self, session: Session | None, connection: Connection) -> None:
        """These messages get no receipt, so only a new session makes the node send them again."""

        def refuse(_: object) -> None:
            self._presence.refuse(session.connection if session else connection, STORE_FAILED)

        self._db.after_commit(lambda: None, refuse)

    def _log_not_understood(self, session: Session, note: NotUnderstood) -> None:
        text = "%s (Saltern %.64s) dropped a message from this master: %.300s"
        self._throttled_log.warning(session.id, text, session.id, note.version, note.problem)

    def _call(self, session: Session, call: Call) -> None:
        calls = self._open_calls.setdefault(session, _OpenCalls())
        if len(session.calls) >= MAX_CALLS_FOR_A_SESSION:
            self._presence.refuse(session.connection, "too many requests at once")
            raise LinkError(f"more than {MAX_CALLS_FOR_A_SESSION} requests at once")
        if calls.size > MAX_CALL_BYTES_FOR_A_SESSION:
            self._presence.refuse(session.connection, "too many bytes of requests at once")
            raise LinkError(f"more than {MAX_CALL_BYTES_FOR_A_SESSION} bytes of requests at once")
        calls.size += len(call.request)
        session.calls.start(self._answer(session, call, calls))

    async def _answer(self, session: Session, call: Call, calls: _OpenCalls) -> None:
        async def send(answer: Answer) -> None:
            session.send(answer)

        try:
            if not _reads_files(call):
                await self._requests.answer(session, call, send)
                return
            # A slow link makes files wait on the disk, and not in memory.
            async with calls.file_reads:
                while self._presence.transport.is_congested(session.connection):
                    await asyncio.sleep(0.02)  # ZeroMQ does not tell when it has sent something
                await self._requests.answer(session, call, send)
        finally:
            calls.size -= len(call.request)


def _reads_files(call: Call) -> bool:
    try:
        return kind_of(call.request) in _FILE_REQUESTS
    except LinkError:  # which `Table.answer` will report
        return False


def _decode(data: bytes, session: Session | None) -> Upward:
    if len(data) > MAX_MESSAGE_BYTES:
        raise LinkError(f"{len(data)} bytes is over the limit of {MAX_MESSAGE_BYTES}")
    try:
        message: Upward = unpack(data, Upward)
    except LinkError as error:
        if session:
            session.send(NotUnderstood(str(error), __version__))
        raise
    return message
