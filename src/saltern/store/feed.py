"""How the masters of a cluster hear of each other's changes: a log beside the tables.

A notification only prompts a read of the log, so losing one delays that by a second.
"""

import contextlib
import time
from collections.abc import Iterator

from msgspec import Raw

from saltern.errors import LinkError, StoreError
from saltern.messages.base import Message
from saltern.messages.codec import pack, unpack
from saltern.messages.jobs import Result
from saltern.messages.link import Progress
from saltern.store.postgres import PostgresDatabase

MIGRATIONS = [
    """
    CREATE TABLE feed (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        sender TEXT NOT NULL,
        created REAL NOT NULL,
        notes BLOB NOT NULL
    );
    CREATE TABLE leadership (acted_up_to INTEGER NOT NULL);
    INSERT INTO leadership VALUES (0)
    """
]

_KEEP_SECONDS = 600
_ROWS_FOR_THE_LEADER = 200


class MemberChanged(Message):
    via: str
    name: str


class JobSaved(Message):
    pass


class TargetChanged(Message):
    result: Result  # without its value


class Send(Message):
    """For the master that has the link."""

    holder: str
    jid: str
    via: str
    minions: list[str]


class Happened(Message):
    names: list[str]
    data: bytes
    time: float


class SealedAnswer(Message):
    """A `Revealed`, which only masters can decrypt."""

    jid: str
    sealed: bytes


Note = MemberChanged | JobSaved | TargetChanged | Send | Happened | Progress | SealedAnswer


class Feed:
    def __init__(self, database: PostgresDatabase, holder: str) -> None:
        database.migrate("feed", MIGRATIONS)
        self._db, self._holder = database, holder
        self._unsent: list[Note] = []
        last = database.row("SELECT number, created FROM feed ORDER BY number DESC LIMIT 1")
        self._read_up_to: int = last[0] if last else 0
        self._last_created: float = last[1] if last else 0
        self._has_gone_back = False
        database.before_commit = self._write

    def post(self, note: Note) -> None:
        """It is committed with the change that it tells of, or not at all."""
        self._db.begin()
        self._unsent.append(note)

    def forget_unsent(self) -> None:
        self._unsent = []

    def news(self) -> list[tuple[bool, Note]]:
        """The notes since the last call, each with whether this master wrote it."""
        # The row that was read last is asked for again, without its notes, to see that it stands.
        rows = self._db.rows(
            "SELECT number, created, sender, CASE WHEN number > ?1 THEN notes END FROM feed "
            "WHERE number >= ?1 ORDER BY number",
            self._read_up_to,
        )
        if rows and rows[0][0] == self._read_up_to:
            stands = rows.pop(0)[1] == self._last_created
        else:
            stands = bool(rows) or not self._read_up_to  # pruning never takes the newest row
        if not stands and not self._has_gone_back:
            self._has_gone_back = True
            self._db.abandon(error := StoreError(f"{self._db.name} has lost commits"))
            raise error  # nothing may act on it; `is_rewound` is asked on reconnecting
        if rows:
            self._read_up_to, self._last_created = rows[-1][:2]
        return [(by == self._holder, note) for *_, by, notes in rows for note in _known(notes)]

    def is_rewound(self) -> bool:
        """Whether the database has lost commits that this master had read."""
        self._db.begin()  # which reads the news
        return self._has_gone_back

    def skip_for_leader(self) -> None:
        self._db.write(
            "UPDATE leadership SET acted_up_to = (SELECT coalesce(max(number), 0) FROM feed)"
        )

    def take_for_leader(self) -> list[Happened]:
        """The events that no leader has acted on. Act after the commit, and so at most once."""
        rows = self._db.rows(
            "SELECT number, notes FROM feed WHERE number > (SELECT acted_up_to FROM leadership) "
            f"ORDER BY number LIMIT {_ROWS_FOR_THE_LEADER}"
        )
        if rows:
            self._db.write("UPDATE leadership SET acted_up_to = ?", rows[-1][0])
        return [note for _, notes in rows for note in _known(notes) if isinstance(note, Happened)]

    def prune(self) -> None:
        self._db.write(
            "DELETE FROM feed WHERE created < ? AND number < (SELECT acted_up_to FROM leadership)",
            time.time() - _KEEP_SECONDS,
        )

    def _write(self) -> None:
        notes, self._unsent = self._unsent, []
        if notes:
            statement = "INSERT INTO feed (sender, created, notes) VALUES (?, ?, ?)"
            self._db.write(statement, self._holder, time.time(), pack(notes))


def _known(notes: bytes) -> Iterator[Note]:
    for note in unpack(notes, list[Raw]):
        with contextlib.suppress(LinkError):  # from a master of a newer release
            yield unpack(note, Note)
