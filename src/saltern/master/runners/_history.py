"""Searching the stored jobs.

The store only narrows the search. Each job that it offers is read again and matched here, using
only what the caller may see of it.
"""

import json
import re
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import Struct

from saltern.messages.jobs import OPEN_STATES, Job, State
from saltern.store.jobs import JobRecord, JobStore

_OUTCOMES = {
    "failed": frozenset({"failed", "killed", "interrupted", "expired", "unreachable", "lost"}),
    "open": OPEN_STATES,
}
_LONGEST_LINE = 500


class Search(Struct, frozen=True):
    text: str = ""
    minion: str | None = None
    outcome: str | None = None
    function: str | None = None
    schedule: str | None = None


def find(jobs: JobStore, search: Search, before: str | None) -> Iterator[dict[str, Any]]:
    words = search.text.lower().split()
    wanted = _OUTCOMES[search.outcome] if search.outcome else frozenset()
    fragments = _fragments(f"{search.text} {search.schedule or ''}")
    for jid in jobs.search(before, search.function, search.minion, wanted, fragments):
        record = jobs.job(jid)
        if not record or search.schedule not in (None, record.job.schedule):
            continue
        if words and not all(map(_searchable_text(record.job).__contains__, words)):
            continue
        states: dict[str, State]
        if search.minion:
            result = jobs.result(jid, search.minion)
            states = {search.minion: result.state} if result and result.state != "unmatched" else {}
        else:
            states = jobs.states(jid)
        if (states or not search.minion) and (not wanted or wanted & set(states.values())):
            yield headline(record, states)


def headline(record: JobRecord, states: Mapping[str, str]) -> dict[str, Any]:
    job = record.job
    return {
        "jid": job.jid,
        "function": job.function,
        "arguments": _shortened(_arguments(job)),
        "target": _shortened(_target(job)),
        "target_type": job.target_type,
        "user": job.user,
        "schedule": job.schedule,
        "created": record.created,
        "counts": dict(Counter(states.values())),
    }


def _fragments(text: str) -> list[bytes]:
    """The parts of a search that a packed record must hold. Numbers and constants are not text."""
    runs = re.findall(r"(?<![\\0-9a-z])[a-z][a-z0-9_.-]*|[0-9]{20}", text.lower())
    return [run.encode() for run in runs if len(run) > 2 and run not in "true false none null"]


def _searchable_text(job: Job) -> str:
    parts = (job.jid, job.function, _arguments(job), _target(job), job.user, job.schedule)
    return " ".join(parts).lower()


def _target(job: Job) -> str:
    return job.target if isinstance(job.target, str) else ",".join(job.target)


def _arguments(job: Job) -> str:
    """As one would type them."""
    keywords = (f"{key}={_word(value)}" for key, value in job.kwargs.items())
    return " ".join([*map(_word, job.args), *keywords])


def _word(value: Any) -> str:
    if isinstance(value, dict | list):
        value = json.dumps(value, ensure_ascii=False, default=str, skipkeys=True)
    return shlex.quote(str(value))


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_LINE else f"{text[: _LONGEST_LINE - 3]}..."
