"""A master's jobs, and where each of their targets stands."""

import re
from collections.abc import Collection, Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from saltern.messages.codec import pack, unpack
from saltern.messages.jobs import OPEN_STATES, UNSUCCESSFUL_STATES, Job, Result, State
from saltern.messages.link import Recheck
from saltern.store.database import SCAN_BATCH, Database

DIRECT = ""  # the route to a minion that is on this master's own link
# A master of 0.1.0 would send the masks as arguments. Under this name the job fails instead.
_REDACTED = " (redacted)"


class JobRecord(Struct):
    job: Job
    created: float
    start_by: float
    origin: str = ""  # the minion that started it itself
    queue: bool = False
    parents: list[str] = []  # the stores above that wait for its results
    path: list[str] = []  # the stores that it came through
    recheck: Recheck | None = None
    published: float | None = None  # by a master above, on this master's clock
    is_redacted: bool = False  # `job` has masks in place of secret arguments


def for_minions(job: Job) -> Job:
    """Without a long list of targets, which would cost each of N minions N names."""
    long = len(job.target) > (20 if isinstance(job.target, list) else 1000)
    return replace(job, target=[]) if long else job


class Route(Struct, array_like=True):
    """One path to a target: directly, or through one syndic."""

    state: State
    epoch: str = ""  # of the session that it was first sent in; "" if it was not sent
    cause: str = ""


class Target(Struct):
    jid: str
    minion: str
    state: State
    routes: dict[str, Route]
    due: float | None = None  # when to look at it again, if nothing is heard


_TARGET = "SELECT jid, minion, state, routes, due FROM targets"
# Given a time as ?1, whether a row of `jobs` has been over since then.
_IS_OVER = (
    "settled < ?1 AND NOT EXISTS (SELECT 1 FROM targets "
    "WHERE targets.jid = jobs.jid AND (is_open OR updated >= ?1))"
)
_FAILED = f"state IN {tuple(sorted(UNSUCCESSFUL_STATES))}"


class JobStore:
    def __init__(self, database: Database) -> None:
        self._db = database

    def save_job(self, record: JobRecord) -> None:
        job = record.job
        self._db.write(
            "INSERT INTO jobs VALUES (?1, ?2, ?3, ?4) ON CONFLICT (jid) DO UPDATE SET record = ?4",
            job.jid,
            job.function,
            max(record.created, record.start_by),
            pack(_renamed(record, job.function + _REDACTED)),
        )

    def job(self, jid: str) -> JobRecord | None:
        row = self._db.row("SELECT record FROM jobs WHERE jid = ?", jid)
        return _record(row[0]) if row else None

    def jobs(self, newest: int = 2**62) -> list[JobRecord]:
        rows = self._db.rows("SELECT record FROM jobs ORDER BY jid DESC LIMIT ?", newest)
        return [_record(record) for (record,) in reversed(rows)]

    def search(
        self,
        before: str | None = None,
        function: str | None = None,
        minion: str | None = None,
        states: Collection[str] = (),
        fragments: Collection[bytes] = (),
        hosts: str = "",
    ) -> Iterator[str]:
        """The ids of jobs, newest first, read a batch at a time for as long as the caller goes on.

        A job must have a target that is `minion`, fits `hosts` and is in one of `states`, where
        those are given. Each of `fragments` must be in its packed record or in an unsuccessful
        result, in lower case. `function` and `hosts` are globs, which are matched loosely here.
        """
        query, values = "SELECT jid, record FROM jobs WHERE jid < ?", []
        if function:
            query += " AND lower(function) LIKE ?"
            values.append(_like(function))
        if minion or hosts or states:
            query += " AND EXISTS (SELECT 1 FROM targets WHERE jid = jobs.jid"
            query += " AND minion = ?" if minion else ""
            query += " AND lower(minion) LIKE ?" if hosts else ""
            query += f" AND state IN ({', '.join('?' * len(states))}))" if states else ")"
            values += filter(None, [minion, _like(hosts), *states])
        last, batch = before or "~", 50  # "~" sorts after every id
        while rows := self._db.rows(f"{query} ORDER BY jid DESC LIMIT ?", last, *values, batch):
            for jid, record in rows:
                missing = _missing(fragments, record)
                if not missing or self._failures_hold(jid, missing):
                    yield jid
            if len(rows) < batch:
                return
            last, batch = rows[-1][0], SCAN_BATCH

    def _failures_hold(self, jid: str, fragments: Collection[bytes]) -> bool:
        query = f"SELECT minion, result FROM targets WHERE jid = ? AND minion > ? AND {_FAILED}"
        last = ""
        while rows := self._db.rows(f"{query} ORDER BY minion LIMIT 100", jid, last):
            for _, result in rows:
                if not (fragments := _missing(fragments, result)):
                    return True
            last = rows[-1][0]
        return False

    def save_targets(self, updates: Iterable[tuple[Target, Result]], now: float) -> None:
        self._db.write_many(
            "INSERT INTO targets (jid, minion, state, is_open, due, routes, created, updated, "
            "result) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?7, ?8) ON CONFLICT (jid, minion) DO "
            "UPDATE SET state = ?3, is_open = ?4, due = ?5, routes = ?6, updated = ?7, result = ?8",
            (
                (
                    t.jid,
                    t.minion,
                    t.state,
                    t.state in OPEN_STATES,
                    t.due,
                    pack(t.routes),
                    now,
                    pack(r),
                )
                for t, r in updates
            ),
        )

    def add_alike(self, model: Target, minions: list[str], now: float) -> None:
        """Add open targets that differ from `model` only in their minion."""
        jid, state, routes = model.jid, model.state, pack(model.routes)
        self._db.write_many(
            "INSERT INTO targets (jid, minion, state, is_open, due, routes, created, updated, "
            "result) VALUES (?1, ?2, ?3, TRUE, ?4, ?5, ?6, ?6, ?7)",
            ((jid, m, state, model.due, routes, now, pack(Result(jid, state, m))) for m in minions),
        )

    def routed_as(self, jid: str, minions: list[str], routes: dict[str, Route]) -> list[str]:
        """Those of the minions whose targets have exactly these routes."""
        query, found = "SELECT minion FROM targets WHERE jid = ? AND routes = ? AND minion IN ", []
        for first in range(0, len(minions), SCAN_BATCH):  # an old SQLite takes 999 values
            part = minions[first : first + SCAN_BATCH]
            found += self._db.rows(
                f"{query}({', '.join('?' * len(part))})", jid, pack(routes), *part
            )
        return [minion for (minion,) in found]

    def has_routes(self, jid: str, routes: dict[str, Route]) -> bool:
        """Whether any target has exactly these."""
        query = "SELECT 1 FROM targets WHERE jid = ? AND routes = ? LIMIT 1"
        return bool(self._db.row(query, jid, pack(routes)))

    def target(self, jid: str, minion: str) -> Target | None:
        row = self._db.row(f"{_TARGET} WHERE jid = ? AND minion = ?", jid, minion)
        return _target(*row) if row else None

    def open_targets(self, minion: str | None = None) -> list[Target]:
        if minion is None:
            rows = self._db.rows(f"{_TARGET} INDEXED BY open_targets WHERE is_open")
        else:
            rows = self._db.rows(f"{_TARGET} WHERE is_open AND minion = ?", minion)
        return sorted((_target(*row) for row in rows), key=lambda target: target.jid)

    def open_targets_of(self, jid: str) -> list[Target]:
        return [_target(*row) for row in self._db.rows(f"{_TARGET} WHERE jid = ? AND is_open", jid)]

    def unreachable_targets(self, since: float, minion: str | None = None) -> list[Target]:
        query = f"{_TARGET} INDEXED BY unreachable_targets WHERE state = 'unreachable'"
        if minion is None:
            rows = self._db.rows(f"{query} AND updated >= ?", since)
        else:
            rows = self._db.rows(f"{query} AND updated >= ? AND minion = ?", since, minion)
        return [_target(*row) for row in rows]

    def has_open_targets(self, jid: str) -> bool:
        return bool(self._db.row("SELECT 1 FROM targets WHERE jid = ? AND is_open LIMIT 1", jid))

    def awaited_minions(self) -> set[str]:
        query = "SELECT minion FROM targets INDEXED BY open_targets WHERE is_open"
        return {minion for (minion,) in self._db.rows(query)}

    def unknown_targets(self) -> Iterator[list[Target]]:
        """In batches, each of which is read when it is asked for."""
        query = (
            f"{_TARGET} INDEXED BY open_targets WHERE is_open AND state = 'unknown' "
            "AND minion >= ?1 AND (minion > ?1 OR jid > ?2) ORDER BY minion, jid LIMIT ?3"
        )
        last = "", ""
        while batch := [_target(*row) for row in self._db.rows(query, *last, SCAN_BATCH)]:
            last = batch[-1].minion, batch[-1].jid
            yield batch

    def due_targets(self, now: float, most: int = 2**31) -> list[Target]:
        rows = self._db.rows(f"{_TARGET} WHERE due <= ? ORDER BY due LIMIT ?", now, most)
        return [_target(*row) for row in rows]

    def result(self, jid: str, minion: str) -> Result | None:
        row = self._db.row("SELECT result FROM targets WHERE jid = ? AND minion = ?", jid, minion)
        return unpack(row[0], Result) if row else None

    def results(self, jid: str) -> list[Result]:
        query = "SELECT result FROM targets WHERE jid = ? AND state != 'unmatched' ORDER BY minion"
        return [unpack(result, Result) for (result,) in self._db.rows(query, jid)]

    def states(self, jid: str) -> dict[str, State]:
        query = "SELECT minion, state FROM targets WHERE jid = ? AND state != 'unmatched'"
        return dict(sorted(self._db.rows(query, jid)))

    def progress(self, jid: str) -> list[tuple[str, State, float]]:
        """Each target's minion and state, and when that was last recorded."""
        return self._db.rows("SELECT minion, state, updated FROM targets WHERE jid = ?", jid)

    def minions_in(self, jid: str, state: State) -> list[str]:
        query = "SELECT minion FROM targets WHERE jid = ? AND state = ?"
        return [minion for (minion,) in self._db.rows(query, jid, state)]

    def timeline(self, jid: str) -> list[tuple[Target, Result, float, float]]:
        """Each target with its result, less the value, when it was recorded first and when last."""
        query = (
            "SELECT jid, minion, state, routes, due, result, created, updated FROM targets "
            "WHERE jid = ? AND minion = ?"
        )
        rows = filter(None, (self._db.row(query, jid, minion) for minion in self.states(jid)))
        return [
            (_target(*row[:5]), replace(unpack(row[5], Result), value=b""), row[6], row[7])
            for row in rows
        ]

    def prune(self, before: float, most: int = 200) -> int:
        """Drop up to `most` jobs that are over, and return how many."""
        old = self._db.rows(f"SELECT jid FROM jobs WHERE {_IS_OVER} LIMIT ?2", before, most)
        if old:
            self.delete(jid for (jid,) in old)
        return len(old)

    def prune_in_steps(self, before: float) -> Iterator[None]:
        """Drop every job that is over, pausing after each small step.

        A job's own row goes last, so no target is ever without its job.
        """
        query = "SELECT jid FROM jobs WHERE settled < ? AND jid > ? ORDER BY jid LIMIT ?"
        is_over, last = f"SELECT 1 FROM jobs WHERE jid = ?2 AND {_IS_OVER}", ""
        while batch := self._db.rows(query, before, last, SCAN_BATCH):
            for (last,) in batch:
                if self._db.row(is_over, before, last):
                    while self._delete_some_targets(last):
                        yield
                    self.delete([last])
                yield

    def _delete_some_targets(self, jid: str) -> bool:
        """False, with nothing done, if few are left."""
        query = "SELECT minion FROM targets WHERE jid = ? ORDER BY minion LIMIT 1 OFFSET ?"
        if bound := self._db.row(query, jid, SCAN_BATCH):
            self._db.write("DELETE FROM targets WHERE jid = ? AND minion < ?", jid, bound[0])
        return bool(bound)

    def delete(self, jids: Iterable[str]) -> None:
        rows = [(jid,) for jid in jids]
        self._db.write_many(
            "UPDATE own_usage SET size = size - (SELECT size FROM own_jobs WHERE jid = ?1) "
            "WHERE minion = (SELECT minion FROM own_jobs WHERE jid = ?1)",
            rows,
        )
        for table in ("own_jobs", "targets", "jobs"):
            self._db.write_many(f"DELETE FROM {table} WHERE jid = ?", rows)


def _like(glob: str) -> str:
    """A pattern for SQL's LIKE that fits at least what the glob does."""
    return re.sub(r"\[.*\]|\*|\\", "%", glob.lower()).replace("?", "_")


def _missing(fragments: Collection[bytes], packed: bytes) -> list[bytes]:
    text = packed.lower() if fragments else b""
    return [fragment for fragment in fragments if fragment not in text]


def _record(packed: bytes) -> JobRecord:
    record: JobRecord = unpack(packed, JobRecord)
    record.is_redacted |= record.job.function.endswith(_REDACTED)  # 0.1.0 may have saved it again
    return _renamed(record, record.job.function.removesuffix(_REDACTED))


def _renamed(record: JobRecord, function: str) -> JobRecord:
    return (
        replace(record, job=replace(record.job, function=function))
        if record.is_redacted
        else record
    )


def _target(jid: str, minion: str, state: State, routes: bytes, due: float | None) -> Target:
    return Target(jid, minion, state, unpack(routes, dict[str, Route]), due)
