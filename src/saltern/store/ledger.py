"""A minion's record of every job that it has started or refused."""

import os
import time

from msgspec import Struct

from saltern.logs import Log
from saltern.messages.codec import pack, unpack
from saltern.messages.jobs import Job, Result
from saltern.store.outbox import DEFAULT_LIMIT, Outbox
from saltern.store.sqlite import DamagedError, SqliteDatabase

log = Log(__name__)

MIGRATIONS = [
    """
    CREATE TABLE identity (epoch TEXT NOT NULL, age REAL NOT NULL, events INTEGER NOT NULL);
    INSERT INTO identity VALUES (lower(hex(randomblob(16))), 0, 0);
    CREATE TABLE jobs (
        jid TEXT PRIMARY KEY,
        keep_until REAL NOT NULL,
        is_own INTEGER NOT NULL,
        audiences BLOB NOT NULL,
        job BLOB,
        result BLOB
    );
    CREATE TABLE outbox (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        audience TEXT NOT NULL,
        is_result BOOLEAN NOT NULL,
        item BLOB NOT NULL
    );
    CREATE TABLE notes (name TEXT PRIMARY KEY, value BLOB NOT NULL)
    """
]


class Entry(Struct):
    jid: str
    is_own: bool  # started by this minion, not sent to it
    audiences: list[str]
    job: Job | None  # kept until there is a result
    result: Result | None


class Ledger:
    """Its `age` counts only the seconds that a minion has run, so no clock step prunes an id."""

    def __init__(self, path: str, outbox_limit: int = DEFAULT_LIMIT) -> None:
        self.db = SqliteDatabase(path, MIGRATIONS)
        self.epoch: str = self.db.row("SELECT epoch FROM identity")[0]
        self.outbox = Outbox(self.db, outbox_limit)

    @classmethod
    def open(cls, path: str, outbox_limit: int = DEFAULT_LIMIT) -> "Ledger":
        """Set a damaged ledger aside. The new one has a new epoch, so no job can repeat."""
        try:
            ledger = cls(path, outbox_limit)
            if (verdict := ledger.db.row("PRAGMA quick_check(1)")[0]) == "ok":
                return ledger
            ledger.db.close()
        except DamagedError as error:
            verdict = str(error)
        aside = f"{path}.damaged-{time.strftime('%Y%m%d%H%M%S')}"
        for suffix in ("", "-wal", "-shm"):
            if os.path.exists(path + suffix):
                os.rename(path + suffix, aside + suffix)
        log.error("The ledger is damaged (%s). It is now %s; starting a new one", verdict, aside)
        return cls(path, outbox_limit)

    def find(self, jid: str) -> Entry | None:
        row = self.db.row("SELECT jid, is_own, audiences, job, result FROM jobs WHERE jid = ?", jid)
        return _entry(*row) if row else None

    def unfinished(self) -> list[Entry]:
        rows = self.db.rows(
            "SELECT jid, is_own, audiences, job, result FROM jobs WHERE result IS NULL"
        )
        return [_entry(*row) for row in rows]

    def add(
        self, jid: str, job: Job | None, audiences: list[str], keep_for: float, is_own: bool = False
    ) -> None:
        self.db.write(
            "INSERT INTO jobs SELECT ?, age + ?, ?, ?, ?, NULL FROM identity",
            jid,
            keep_for,
            is_own,
            pack(audiences),
            pack(job) if job else None,
        )

    def set_audiences(self, jid: str, audiences: list[str]) -> None:
        self.db.write("UPDATE jobs SET audiences = ? WHERE jid = ?", pack(audiences), jid)

    def set_result(self, result: Result) -> None:
        self.db.write(
            "UPDATE jobs SET result = ?, job = NULL WHERE jid = ?", pack(result), result.jid
        )

    def next_event_number(self) -> int:
        self.db.write("UPDATE identity SET events = events + 1")
        return int(self.db.row("SELECT events FROM identity")[0])

    def grow_older(self, seconds: float) -> None:
        """Forget finished jobs that no path can deliver again. The outbox has its own copies."""
        self.db.write("UPDATE identity SET age = age + ?", seconds)
        self.db.write(
            "DELETE FROM jobs WHERE result IS NOT NULL AND keep_until < (SELECT age FROM identity)"
        )

    def note(self, name: str) -> bytes | None:
        row = self.db.row("SELECT value FROM notes WHERE name = ?", name)
        return row[0] if row else None

    def set_note(self, name: str, value: bytes) -> None:
        """Keep a small value in the same transaction as the jobs around it."""
        self.db.write("INSERT OR REPLACE INTO notes VALUES (?, ?)", name, value)


def _entry(
    jid: str, is_own: int, audiences: bytes, job: bytes | None, result: bytes | None
) -> Entry:
    return Entry(
        jid,
        bool(is_own),
        unpack(audiences, list[str]),
        unpack(job, Job) if job else None,
        unpack(result, Result) if result else None,
    )
