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
    with contextlib.closing(sqlite3.connect(address, uri=True)) as connection:
        return connection.execute(statement).fetchall()


def read_records(store: Path, minions: Collection[str] | None = None) -> dict[Run, list[Result]]:
    records: dict[Run, list[Result]] = {}
    for job, minion, result in query(
        store, "SELECT record, minion, result FROM jobs JOIN targets USING (jid)"
    ):
        is_wanted = minions is None or minion in minions
        if is_wanted and (token := unpack(job, JobRecord).job.metadata.get("token")):
            records.setdefault(Run(token, minion), []).append(unpack(result, Result))
    return records


def violations(
    marks: Marks,
    records: Records,
    promised: Mapping[str, list[str]],
    killed: Collection[Run] = (),
    forgotten: Collection[Run] = (),
) -> list[str]:
    """Every broken promise, once all faults have been mended and the fleet has settled.

    Only the `killed`, whose process was killed, may end as interrupted. Only the `forgotten`, of
    which a record was destroyed, may end as lost.
    """
    targets = {Run(token, minion) for token, minions in promised.items() for minion in minions}
    return [
        f"{run.token} on {run.minion}: {fault}"
        for run in sorted({*targets, *marks.began, *records})
        for fault in _judge(
            marks.began[run], marks.ended[run], records.get(run, []), run, killed, forgotten
        )
    ]


def _judge(
    began: int,
    ended: int,
    results: list[Result],
    run: Run,
    killed: Collection[Run],
    forgotten: Collection[Run],
) -> Iterator[str]:
    if began > 1:
        yield f"ran {began} times"
    if len(results) != 1:
        yield f"has {len(results)} records"
        return
    result = results[0]
    said = f"is {result.state} ({result.shown()})"
    if result.state in OPEN_STATES:
        yield f"never ended: it {said}"
    elif not result.returned and not result.cause:
        yield f"is {result.state} without a cause"
    elif result.state in NOT_RUN:
        if began:
            yield f"ran, but {said}"
    elif result.ok:
        if not ended:
            yield f"did not run to its end, but {said}"
        elif result.shown() != run.token:
            yield f"has another's result: it {said}"
    elif run not in {"interrupted": killed, "lost": forgotten}.get(result.state, ()):
        yield f"{said}, which no fault explains"
