"""A master's rollouts. Each is one packed record, written with the job that it has just sent."""

from saltern.errors import ArgumentError
from saltern.messages.codec import pack, unpack
from saltern.messages.rollouts import Rollout
from saltern.store.database import Database

MIGRATION = """
    CREATE TABLE rollouts (
        id TEXT PRIMARY KEY,
        is_active BOOLEAN NOT NULL,
        is_restored BOOLEAN NOT NULL,
        updated REAL NOT NULL,
        record BLOB NOT NULL
    )"""


class RolloutStore:
    def __init__(self, database: Database) -> None:
        self._db = database

    def save(self, rollout: Rollout) -> None:
        self._db.write(
            "INSERT INTO rollouts VALUES (?1, ?2, FALSE, ?3, ?4) ON CONFLICT (id) DO UPDATE "
            "SET is_active = ?2, is_restored = FALSE, updated = ?3, record = ?4",
            rollout.id,
            rollout.step is not None,
            rollout.updated,
            pack(rollout),
        )

    def find(self, id_: str) -> Rollout | None:
        row = self._db.row("SELECT record FROM rollouts WHERE id = ?", id_)
        return unpack(row[0], Rollout) if row else None

    def get(self, id_: str) -> Rollout:
        if rollout := self.find(id_):
            return rollout
        raise ArgumentError(f"There is no rollout '{id_:.64}'. rollout.list shows those there are")

    def newest(self, count: int) -> list[Rollout]:
        rows = self._db.rows("SELECT record FROM rollouts ORDER BY id DESC LIMIT ?", count)
        return [unpack(record, Rollout) for (record,) in rows]

    def active(self) -> list[tuple[Rollout, bool]]:
        """Those with something left to do, each with whether it comes from a restored store."""
        rows = self._db.rows("SELECT record, is_restored FROM rollouts WHERE is_active ORDER BY id")
        return [(unpack(record, Rollout), bool(is_restored)) for record, is_restored in rows]

    def ended(self) -> set[str]:
        return {id_ for (id_,) in self._db.rows("SELECT id FROM rollouts WHERE NOT is_active")}

    def mark_restored(self) -> None:
        """The store has gone back in time, so an active rollout may since have been halted."""
        self._db.write("UPDATE rollouts SET is_restored = is_active")

    def prune(self, before: float, keep: set[str]) -> None:
        old = self._db.rows("SELECT id FROM rollouts WHERE NOT is_active AND updated < ?", before)
        if unused := [row for row in old if row[0] not in keep]:
            self._db.write_many("DELETE FROM rollouts WHERE id = ?", unused)
