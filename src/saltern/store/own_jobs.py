"""Counting the space that each minion's own jobs take in a master's store, and freeing it."""

from msgspec import Struct
from msgspec.structs import replace

from saltern.messages.codec import pack
from saltern.messages.jobs import Result
from saltern.messages.sizes import outline_of, verdict_of, weight_of
from saltern.store.database import Database
from saltern.store.jobs import JobStore

MIGRATION = """
    CREATE TABLE own_jobs (
        jid TEXT PRIMARY KEY,
        minion TEXT NOT NULL,
        stage INTEGER NOT NULL,
        received REAL NOT NULL,
        size INTEGER NOT NULL
    );
    CREATE INDEX own_jobs_by_minion ON own_jobs (minion, stage, received);
    CREATE TABLE own_usage (minion TEXT PRIMARY KEY, size INTEGER NOT NULL)
    """

# The order in which jobs give up space. The last two are down to their verdicts already.
_WHOLE, _SUCCEEDED, _NOT_SUCCEEDED = range(3)
_ROW_BYTES = 512  # keys, indexes and routes
_WORTH_TRIMMING = 1024
_JOBS_AT_ONCE = 64  # freeing more in one turn would hold up the loop


class Freed(Struct):
    outputs: int = 0
    jobs: int = 0


class OwnJobs:
    """The jobs that minions start themselves: schedules and `salt-call`."""

    def __init__(self, database: Database, jobs: JobStore) -> None:
        self._db, self._jobs = database, jobs

    def usage(self, minion: str) -> int:
        row = self._db.row("SELECT size FROM own_usage WHERE minion = ?", minion)
        return int(row[0]) if row else 0

    def charge(self, result: Result, now: float) -> None:
        """Count a job that has just been stored."""
        size = _size_of(result)
        stage = _WHOLE if weight_of(result) > _WORTH_TRIMMING else _stage_of_verdict(result)
        statement = "INSERT INTO own_jobs VALUES (?, ?, ?, ?, ?) ON CONFLICT (jid) DO NOTHING"
        self._db.write(statement, result.jid, result.minion, stage, now, size)
        self._add(result.minion, size)

    def keep_within(self, minion: str, quota: int, note: str) -> Freed:
        """Put `note` in place of the oldest outputs.

        Whole jobs go only if verdicts alone fill the quota, and then failures go last.
        """
        freed = Freed()
        query = "SELECT jid, stage FROM own_jobs WHERE minion = ? ORDER BY stage, received LIMIT 1"
        for _ in range(_JOBS_AT_ONCE):
            if self.usage(minion) <= quota or not (oldest := self._db.row(query, minion)):
                break
            jid, stage = oldest
            if stage == _WHOLE and self._trim(jid, minion, note):
                freed.outputs += 1
            else:
                self._jobs.delete([jid])
                freed.jobs += 1
        return freed

    def _trim(self, jid: str, minion: str, note: str) -> bool:
        record, result = self._jobs.job(jid), self._jobs.result(jid, minion)
        if not record or not result:
            return False
        verdict = verdict_of(result, note)
        self._jobs.save_job(replace(record, job=outline_of(record.job)))
        statement = "UPDATE targets SET result = ? WHERE jid = ? AND minion = ?"
        self._db.write(statement, pack(verdict), jid, minion)
        before = self._db.row("SELECT size FROM own_jobs WHERE jid = ?", jid)[0]
        statement = "UPDATE own_jobs SET stage = ?, size = ? WHERE jid = ?"
        self._db.write(statement, _stage_of_verdict(verdict), _size_of(verdict), jid)
        self._add(minion, _size_of(verdict) - before)
        return True

    def _add(self, minion: str, size: int) -> None:
        self._db.write(
            "INSERT INTO own_usage VALUES (?, ?) "
            "ON CONFLICT (minion) DO UPDATE SET size = own_usage.size + excluded.size",
            minion,
            size,
        )


def _stage_of_verdict(result: Result) -> int:
    return _SUCCEEDED if result.ok else _NOT_SUCCEEDED


def _size_of(result: Result) -> int:
    return weight_of(result) + len(pack(result.job)) + _ROW_BYTES  # the job is stored twice
