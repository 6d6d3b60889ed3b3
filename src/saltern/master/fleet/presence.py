"""The beginning and end of sessions: greetings, heartbeats, clones and revoked keys."""

import asyncio
import contextlib
import time
from collections.abc import Callable

from msgspec.structs import replace

from saltern import __version__
from saltern.errors import LinkError, StoreError
from saltern.link.hub import Connection
from saltern.link.pacing import clock
from saltern.logs import Log, Throttled
from saltern.master.bus import start_tag
from saltern.master.core import Core
from saltern.master.fleet.sessions import Carrier, Session
from saltern.messages.base import PROTOCOL_VERSION, Message
from saltern.messages.codec import pack
from saltern.messages.hierarchy import Member
from saltern.messages.link import (
    TREE_SETTINGS,
    GrainsChanged,
    Heartbeat,
    HeartbeatEcho,
    Hello,
    Probe,
    Refused,
    Welcome,
)
from saltern.store.keys import KeyRecord

log = Log(__name__)

MAX_SESSIONS_FOR_A_KEY = 64
_HEARTBEATS_PER_SECOND = 100  # for the whole fleet; a larger one beats more slowly
_MISSED_HEARTBEATS = 2  # and then one probe
_PROBE_PATIENCE = 3.0


class Presence:
    hub: Carrier

    def __init__(self, core: Core, has_custom_grains: Callable[[], bool]) -> None:
        self._core, self._has_custom_grains = core, has_custom_grains
        self._complaints = Throttled(log, interval=600)
        self._contested: set[Connection] = set()
        self._settings = {
            name: getattr(core.config, name) for name in TREE_SETTINGS if name in core.config.raw
        }
        core.keyring.on_change = self._key_changed

    @property
    def heartbeat_interval(self) -> float:
        crowded = len(self._core.sessions) / _HEARTBEATS_PER_SECOND
        return max(self._core.config.heartbeat_interval, crowded)

    def greet(self, connection: Connection, record: KeyRecord, hello: Message) -> None:
        core = self._core
        if not isinstance(hello, Hello) or not hello.epoch or connection in self._contested:
            self.refuse(connection, "a session must begin with one greeting")
            raise LinkError("it did not begin with a greeting")
        if hello.role == "syndic" and core.keyring.syndic_grant(record.id) is None:
            need = (
                f"salt-key --syndic {record.id}" if core.config.order_masters else "order_masters"
            )
            self._complaints.warning(
                record.id, "%s may not be a syndic without %s", record.id, need
            )
            self.refuse(connection, f"it does not allow this syndic: that needs {need}")
        elif len(core.sessions.of(record.id)) >= MAX_SESSIONS_FOR_A_KEY:
            self.refuse(connection, "this key has too many sessions")
        elif hello.role != "call" and (rival := core.sessions.find(record.id, hello.role)):
            self._contested.add(connection)
            core.tasks.start(self._contest(rival, connection, record, hello))
        else:
            self._welcome(Session(self.hub, connection, record.id, hello), record, hello)

    def refuse(self, connection: Connection, reason: str) -> None:
        self.hub.send(connection, pack(Refused(reason)))
        self.departed(connection)
        # A moment for the reason to leave. Nothing that it sends meanwhile has a session.
        asyncio.get_running_loop().call_later(0.2, self.hub.disconnect, connection)

    def departed(self, connection: Connection) -> None:
        core = self._core
        self._contested.discard(connection)
        if not (session := core.sessions.remove(connection)):
            return
        session.calls.cancel()
        if session.role != "call":
            log.info("The %s %s has left", session.role, session.id)
            with contextlib.suppress(StoreError):  # put right when the store is back
                self._record_departure(session)

    def _record_departure(self, session: Session) -> None:
        core = self._core
        core.company.catch_up()
        member = core.directory.own(session.name)
        if member and member.holder != core.store.holder:
            # It has moved to another master, and may have missed what was sent from here.
            core.dispatcher.linked(*session.route)
            return
        self._update(session, connected=False, since=time.time())
        if session.role == "syndic":
            core.directory.set_syndic_linked(session.id, False)
        core.dispatcher.unlinked(*session.route)

    def stop(self) -> None:
        """End every session. The next start accounts for the jobs that were under way."""
        for session in self._core.sessions:
            self._core.sessions.remove(session.connection)
            session.calls.cancel()

    def heartbeat(self, session: Session, beat: Heartbeat) -> None:
        session.read_clock(beat.clock)
        session.send(HeartbeatEcho(beat.clock, self.heartbeat_interval))
        session.beats += 1
        if session.role == "call":
            return
        if beat.round_trip is None and session.beats == 1:
            session.send(Probe())  # its next beat tells how long this one took
        elif beat.round_trip is not None and 0 <= beat.round_trip < 3600:
            self._note_round_trip(session, beat.round_trip)

    def _note_round_trip(self, session: Session, seconds: float) -> None:
        """Each change is stored and passed up, so a minion's is noted only once a session."""
        syndic = self._core.directory.own(f"{session.id}/syndic")
        before = syndic.round_trip if syndic and session.role == "syndic" else None
        has_moved = before is not None and abs(seconds - before) > 0.005 + before / 4
        if has_moved or not session.is_measured:
            session.is_measured = True
            self._update(session, round_trip=seconds)

    def grains_changed(self, session: Session, change: GrainsChanged) -> None:
        self._update(session, grains=change.grains)

    async def drop_silent_sessions(self) -> None:
        """Counting checks, not seconds, forgives the time that this master itself was stopped."""
        core, awaited = self._core, set[str]()
        while True:
            await asyncio.sleep(core.config.heartbeat_interval)
            with contextlib.suppress(StoreError):
                awaited = core.store.jobs.awaited_minions()
            # A large fleet beats slowly, but a job must not wait that long on a dead link.
            slowness = self.heartbeat_interval / core.config.heartbeat_interval
            for session in core.sessions:
                session.silent_checks += 1
                is_urgent = session.role != "minion" or session.id in awaited
                if session.silent_checks <= _MISSED_HEARTBEATS * (1 if is_urgent else slowness):
                    session.is_probed = False
                elif session.is_probed:
                    log.warning("The %s %s has stopped answering", session.role, session.id)
                    session.disconnect()
                else:
                    session.is_probed = session.send(Probe())
            self.hub.drop_idle(lambda c: c in self._contested or bool(self._core.sessions.on(c)))

    def _welcome(self, session: Session, record: KeyRecord, hello: Hello) -> None:
        core = self._core
        core.sessions.add(session)
        welcome = Welcome(core.store.epoch, self.heartbeat_interval, PROTOCOL_VERSION, __version__)
        welcome.settings, welcome.has_custom_grains = self._settings, self._has_custom_grains()
        session.send(welcome)
        core.keyring.announce(record)
        if session.role == "call":
            return
        is_syndic = session.role == "syndic"
        log.info("The %s %s has linked from %s", session.role, session.id, session.address)
        member = Member(session.id, is_syndic, True, time.time(), hello.version, None, hello.grains)
        core.company.catch_up()
        core.directory.update(replace(member, holder=core.store.holder, epoch=hello.epoch))
        if is_syndic:
            core.directory.set_syndic_linked(session.id, True)
            core.directory.touch([session.id])
            session.send(Probe())  # for its round trip, which a minion gives at its own pace
        core.dispatcher.linked(*session.route)
        if hello.starting and is_syndic:
            core.bus.fire(f"salt/syndic/{session.id}/start", {"id": session.id})
        elif hello.starting:
            started = f"Minion {session.id} started at {time.asctime()}"
            core.bus.fire_as(session.id, start_tag(session.id), started)

    async def _contest(
        self, rival: Session, connection: Connection, record: KeyRecord, hello: Hello
    ) -> None:
        """A key is in use twice. That is a restart if the old session is dead, and else a clone."""
        core, asked = self._core, clock()
        newcomer = Session(self.hub, connection, record.id, hello)
        if rival.instance != hello.instance and rival.send(Probe()):
            while core.sessions.on(rival.connection) and clock() < asked + _PROBE_PATIENCE:
                if rival.heard > asked:
                    self._report_clone(rival, newcomer)
                    self.refuse(
                        connection, f"this key is in use at {rival.address}; is it a clone?"
                    )
                    return
                await asyncio.sleep(0.02)
        rival.disconnect()
        self.departed(rival.connection)
        if connection in self._contested:
            self._contested.remove(connection)
            if core.keyring.identify(record.key) and not core.sessions.find(record.id, hello.role):
                self._welcome(newcomer, record, hello)
            else:
                self.hub.disconnect(connection)

    def _report_clone(self, first: Session, second: Session) -> None:
        addresses = [first.address, second.address]
        message = "The key of %s is in use twice, at %s and at %s: was the host cloned?"
        if self._complaints.warning(("clone", first.id), message, first.id, *addresses):
            data = {"result": False, "act": "clone", "id": first.id, "addresses": addresses}
            self._core.bus.fire("salt/auth", data)

    def _update(self, session: Session, **changes: object) -> None:
        self._core.company.catch_up()
        if member := self._core.directory.own(session.name):
            self._core.directory.update(replace(member, **changes))

    def _key_changed(self, old: KeyRecord | None, new: KeyRecord | None) -> None:
        core = self._core
        if old and (not new or new.key != old.key):
            for session in core.sessions.of(old.id):
                self.refuse(session.connection, "it no longer accepts this key")
        elif old and new and old.syndic_grant != new.syndic_grant:
            for syndic in (each for each in core.sessions.of(old.id) if each.role == "syndic"):
                self.refuse(syndic.connection, "this syndic's grant has changed")
        changed = [record.id for record in (old, new) if record][:1]
        core.follow_keys(changed)
        core.directory.touch(changed)
