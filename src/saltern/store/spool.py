"""A site's outbox, which all its minions share while a master above is away."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator

from saltern.logs import Log
from saltern.messages.codec import pack, unpack
from saltern.messages.events import Event
from saltern.messages.jobs import Result
from saltern.messages.sizes import VERDICT_BYTES, verdict_of
from saltern.store.outbox import Outbox

log = Log(__name__)

# The order in which one sender's items give up space.
_EVENT, _OWN_OUTPUT, _OUTPUT, _OWN_SUCCESS, _OWN_FAILURE = range(5)
_NOTE = "The output was dropped at its site, whose outbox_max_bytes was full."
_READ_BYTES = 2**22


class Spool(Outbox):
    """When it is full, the sender that holds the most gives up space, and so spares the others."""

    def _drop_oldest(self) -> None:
        self._size = self._measure()
        if self._size > self._limit * 0.9:
            self._take_from_largest()
            super()._drop_oldest()  # if verdicts alone still fill it

    def _take_from_largest(self) -> None:
        held: Counter[str] = Counter()
        offers = defaultdict[str, list[tuple[int, int, int]]](list)
        for number, size, item in self._items():
            sender = item.origin if isinstance(item, Event) else item.minion
            held[sender] += size
            if (rank := _rank(item, size)) is not None:
                heapq.heappush(offers[sender], (rank, number, size))
        largest = sorted((-held[sender], sender) for sender in offers)
        losses: Counter[str] = Counter()
        while largest and self._size > self._limit * 0.8:
            negative_size, sender = heapq.heappop(largest)
            freed = self._give_up(*heapq.heappop(offers[sender]))
            self._size -= freed
            losses[sender or "this master"] += 1
            if offers[sender]:
                heapq.heappush(largest, (negative_size + freed, sender))
        if losses:
            log.error(
                "The outbox reached its limit of %d bytes while a master was away; dropped or "
                "trimmed the oldest items of %s",
                self._limit,
                ", ".join(f"{sender} ({count})" for sender, count in losses.most_common(10)),
            )

    def _items(self) -> Iterator[tuple[int, int, Result | Event]]:
        sizes = self._db.rows("SELECT number, length(item) FROM outbox ORDER BY number")
        query = "SELECT number, item FROM outbox WHERE number > ? AND number <= ?"
        after = total = 0
        for last, size in sizes:
            total += size
            if total > _READ_BYTES or last == sizes[-1][0]:
                for number, body in self._db.rows(query, after, last):
                    yield number, len(body), unpack(body, Result | Event)
                after, total = last, 0

    def _give_up(self, rank: int, number: int, size: int) -> int:
        if rank not in (_OWN_OUTPUT, _OUTPUT):
            self._db.write("DELETE FROM outbox WHERE number = ?", number)
            return size
        (body,) = self._db.row("SELECT item FROM outbox WHERE number = ?", number)
        verdict = pack(verdict_of(unpack(body, Result), _NOTE))
        self._db.write("UPDATE outbox SET item = ? WHERE number = ?", verdict, number)
        return size - len(verdict)


def _rank(item: Result | Event, size: int) -> int | None:
    """None for the verdict of a job that a master above waits for."""
    if isinstance(item, Event):
        return _EVENT
    if size > VERDICT_BYTES:
        return _OWN_OUTPUT if item.job else _OUTPUT
    if item.job:
        return _OWN_SUCCESS if item.ok else _OWN_FAILURE
    return None
