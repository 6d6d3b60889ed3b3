"""A minion's record of every job that it has started or refused."""

import contextlib

from msgspec import Struct
from msgspec.structs import replace

from saltern.errors import LinkError
from saltern.logs import Log
from saltern.messages.codec import pack, unpack
from saltern.messages.jobs import Job, Result
from saltern.messages.link import Review
from saltern.store import epochs
from saltern.store.event_stream import EventStream
from saltern.store.outbox import DEFAULT_LIMIT, Outbox
from saltern.store.place import FilePlace, Place
from saltern.store.recovery import detect_lost_commits, set_aside
from saltern.store.sqlite import DamagedError, SqliteDatabase

log = Log(__name__)

_TRIMMED = pack("The minion no longer keeps this job's value.")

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
        born REAL NOT NULL,
        item BLOB NOT NULL
    );
    CREATE TABLE notes (name TEXT PRIMARY KEY, value BLOB NOT NULL)
    """,
    epochs.MIGRATION,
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
        self.db, self._limit = SqliteDatabase(path, MIGRATIONS), outbox_limit
        # A short journal is soon reused, and then a commit seldom needs new space on the disk.
        self.db.rows("PRAGMA wal_autocheckpoint = 128")
        self.db.rows("PRAGMA cache_size = 32")  # pages; only the newest jobs are read again
        self.outbox = Outbox(self.db, outbox_limit)
        self.epoch: str = self.db.row("SELECT epoch FROM identity")[0]
        self.epochs, self.events = epochs.Epochs(self.db), EventStream()
        self.start: epochs.Start = "restarted"

    @classmethod
    def open(cls, path: str, outbox_limit: int = DEFAULT_LIMIT) -> "Ledger":
        """Set a damaged ledger aside. The new one vouches for no epoch, so no job can repeat."""
        try:
            ledger = cls(path, outbox_limit)
            with contextlib.ExitStack() as on_failure:
                on_failure.callback(ledger.db.close)
                ledger._verify()
                on_failure.pop_all()
        except DamagedError as error:
            set_aside(path, "ledger", str(error))
            ledger = cls(path, outbox_limit)
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(ledger.db.close)
            ledger.resume(FilePlace(ledger.db), detect_lost_commits(ledger.db, "ledger"))
            on_failure.pop_all()
        return ledger

    def resume(self, place: Place, has_lost_commits: bool = False) -> None:
        self.epoch = self.db.row("SELECT epoch FROM identity")[0]
        if has_lost_commits or not self.epochs.is_at(place):
            self.set_note(epochs.RESTORED_NOTE, b"yes")
            log.warning("%s is a copy. Jobs that it lacks will be reported as lost", self.db.name)
        self.start = self.epochs.resume(place, has_lost_commits)

    def review(self, master: str, review: Review) -> None:
        """Call this when a master has welcomed the minion, before anything is sent or taken."""
        if not self.epochs.review(master, review):
            return
        log.warning(
            "The master at %s remembers more of this minion than %s does: the ledger is new or "
            "restored, or the host has a clone. Jobs that it lacks will be reported as lost",
            master,
            self.db.name,
        )
        if review.is_rewound:
            self.events.rename_waiting(self.outbox)
        self.events.renew()

    def close(self) -> None:
        self.epochs.close()
        self.db.close()

    def _verify(self) -> None:
        if (verdict := self.db.row("PRAGMA quick_check(1)")[0]) != "ok":
            raise DamagedError(self.db.name, " ".join(verdict.split()))
        try:
            self.unfinished()
        except LinkError as error:
            raise DamagedError(self.db.name, f"a job's record is an {error}") from None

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

    def advance_age(self, seconds: float) -> None:
        """Forget finished jobs that no path can deliver again. The outbox has its own copies."""
        self.db.write("UPDATE identity SET age = age + ?", seconds)
        self.db.write(
            "DELETE FROM jobs WHERE result IS NOT NULL AND keep_until < (SELECT age FROM identity)"
        )
        self.outbox.expire()
        self._trim_values()

    def _trim_values(self) -> None:
        """Beyond the limit, the oldest large results keep their verdict and lose their value."""
        large = self.db.rows(
            "SELECT jid, length(result) FROM jobs WHERE length(result) > 1024 ORDER BY rowid DESC"
        )
        total = 0
        for jid, size in large:
            total += size
            if total > self._limit and (entry := self.find(jid)) and entry.result:
                self.set_result(replace(entry.result, value=_TRIMMED, outputter=None))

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
