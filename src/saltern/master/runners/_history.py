"""Searching the stored jobs.

The store only narrows the search. Each job that it offers is read again and matched here, using
only what the caller may see of it.
"""

import json
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any

from msgspec import Struct

from saltern.master.runners import _digests
from saltern.master.runners._search_terms import fragments_of, terms_of, unmatched
from saltern.messages.jobs import OPEN_STATES, UNSUCCESSFUL_STATES, Job, State
from saltern.schedule.convergence import is_dry_run
from saltern.store.jobs import JobRecord, JobStore

_OUTCOMES = {"failed": UNSUCCESSFUL_STATES, "open": OPEN_STATES}
_LONGEST_LINE = 500


class Search(Struct, frozen=True):
    text: str = ""
    minion: str | None = None
    outcome: str | None = None
    function: str | None = None
    schedule: str | None = None
    hosts: str = ""


def find(jobs: JobStore, search: Search, before: str | None) -> Iterator[dict[str, Any]]:
    terms, hosts = terms_of(search.text), "".join(terms_of(search.hosts))
    wanted = _OUTCOMES[search.outcome] if search.outcome else frozenset()
    fragments = fragments_of(f"{search.text} {search.schedule or ''}")
    for jid in jobs.search(before, search.function, search.minion, wanted, fragments, hosts):
        record = jobs.job(jid)
        if not record or search.schedule not in (None, record.job.schedule):
            continue
        if not fnmatchcase(record.job.function, search.function or "*"):
            continue
        states = _states(jobs, jid, search.minion, hosts)
        if ((search.minion or hosts) and not states) or (
            wanted and not wanted & set(states.values())
        ):
            continue
        if _holds(jobs, record.job, states, terms):
            found = headline(jobs, record, states)
            if search.minion and (result := jobs.result(jid, search.minion)):
                found["result"] = _digests.line_of(result, record.job.function)
            yield found


def headline(jobs: JobStore, record: JobRecord, states: Mapping[str, State]) -> dict[str, Any]:
    job = record.job
    shown: Iterable[str] = states.values()
    if job.function in _digests.SIGNALS:
        results = filter(None, (jobs.result(job.jid, minion) for minion in states))
        shown = (_digests.shown_state(result, job.function) for result in results)
    return {
        "jid": job.jid,
        "function": job.function,
        "arguments": _shortened(_arguments(job)),
        "target": _shortened(_target(job)),
        "target_type": job.target_type,
        "user": job.user,
        "schedule": job.schedule,
        "dry_run": is_dry_run(job),
        "created": record.created,
        "counts": dict(Counter(shown)),
    }


def _states(jobs: JobStore, jid: str, minion: str | None, hosts: str) -> dict[str, State]:
    states: dict[str, State]
    if minion:
        result = jobs.result(jid, minion)
        states = {minion: result.state} if result and result.state != "unmatched" else {}
    else:
        states = jobs.states(jid)
    if hosts:
        return {name: state for name, state in states.items() if fnmatchcase(name.lower(), hosts)}
    return states


def _holds(jobs: JobStore, job: Job, states: Mapping[str, State], terms: list[str]) -> bool:
    """Whether each term is in the command, or in one of the errors."""
    if terms:
        command = f"{job.function} {_arguments(job)}"
        terms = unmatched(terms, [job.jid, command, _target(job), job.user, job.schedule])
    failed = (minion for minion, state in states.items() if state in UNSUCCESSFUL_STATES)
    while terms and (minion := next(failed, None)):
        if result := jobs.result(job.jid, minion):
            terms = unmatched(terms, _digests.error_texts(result))
    return not terms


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
