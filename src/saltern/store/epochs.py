"""Which of its past sessions a ledger, or a site's store, still has the whole record of.

Every session with a master gets a random epoch, and a job carries the epoch of the session that it
was first sent in. A node that does not have the job may start it, or say that it never ran, only if
it can vouch for that epoch. It stops vouching for all its earlier epochs when:

- a master remembers a session that it does not, so it is an older copy or has a clone;
- its files are not the ones that it last had open (see `place`);
- its host went down without closing it, which looks the same as a snapshot of a running disk.

Epochs are random, so a copy cannot catch up with the original by counting, however long it runs.
"""

import contextlib
import math
import os
import time
from collections.abc import Callable
from typing import Any, Literal

from saltern.errors import StoreError
from saltern.messages.link import Greeting, Review
from saltern.store.database import Database
from saltern.store.place import Place

MIGRATION = """
    CREATE TABLE epochs (
        epoch TEXT PRIMARY KEY,
        number INTEGER NOT NULL,
        master TEXT NOT NULL,
        doubt TEXT NOT NULL,
        store TEXT NOT NULL,
        serial INTEGER NOT NULL
    );
    INSERT INTO epochs SELECT epoch, 0, '', '', '', 0 FROM identity;
    CREATE TABLE place (
        files TEXT NOT NULL,
        boot TEXT NOT NULL,
        is_closed BOOLEAN NOT NULL,
        restored REAL,
        rebooted REAL
    );
    INSERT INTO place VALUES ('', '', FALSE, NULL, NULL)
    """

KEPT_FOR_A_MASTER = 1000
RESTORED_NOTE = "schedule.restored"  # tells the scheduler that its cursors may be behind

# "rebooted": nothing is known to be wrong, but a whole machine may have gone back to a snapshot.
Start = Literal["restarted", "rebooted", "restored"]

_COPIED = "was restored from a copy, or cloned"
_NOT_CLOSED = "was open when its host went down or was rolled back"
_UNKNOWN = "was replaced, restored or cloned"
_ADD = (
    "INSERT INTO epochs SELECT ?, (SELECT coalesce(max(number), 0) + 1 FROM epochs), ?, ?, '', 0 "
    "WHERE TRUE ON CONFLICT (epoch) DO NOTHING"
)
_PRUNE = (
    "DELETE FROM epochs WHERE master = ?1 AND number <= (SELECT number FROM epochs "
    f"WHERE master = ?1 ORDER BY number DESC LIMIT 1 OFFSET {KEPT_FOR_A_MASTER})"
)


class Epochs:
    def __init__(self, database: Database, now: Callable[[], float] = time.time) -> None:
        self._db, self._now = database, now
        # A node must link even if its disk is full, so these wait until they can be written.
        self._unsaved: list[tuple[str, tuple[Any, ...]]] = []
        self._unsaved_epochs: set[str] = set()
        self._is_resumed = False

    def resume(self, place: Place, has_lost_commits: bool = False) -> Start:
        """Judge, as a daemon starts, whether the database is as the daemon left it."""
        boot, is_closed = self._db.row("SELECT boot, is_closed FROM place")
        start: Start = "restarted" if boot in ("", place.boot()) else "rebooted"
        if has_lost_commits or not self.is_at(place):
            start = "restored"
            self._went_back()
        elif start == "rebooted":
            self._write("UPDATE place SET rebooted = ?", self._now())
            if not is_closed:
                self._doubt_all(_NOT_CLOSED)
        # In two steps, so that a failure between them does not look like a copy.
        self._write("UPDATE place SET files = '', boot = ?, is_closed = FALSE", place.boot())
        self._save()
        self._write("UPDATE place SET files = ?", place.claim())
        self._save()
        self._is_resumed = True
        return start

    def is_at(self, place: Place) -> bool:
        return self._db.row("SELECT files FROM place")[0] in ("", place.files())

    def close(self) -> None:
        """Record that nothing more happened in any session."""
        if self._is_resumed:  # or it would speak for an earlier run, which it has not judged
            self._write("UPDATE place SET is_closed = TRUE")
            self._try_to_save()

    def begin(self, master: str) -> Greeting:
        """Record a new epoch, for a session that is about to open."""
        epoch = os.urandom(12).hex()
        query = "SELECT store, max(serial) FROM epochs WHERE master = ? AND serial > 0 GROUP BY 1"
        serials = dict(self._db.rows(query, master))
        self._add(epoch, master, doubt="")
        self._write(_PRUNE, master)
        self._try_to_save()
        return Greeting(epoch, serials)

    def review(self, master: str, review: Review) -> bool:
        """Compare a master's memory with this one. True if this one has gone back, or forked."""
        unknown = [epoch for epoch in review.epochs if not self._knows(epoch)]
        if is_behind := bool(unknown) or review.is_rewound:
            self._went_back(but=review.epoch)
        for epoch in unknown:  # so that they are news only once
            self._add(epoch, master, _COPIED)
        statement = "UPDATE epochs SET store = ?, serial = ? WHERE epoch = ?"
        self._write(statement, review.store, review.serial, review.epoch)
        self._try_to_save()
        return is_behind

    def doubt(self, epoch: str) -> str:
        """Why it cannot vouch for an epoch, as in "Its ledger ..."; "" if it can."""
        self._save()
        row = self._db.row("SELECT doubt FROM epochs WHERE epoch = ?", epoch)
        return str(row[0]) if row else _UNKNOWN

    def went_back_within(self, seconds: float) -> bool:
        """Whether it was found to be an older copy in the last so many seconds."""
        self._save()
        restored = self._db.row("SELECT restored FROM place")[0]
        return restored is not None and 0 <= self._now() - restored <= seconds

    def last_reboot(self) -> float:
        """When it was first opened after its host's last reboot."""
        rebooted = self._db.row("SELECT rebooted FROM place")[0]
        return -math.inf if rebooted is None else float(rebooted)

    def _knows(self, epoch: str) -> bool:
        query = "SELECT 1 FROM epochs WHERE epoch = ?"
        return epoch in self._unsaved_epochs or bool(self._db.row(query, epoch))

    def _went_back(self, but: str = "") -> None:
        self._doubt_all(_COPIED, but)
        self._write("UPDATE place SET restored = ?", self._now())

    def _doubt_all(self, why: str, but: str = "") -> None:
        self._write("UPDATE epochs SET doubt = ? WHERE doubt = '' AND epoch != ?", why, but)

    def _add(self, epoch: str, master: str, doubt: str) -> None:
        self._unsaved_epochs.add(epoch)
        self._write(_ADD, epoch, master, doubt)

    def _write(self, statement: str, *values: Any) -> None:
        self._unsaved.append((statement, values))

    def _save(self) -> None:
        if self._unsaved:
            for statement, values in self._unsaved:
                self._db.write(statement, *values)
            self._db.commit()
            self._unsaved, self._unsaved_epochs = [], set()

    def _try_to_save(self) -> None:
        with contextlib.suppress(StoreError):  # logged by the database
            self._save()
