"""Ending a job with the cause when its result does not fit on the master's disk."""

from collections import Counter
from functools import partial

from msgspec.structs import replace

from saltern.errors import DiskFullError, StoreError
from saltern.logs import Log, Throttled
from saltern.messages.jobs import Result
from saltern.messages.sizes import VERDICT_BYTES, verdict_of, weight_of
from saltern.store.database import Database

log = Log(__name__)

_ATTEMPTS = 2  # the first may have failed for another result in the same commit
_MAX_REMEMBERED = 10_000
_WORTH_MEASURING = 2**16


class OversizedResults:
    """Without this, a node would send such a result again for ever, and nothing after it.

    Free space is measured where that is possible. For PostgreSQL, failed commits are counted.
    """

    def __init__(self, db: Database, copies: int = 1) -> None:
        self._db, self._copies = db, copies
        self._failures: Counter[tuple[str, str]] = Counter()
        self._throttled_log = Throttled(log)

    def fit(self, result: Result) -> Result:
        """What to store in place of a result. Call this just before storing it."""
        if (size := weight_of(result)) <= VERDICT_BYTES:
            return result
        name = (result.jid, result.minion)
        if self._failures[name] >= _ATTEMPTS:
            del self._failures[name]  # if not even the verdict fits, the size was not the cause
        elif size < _WORTH_MEASURING or self._db.has_room_for(size * self._copies):
            self._db.begin()
            self._db.after_commit(
                partial(self._failures.pop, name, 0), partial(self._count_failure, name)
            )
            return result
        return self._without_output(result, size)

    def _count_failure(self, name: tuple[str, str], error: StoreError) -> None:
        if isinstance(error, DiskFullError):
            if len(self._failures) >= _MAX_REMEMBERED:
                self._failures.clear()
            self._failures[name] += 1

    def _without_output(self, result: Result, size: int) -> Result:
        message = "No space is left for the %d bytes of job %s on %s; only its verdict is kept"
        self._throttled_log.error(result.minion, message, size, result.jid, result.minion)
        verdict = verdict_of(
            result,
            f"ERROR: The job ran and {result.state}, but its result of {size} bytes is lost: "
            "no space is left on the master's disk",
        )
        if not result.returned:
            return verdict
        return replace(verdict, state="failed", retcode=result.retcode or 1)
