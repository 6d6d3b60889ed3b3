"""A plan as the master knows it: the results of the job that made it, and the jobs that name it."""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import Struct, to_builtins

from saltern.errors import LinkError
from saltern.master.runners._history import headline
from saltern.messages.codec import pack, unpack
from saltern.messages.jobs import Result
from saltern.schedule.causes import cause_of, read_states
from saltern.schedule.convergence import is_dry_run
from saltern.store.jobs import JobStore


class _State(Struct, omit_defaults=True, rename={"id": "__id__"}):
    mark: str
    result: bool | None
    id: Any
    name: Any
    comment: Any
    changes: Any
    reason: str = ""
    new_files: dict[str, str] = {}


class _HostPlan(Struct):
    expires: str
    summary: dict[str, int]
    states: dict[str, _State]


class Plans(Struct):
    groups: dict[bytes, list[str]] = {}  # the hosts, by their packed plan
    no_plan: dict[str, str] = {}
    expires: str | None = None  # on the first host


def gather(results: Iterable[Result]) -> Plans:
    plans = Plans()
    for result in results:
        try:
            plan: _HostPlan = unpack(result.value, _HostPlan)
        except LinkError:
            plans.no_plan[result.minion] = cause_of(result) or "Its result is not a plan."
            continue
        plans.expires = min(plans.expires or plan.expires, plan.expires)
        same = {"summary": plan.summary, "states": to_builtins(plan.states, builtin_types=[bytes])}
        plans.groups.setdefault(pack(same), []).append(result.minion)
    return plans


def attempts(jobs: JobStore, plan_id: str) -> Iterator[dict[str, Any]]:
    """The jobs that were to apply it, newest first, each with the hosts on which it ran."""
    for jid in jobs.search(function="state.apply", fragments=[plan_id.encode()]):
        record = jobs.job(jid)
        if record and record.job.kwargs.get("plan") == plan_id and not is_dry_run(record.job):
            states = jobs.states(jid)
            results = filter(None, (jobs.result(jid, minion) for minion in states))
            ran = [each.minion for each in results if read_states(each.value) is not None]
            yield headline(jobs, record, states) | {"hosts": ran}
