"""Opening and closing sessions, including those of cloned hosts and of revoked keys."""

import asyncio
import contextlib
from collections.abc import Callable

from saltern.daemon.running import Tasks
from saltern.errors import LinkError, StoreError
from saltern.link.hub import Connection
from saltern.link.pacing import clock
from saltern.logs import Log, Throttled
from saltern.master.bus import Bus
from saltern.master.fleet.keyring import KeyRing
from saltern.master.fleet.membership import Membership
from saltern.master.fleet.renewal import Renewals
from saltern.master.fleet.sessions import Session, Sessions, Transport
from saltern.messages.base import Message
from saltern.messages.codec import pack
from saltern.messages.link import Hello, Probe, Refused, Standby, Welcome
from saltern.store.database import Database
from saltern.store.keys import KeyRecord

log = Log(__name__)

MAX_SESSIONS_FOR_A_KEY = 64
STORE_FAILED = "it cannot write to its store"
_PROBE_TIMEOUT = 3.0


class Presence:
    transport: Transport  # set once the master listens

    def __init__(
        self,
        keyring: KeyRing,
        sessions: Sessions,
        membership: Membership,
        db: Database,
        bus: Bus,
        tasks: Tasks,
        make_welcome: Callable[[], Welcome],
    ) -> None:
        self._keyring, self._sessions, self._membership = keyring, sessions, membership
        self._db, self._bus, self._tasks, self._make_welcome = db, bus, tasks, make_welcome
        self._throttled_log = Throttled(log, interval=600)
        # Connections that wait while the session that already uses their key is probed.
        self._duplicates: set[Connection] = set()
        self.renewals = Renewals(sessions, lambda each: self.transport.disconnect(each))

    def greet(self, connection: Connection, record: KeyRecord, hello: Message) -> None:
        """Handle the first message on a connection."""
        is_first = not self._is_in_use(connection)
        if is_first and isinstance(hello, Standby):
            self.renewals.stand_by(connection, record.id, hello)
            return
        if not (is_first and isinstance(hello, Hello) and hello.epoch):
            self.refuse(connection, "a session must begin with one greeting")
            raise LinkError("it did not begin with a greeting")
        if hello.role == "syndic" and (need := self._keyring.missing_for_syndic(record.id)):
            message = "%s may not be a syndic without %s"
            self._throttled_log.warning(record.id, message, record.id, need)
            self.refuse(connection, f"it does not allow this syndic: that needs {need}")
            self._membership.syndic_refused(record.id, f"Its master refuses it: it needs {need}.")
        elif len(self._sessions.of(record.id)) >= MAX_SESSIONS_FOR_A_KEY:
            self.refuse(connection, "this key has too many sessions")
        elif hello.role != "call" and (existing := self._sessions.find(record.id, hello.role)):
            self._duplicates.add(connection)
            self._tasks.start(self._resolve_duplicate(existing, connection, record, hello))
        else:
            self._open(Session(self.transport, connection, record.id, hello), record, hello)

    def refuse(self, connection: Connection, reason: str) -> None:
        self.transport.send(connection, pack(Refused(reason)))
        if session := self._sessions.on(connection):
            session.end_cause = f"Its master ended the link: {reason}."
        self.departed(connection)
        # The delay lets the reason be sent. The connection has no session in the meantime.
        asyncio.get_running_loop().call_later(0.2, self.transport.disconnect, connection)

    def departed(self, connection: Connection) -> None:
        self._duplicates.discard(connection)
        self.renewals.departed(connection)
        if not (session := self._sessions.remove(connection)):
            return
        self.renewals.drop_spare(session)
        session.calls.cancel()
        if session.role != "call":
            log.info("The %s %s has left", session.role, session.id)
            with contextlib.suppress(StoreError):  # written again when the store is back
                self._membership.left(session)

    def key_changed(self, old: KeyRecord | None, new: KeyRecord | None) -> None:
        if old and (not new or new.key != old.key):
            for session in self._sessions.of(old.id):
                self.refuse(session.connection, "it no longer accepts this key")
        elif old and new and old.syndic_grant != new.syndic_grant:
            for session in self._sessions.of(old.id):
                if session.role == "syndic":
                    self.refuse(session.connection, "this syndic's grant has changed")
        if record := old or new:
            self._membership.key_changed(record.id)

    def drop_idle_connections(self) -> None:
        """Close the connections that have not opened a session."""
        self.transport.drop_idle(self._is_in_use)

    def stop(self) -> None:
        """End every session. Jobs in progress are dealt with when the master starts again."""
        for session in self._sessions:
            self._sessions.remove(session.connection)
            session.calls.cancel()

    def _is_in_use(self, connection: Connection) -> bool:
        is_waiting = connection in self._duplicates or self.renewals.is_spare(connection)
        return is_waiting or bool(self._sessions.on(connection))

    def _open(self, session: Session, record: KeyRecord, hello: Hello) -> None:
        self._sessions.add(session)
        welcome, rival = self._make_welcome(), None
        if hello.process and session.role != "call":
            rival = self._membership.review(session, hello, welcome)
            # The node must not learn of a session that this master could still forget.
            self._db.after_commit(
                lambda: session.send(welcome),
                lambda _: self.refuse(session.connection, STORE_FAILED),
            )
        else:
            session.send(welcome)
        self._keyring.announce(record)
        if session.role == "call":
            return
        log.info("The %s %s has linked from %s", session.role, session.id, session.address)
        if session.role == "syndic":
            session.send(Probe())  # to learn its round trip now; a minion's can wait
        self._membership.joined(session, hello)
        if rival is not None:
            self._report_clone(session, [session.address, rival], hello)
        if hello.starting:
            self._bus.fire_start(session.id, session.role)

    async def _resolve_duplicate(
        self, existing: Session, connection: Connection, record: KeyRecord, hello: Hello
    ) -> None:
        """A key is in use twice: a clone if the old session answers a probe, or else a restart."""
        probed_at, new = clock(), Session(self.transport, connection, record.id, hello)
        # A clone of a running machine has the same instance, but not the same address.
        is_same = (existing.instance, existing.address) == (new.instance, new.address)
        if not is_same and existing.send(Probe()):
            while self._sessions.on(existing.connection) and clock() < probed_at + _PROBE_TIMEOUT:
                if existing.last_message_at > probed_at:
                    reason = f"this key is in use at {existing.address}; is it a clone?"
                    self.refuse(connection, reason)
                    self._report_clone(existing, [existing.address, new.address], hello)
                    return
                await asyncio.sleep(0.02)
        existing.disconnect()
        self.departed(existing.connection)
        if connection in self._duplicates:
            self._duplicates.remove(connection)
            is_taken = self._sessions.find(record.id, hello.role)
            if self._keyring.identify(record.key) and not is_taken:
                self._open(new, record, hello)
            else:
                self.transport.disconnect(connection)

    def _report_clone(self, linked: Session, addresses: list[str], hello: Hello) -> None:
        message = "The key of %s is in use twice, at %s and at %s: was the host cloned?"
        if self._throttled_log.warning(("clone", linked.id), message, linked.id, *addresses):
            data = {"result": False, "act": "clone", "id": linked.id, "addresses": addresses}
            self._bus.fire("salt/auth", data)
        self._membership.contested(linked, addresses, hello.retry_within)
