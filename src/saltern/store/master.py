"""A master's store: everything that it must remember, apart from keys."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from saltern.config import MasterConfig
from saltern.messages.events import Event
from saltern.messages.health import THE_MASTER
from saltern.store import epochs, own_jobs, revisions, rollouts
from saltern.store.disk_reserve import DiskReserve
from saltern.store.event_stream import EventStream
from saltern.store.jobs import JobStore
from saltern.store.minions import MinionStore
from saltern.store.outbox import DEFAULT_LIMIT, RETENTION
from saltern.store.place import FilePlace, Place, PostgresPlace
from saltern.store.shared import shared_database
from saltern.store.spool import Spool
from saltern.store.sqlite import SqliteDatabase

if TYPE_CHECKING:
    from saltern.store.postgres import PostgresDatabase

MIGRATIONS = [
    """
    CREATE TABLE identity (
        epoch TEXT NOT NULL,
        age REAL NOT NULL,
        events INTEGER NOT NULL,
        commits INTEGER NOT NULL
    );
    INSERT INTO identity VALUES (lower(hex(randomblob(16))), 0, 0, 0);
    CREATE TABLE jobs (
        jid TEXT PRIMARY KEY,
        function TEXT NOT NULL,
        settled REAL NOT NULL,
        record BLOB NOT NULL
    );
    CREATE INDEX jobs_by_age ON jobs (settled);
    CREATE TABLE targets (
        jid TEXT NOT NULL,
        minion TEXT NOT NULL,
        state TEXT NOT NULL,
        is_open BOOLEAN NOT NULL,
        due REAL,
        routes BLOB NOT NULL,
        created REAL NOT NULL,
        updated REAL NOT NULL,
        result BLOB NOT NULL,
        PRIMARY KEY (jid, minion)
    );
    CREATE INDEX open_targets ON targets (minion) WHERE is_open;
    CREATE INDEX due_targets ON targets (due) WHERE due IS NOT NULL;
    CREATE TABLE members (
        via TEXT NOT NULL,
        name TEXT NOT NULL,
        member BLOB NOT NULL,
        PRIMARY KEY (via, name)
    );
    CREATE TABLE facts (
        name TEXT NOT NULL,
        minion TEXT NOT NULL,
        value BLOB NOT NULL,
        PRIMARY KEY (name, minion)
    );
    CREATE INDEX facts_by_minion ON facts (minion);
    CREATE TABLE seen_events (
        origin TEXT NOT NULL,
        epoch TEXT NOT NULL,
        first INTEGER NOT NULL,
        last INTEGER NOT NULL,
        updated REAL NOT NULL,
        PRIMARY KEY (origin, epoch, first)
    ) WITHOUT ROWID;
    CREATE TABLE tokens (hash TEXT PRIMARY KEY, expire REAL NOT NULL, holder BLOB NOT NULL);
    CREATE TABLE outbox (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        audience TEXT NOT NULL,
        is_result BOOLEAN NOT NULL,
        born REAL NOT NULL,
        item BLOB NOT NULL
    )
    """,
    f"""{epochs.MIGRATION.rstrip()};
    CREATE INDEX unreachable_targets ON targets (minion) WHERE state = 'unreachable'
    """,
    own_jobs.MIGRATION,
    f"{revisions.MIGRATION};{rollouts.MIGRATION}",
]


def store_path(config: MasterConfig) -> str:
    return os.path.join(config.cachedir, "store.db")


class MasterStore:
    def __init__(self, place: "str | PostgresDatabase", outbox_limit: int = DEFAULT_LIMIT) -> None:
        """`place` is a file of its own, or the database that a cluster shares."""
        self.shared = None if isinstance(place, str) else place
        self.db = SqliteDatabase(place, MIGRATIONS) if isinstance(place, str) else place
        self.holder = str(int.from_bytes(os.urandom(4)) >> 1)  # this process, among the masters
        if self.shared:
            self.shared.migrate("store", MIGRATIONS)
        self.epoch: str = self.db.row("SELECT epoch FROM identity")[0]
        self.jobs = JobStore(self.db)
        self.own_jobs = own_jobs.OwnJobs(self.db, self.jobs)
        self.minions = MinionStore(self.db)
        self.revisions = revisions.RevisionStore(self.db)
        self.rollouts = rollouts.RolloutStore(self.db)
        self.outbox = Spool(self.db, outbox_limit)
        self.epochs, self.events = epochs.Epochs(self.db), EventStream(self.epoch)
        self.place: Place = PostgresPlace(self.db) if self.shared else FilePlace(self.db)

    @classmethod
    def of(cls, config: MasterConfig) -> "MasterStore":
        return cls(shared_database(config) or store_path(config), config.outbox_max_bytes)

    def reserve_space(self) -> None:
        """For the master itself, now and then: keep what it needs to recover from a full disk."""
        if isinstance(self.db, SqliteDatabase):
            reserve = DiskReserve(os.path.dirname(self.db.name))
            reserve.allocate()
            self.db.make_room = reserve.release

    def detect_lost_commits(self) -> None:
        """For the master itself, before it uses the epoch."""
        from saltern.store.recovery import detect_lost_commits

        if isinstance(self.db, SqliteDatabase) and detect_lost_commits(self.db, "job store"):
            self.epoch = self.db.row("SELECT epoch FROM identity")[0]
            self.events = EventStream(self.epoch)
            self.mark_as_copy()

    def mark_as_copy(self) -> None:
        """Have the master that next uses this store treat it as restored from a backup."""
        self.db.write("UPDATE place SET files = 'a copy'")
        self.db.commit()

    def resume(self, on_restored: Callable[[], object]) -> epochs.Start:
        """For the master itself. What `on_restored` writes is committed with the verdict."""
        if not self.epochs.is_at(self.place):
            self.minions.set_fact(THE_MASTER, epochs.RESTORED_NOTE, b"yes")
            self.rollouts.mark_restored()
            on_restored()
        return self.epochs.resume(self.place)

    def first_sight(self, event: Event, now: float) -> bool:
        """Remember an event, and tell whether it is new.

        Numbers are kept as runs, so an origin that sends in order takes one row for good.
        """
        source, number = (event.origin, event.epoch), event.number
        where = "WHERE origin = ? AND epoch = ? AND first"
        query = f"SELECT first, last FROM seen_events {where} <= ? ORDER BY first DESC LIMIT 1"
        first, last = self.db.row(query, *source, number) or (number, -2)
        if number <= last:
            return False
        start = first if number == last + 1 else number
        self.db.write(
            "INSERT INTO seen_events VALUES (?1, ?2, ?3, ?4, ?5) "
            "ON CONFLICT (origin, epoch, first) DO UPDATE SET last = ?4, updated = ?5",
            *source,
            start,
            number,
            now,
        )
        return True

    def forget_old_events(self, origin: str, keep: int) -> None:
        """Keep only the newest runs of an origin that numbers its events out of order."""
        self.db.write(
            "DELETE FROM seen_events WHERE origin = ?1 AND updated <= (SELECT updated FROM "
            "seen_events WHERE origin = ?1 ORDER BY updated DESC LIMIT 1 OFFSET ?2)",
            origin,
            keep,
        )

    def advance_age(self, seconds: float, now: float) -> None:
        """Keep the outbox, and the memory of events, to their retention."""
        self.db.write("UPDATE identity SET age = age + ?", seconds)
        self.db.write("DELETE FROM seen_events WHERE updated < ?", now - RETENTION)
        self.outbox.expire()
