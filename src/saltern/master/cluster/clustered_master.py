"""One master among several that share a PostgreSQL store.

The tables are the truth. Every transaction begins by reading the feed, so what this master holds in
memory is current whenever it writes. Who is alive and who leads are advisory locks, which end with
their connection.
"""

import asyncio
import contextlib
import random
import time
from collections import defaultdict
from functools import partial

import psycopg
from msgspec import Struct
from msgspec.structs import replace

from saltern.daemon.running import Tasks
from saltern.errors import StoreError
from saltern.link.pacing import backoff
from saltern.logs import Log
from saltern.master.bus import Data
from saltern.master.cluster.single_master import Alone, Duty
from saltern.master.core import Core
from saltern.master.jobs import runner_jobs as journal
from saltern.master.jobs.dispatch import Hop
from saltern.messages.base import Message
from saltern.messages.codec import pack, unpack_value
from saltern.messages.hierarchy import Member
from saltern.messages.jobs import Result
from saltern.messages.link import Assign, Inquire, Progress
from saltern.store.feed import Feed, Happened, JobSaved, MemberChanged, Note, Send, TargetChanged
from saltern.store.jobs import DIRECT, JobRecord, Route
from saltern.store.postgres import ALIVE, CHANNEL, LEADING, PostgresDatabase

log = Log(__name__)

_WHO_IS_ALIVE = (
    f"SELECT objid::text FROM pg_locks WHERE locktype = 'advisory' AND classid = {ALIVE} "
    "AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
)
# Frees the locks of a frozen master. PostgreSQL has had the setting since release 14.
_END_IDLE_SESSION = (
    "SELECT set_config(name, '30s', false) FROM pg_settings WHERE name = 'idle_session_timeout'"
)


class _FarHop(Struct, frozen=True):
    """A node on another master's link. That master works out what to send, and the deadline."""

    feed: Feed
    member: Member

    @property
    def epoch(self) -> str:
        return self.member.epoch

    def deadline(self, seconds: float) -> float:
        return 0

    def send(self, message: Message) -> bool:
        assert isinstance(message, Assign | Inquire)
        jid = message.job.jid if isinstance(message, Assign) else message.jid
        node = self.member
        via, minions = (node.id, message.minions) if node.syndic else (DIRECT, [node.id])
        self.feed.post(Send(node.holder, jid, via, minions))
        return True


class Cluster(Alone):
    def __init__(self, core: Core, database: PostgresDatabase) -> None:
        super().__init__(core.tasks, core.sessions)
        self._core, self._db, self._holder = core, database, core.store.holder
        self._feed = Feed(database, self._holder)
        self._duties: list[Duty] = []
        self._leading: Tasks | None = None
        self._alive: set[str] = set()
        self._wake = asyncio.Event()
        database.on_begin, database.on_loss = self._read_feed, self._step_down
        core.bus.spread = self._spread
        core.directory.on_write = lambda via, name: self._feed.post(MemberChanged(via, name))
        core.dispatcher.on_job_saved = lambda: self._feed.post(JobSaved())
        core.dispatcher.observers.append(self._tell_of_target)
        core.watchers.on_unwatched = self._feed.post
        core.keyring.tells_of_changes = False
        self._join()

    def hop(self, via: str, minion: str) -> Hop | None:
        if near := super().hop(via, minion):
            return near
        self.catch_up()
        member = self._core.directory.own(f"{via}/syndic" if via else minion)
        is_far = member and member.connected and member.holder != self._holder
        return _FarHop(self._feed, member) if member and is_far else None

    def catch_up(self) -> None:
        self._db.begin()

    def while_leading(self, duty: Duty) -> None:
        self._duties.append(duty)

    async def run(self) -> None:
        self._tasks.start(self._listen())
        self._tasks.every(1, self._look_around)
        self._tasks.every(60, self._feed.prune)
        while True:
            await self._wake.wait()
            self._wake.clear()
            if not self._db.is_connected:
                await self._reconnect()
            with contextlib.suppress(StoreError):
                self._core.keyring.reload_if_changed()
                if self._leading is not None:
                    for event in self._feed.take_for_leader():
                        self._db.after_commit(partial(self._announce, event, shows=False))

    # --- Membership ---

    def _join(self) -> None:
        self._show_life()
        self._db.rows(_END_IDLE_SESSION)
        self._core.dispatcher.record.cache_clear()
        self._core.directory.reload()
        self._alive = set()
        self._wake.set()

    def _show_life(self) -> None:
        self._db.row(f"SELECT pg_try_advisory_lock({ALIVE}, {self._holder})")

    def _look_around(self) -> None:
        core = self._core
        self._wake.set()
        alive = {holder for (holder,) in self._db.rows(_WHO_IS_ALIVE)}
        if self._holder not in alive:  # its lost connection still had the lock when it rejoined
            self._show_life()
            alive.add(self._holder)
        if alive != self._alive:
            self._alive = alive
            for member in core.directory.own_members():
                self._put_right(member.name)
            core.dispatcher.recover(self._is_linked)
        if self._leading is None and self._db.row(f"SELECT pg_try_advisory_lock({LEADING}, 0)")[0]:
            log.info("This master now leads the cluster")
            self._leading, core.keyring.tells_of_changes = Tasks(), True
            for duty in self._duties:
                self._leading.start(duty())

    def _put_right(self, name: str) -> None:
        """Make a member's entry agree with this master's links, and with who is alive."""
        core = self._core
        if not (member := core.directory.own(name)):
            return
        session = core.sessions.find(member.id, "syndic" if member.syndic else "minion")
        is_held = member.connected and member.holder in self._alive - {self._holder}
        if session and not is_held and not (member.connected and member.holder == self._holder):
            linked = replace(member, connected=True, holder=self._holder, epoch=session.epoch)
            core.directory.update(linked)
            core.dispatcher.linked(*session.route)
        elif member.connected and not session and not is_held:
            core.directory.update(replace(member, connected=False, since=time.time()))

    def _is_linked(self, via: str, minion: str, route: Route) -> bool:
        return route.epoch in self._alive if via == journal.ROUTE else bool(self.hop(via, minion))

    def _step_down(self) -> None:
        self._feed.forget_unsent()
        self._core.keyring.tells_of_changes = False
        if self._leading is not None:
            self._leading.cancel()
        self._leading = None
        self._wake.set()

    async def _reconnect(self) -> None:
        failures = 0
        while not self._db.is_connected:
            await asyncio.sleep(backoff(failures, 0.2, 3, random.random()))
            failures += 1
            with contextlib.suppress(StoreError):
                self._db.resume(await asyncio.to_thread(self._db.connect))
                self._join()
                self._core.keyring.reload()
                self._core.follow_keys()
                self._look_around()
                for session in self._core.sessions:  # whatever they sent meanwhile, they send again
                    if session.role != "call":
                        self._core.dispatcher.linked(*session.route)
                self._show_watched_jobs()
        log.warning("This master can use %s again", self._db.name)

    def _show_watched_jobs(self) -> None:
        """A commit that was not confirmed may stand, and then nobody was told of its results."""
        core = self._core
        for jid in core.watchers.watched():
            for result in core.store.jobs.results(jid):
                core.watchers.show(core.dispatcher.record(jid), result)

    async def _listen(self) -> None:
        while True:
            with contextlib.suppress(psycopg.Error):
                connecting = psycopg.AsyncConnection.connect(**self._db.settings, autocommit=True)
                async with await connecting as connection:
                    await connection.execute(f"LISTEN {CHANNEL}")
                    async for _ in connection.notifies():
                        self._wake.set()
            await asyncio.sleep(1 + random.random())

    # --- The feed ---

    def _spread(self, names: list[str], data: Data, when: float) -> None:
        self._feed.post(Happened(names, pack(data), when))

    def _tell_of_target(self, _: JobRecord, result: Result) -> None:
        self._feed.post(TargetChanged(replace(result, value=b"", job=None)))

    def _read_feed(self) -> None:
        notes = [note for own, note in self._feed.news() if not own or isinstance(note, Happened)]
        for note in notes:
            if isinstance(note, MemberChanged):
                self._core.directory.reread(note.via, note.name)
            elif isinstance(note, JobSaved):
                self._core.dispatcher.record.cache_clear()
        if notes:  # the rest would cut into whatever began this transaction
            asyncio.get_running_loop().call_soon(self._act_on, notes)

    def _act_on(self, notes: list[Note]) -> None:
        core, sends = self._core, defaultdict[tuple[str, str], list[str]](list)
        with contextlib.suppress(StoreError):
            for note in notes:
                match note:
                    case Happened():
                        self._announce(note, shows=True)
                    case TargetChanged():
                        self._show(note.result)
                    case Progress() if core.watchers.is_watched(note.jid):
                        core.watchers.note(core.dispatcher.record(note.jid), note)
                    case Send() if note.holder == self._holder:
                        sends[note.jid, note.via] += note.minions
                    case MemberChanged(via="") if core.sessions.of(note.name.partition("/")[0]):
                        self._put_right(note.name)
            for (jid, via), minions in sends.items():
                core.dispatcher.chase(jid, via, minions)
            for listener in core.store.outbox.listeners:
                self._db.after_commit(listener)

    def _show(self, result: Result) -> None:
        core = self._core
        if result.returned and core.watchers.is_watched(result.jid):
            result = core.store.jobs.result(result.jid, result.minion) or result
        with contextlib.suppress(LookupError):  # pruned since
            core.dispatcher.show(core.dispatcher.record(result.jid), result)

    def _announce(self, event: Happened, shows: bool) -> None:
        data = unpack_value(event.data)
        self._core.bus.announce(
            event.names, data if isinstance(data, dict) else {}, event.time, shows
        )
