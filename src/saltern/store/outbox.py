"""Results and events that wait on disk until a master above has committed them."""

from collections.abc import Callable, Iterable, Sequence

from saltern.logs import Log
from saltern.messages.codec import pack, unpack
from saltern.messages.events import Event
from saltern.messages.jobs import Result
from saltern.messages.link import Deliver
from saltern.store.database import Database

log = Log(__name__)

DEFAULT_LIMIT = 256 * 2**20
# As long as a master remembers an event. It also ends the wait for a store that was deleted.
RETENTION = 30 * 86_400
_BATCH_ITEMS, _BATCH_BYTES = 500, 4 * 2**20


class Outbox:
    """An item's audience is either a master's address or the epoch of a master's store."""

    def __init__(self, database: Database, limit: int = DEFAULT_LIMIT) -> None:
        self._db, self._limit = database, limit
        self._size = self._measure()
        self.listeners: list[Callable[[], object]] = []  # told when new items are on disk

    def put(self, item: Result | Event, audiences: Iterable[str]) -> None:
        body = pack(item)
        rows = [(audience, isinstance(item, Result), body) for audience in audiences]
        if rows:
            self._db.write_many(
                "INSERT INTO outbox (audience, is_result, born, item) "
                "VALUES (?, ?, (SELECT age FROM identity), ?)",
                rows,
            )
            self._size += len(body) * len(rows)
            if self._size > self._limit:
                self._drop_oldest()
            for listener in self.listeners:
                self._db.after_commit(listener)

    def batch(self, audiences: Sequence[str], after: int) -> list[Deliver]:
        """The next items for these audiences, in order."""
        self._db.commit()  # send only what is committed, as a crash would undo the rest
        marks = ",".join("?" * len(audiences))
        where = f"FROM outbox WHERE number > ? AND audience IN ({marks})"
        last, total = after, 0
        query = f"SELECT number, length(item) {where} ORDER BY number LIMIT {_BATCH_ITEMS}"
        for number, size in self._db.rows(query, after, *audiences):
            if total > _BATCH_BYTES:
                break
            last, total = number, total + size
        query = f"SELECT number, item {where} AND number <= ? ORDER BY number"
        rows = self._db.rows(query, after, *audiences, last) if total else []
        return [Deliver(unpack(item, Result | Event), number) for number, item in rows]

    def remove(self, numbers: Iterable[int], audiences: Sequence[str]) -> None:
        rows = [(number, audience) for number in numbers for audience in audiences]
        self._db.write_many("DELETE FROM outbox WHERE number = ? AND audience = ?", rows)

    def readdress(self, current: Sequence[str]) -> None:
        """Give what waits for an address that has left the config to the first one in it."""
        for (audience,) in self._db.rows("SELECT DISTINCT audience FROM outbox"):
            if ":" in audience and audience not in current:
                self._db.write(
                    "UPDATE outbox SET audience = ? WHERE audience = ?", current[0], audience
                )

    def rewrite_events(self, epoch: str, change: Callable[[Event], Event]) -> int:
        """Change the waiting events of one stream, and return the highest of their numbers."""
        highest, after = 0, 0
        query = (
            "SELECT number, item FROM outbox WHERE NOT is_result AND number > ? "
            "ORDER BY number LIMIT 16"
        )
        while rows := self._db.rows(query, after):
            for after, item in rows:
                if (event := unpack(item, Event)).epoch == epoch:
                    highest = max(highest, event.number)
                    statement = "UPDATE outbox SET item = ? WHERE number = ?"
                    self._db.write(statement, pack(change(event)), after)
        return highest

    def expire(self) -> None:
        """Drop what has waited too long, by its database's `age`, which no clock step moves."""
        old = f"FROM outbox WHERE born < (SELECT age FROM identity) - {RETENTION}"
        if count := self._db.row(f"SELECT count(*) {old}")[0]:
            self._db.write(f"DELETE {old}")
            log.error("Dropped %d results and events that no master took in 30 days", count)

    def _measure(self) -> int:
        return int(self._db.row("SELECT coalesce(sum(length(item)), 0) FROM outbox")[0])

    def _drop_oldest(self) -> None:
        """Keep to the limit by dropping the oldest events and, only then, the oldest results."""
        self._size = self._measure()  # it is an overestimate until now: removals are not counted
        if self._size <= self._limit * 0.9:
            return
        dropped = []
        query = "SELECT number, length(item) FROM outbox ORDER BY is_result, number"
        for number, size in self._db.rows(query):
            if self._size <= self._limit * 0.8:
                break
            dropped.append((number,))
            self._size -= size
        self._db.write_many("DELETE FROM outbox WHERE number = ?", dropped)
        log.error(
            "The outbox reached its limit of %d bytes while a master was away; dropped its %d "
            "oldest items",
            self._limit,
            len(dropped),
        )
