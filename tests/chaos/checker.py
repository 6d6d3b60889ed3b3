"""Holding what a master recorded against what the jobs themselves wrote."""

import contextlib
import sqlite3
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from saltern.messages.codec import unpack
from saltern.messages.jobs import OPEN_STATES, Result
from saltern.store.jobs import JobRecord

NOT_RUN = ("expired", "unreachable")
NEVER_ENDED = "never ended"
_SHORTAGES = ("Too many open files", "File too large", "No space left")


class Run(NamedTuple):
    token: str
    minion: str


class Marks(NamedTuple):
    began: Counter[Run]
    ended: Counter[Run]


Records = Mapping[Run, list[Result]]


def read_marks(folder: Path) -> Marks:
    counts: dict[str, Counter[Run]] = {"began": Counter(), "ended": Counter()}
    for file in folder.iterdir():
        for line in file.read_text().splitlines():
            what, token = line.split()
            counts[what][Run(token, file.name)] += 1
    return Marks(**counts)


def query(database: Path, statement: str, mode: str = "ro") -> list[tuple]:
    address = f"file:{database}?mode={mode}"
    with contextlib.closing(sqlite3.connect(address, uri=True, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def read_records(store: Path, minions: Collection[str] | None = None) -> dict[Run, list[Result]]:
    records: dict[Run, list[Result]] = {}
    for job, minion, result in query(
        store, "SELECT record, minion, result FROM jobs JOIN targets USING (jid)"
    ):
        is_wanted = minions is None or minion in minions
        if is_wanted and (token := unpack(job, JobRecord).job.metadata.get("mark")):
            records.setdefault(Run(token, minion), []).append(unpack(result, Result))
    return records


class Excuses(NamedTuple):
    """What the faults explain. Nothing excuses a second run, or the denial of a first."""

    killed: Collection[Run] = ()  # may be interrupted
    forgotten: Collection[Run] = ()  # may be lost: a record of them was destroyed, or forked
    starved: Collection[Run] = ()  # may end with a shortage as their cause
    erased: Records = {}  # what the top master said, before it was rolled back


def violations(
    marks: Marks, records: Records, promised: Mapping[str, list[str]], excuses: Excuses
) -> list[str]:
    """Every broken promise, once all faults have been mended and the fleet has settled."""
    targets = {Run(token, minion) for token, minions in promised.items() for minion in minions}
    return [
        f"{run.token} on {run.minion}: {fault}"
        for run in sorted({*targets, *marks.began, *records})
        for fault in _judge(run, marks.began[run], marks.ended[run], records.get(run, []), excuses)
    ]


def _judge(
    run: Run, began: int, ended: int, results: list[Result], excuses: Excuses
) -> Iterator[str]:
    if began > 1:
        yield f"ran {began} times"
    for earlier in excuses.erased.get(run, []):
        if began and _denies_running(earlier):
            yield f"ran, but was {earlier.state} before the rollback"
    if len(results) != 1:
        if results or run not in excuses.erased:
            yield f"has {len(results)} records"
        return
    yield from _judge_result(run, began, ended, results[0], excuses)


def _judge_result(
    run: Run, began: int, ended: int, result: Result, excuses: Excuses
) -> Iterator[str]:
    said = f"is {result.state} ({result.shown()})"
    if result.state in OPEN_STATES:
        yield f"{NEVER_ENDED}: it {said}"
    elif not result.returned and not result.cause:
        yield f"is {result.state} without a cause"
    elif began and _denies_running(result):
        yield f"ran, but {said}"
    elif result.ok:
        if not ended:
            yield f"did not run to its end, but {said}"
        elif result.shown() != run.token:
            yield f"has another's result: it {said}"
    elif result.state not in NOT_RUN and not _is_explained(run, result, excuses):
        yield f"{said}, which no fault explains"


def _denies_running(result: Result) -> bool:
    return result.state in NOT_RUN or "did not start" in str(result.shown())


def _is_explained(run: Run, result: Result, excuses: Excuses) -> bool:
    if run in excuses.starved and any(words in str(result.shown()) for words in _SHORTAGES):
        return True
    return run in {"interrupted": excuses.killed, "lost": excuses.forgotten}.get(result.state, ())
