"""Recording the state runs that a lower master published, which arrive only as return events."""

import contextlib
import time
from datetime import datetime
from typing import Annotated, Any

import msgspec

from saltern.errors import StoreError
from saltern.master.features.health import record_highstate
from saltern.master.fleet.directory import Directory
from saltern.messages.codec import pack
from saltern.messages.jobs import OPEN_STATES, Jid, Job, Result, State, TreeUsed
from saltern.messages.operator import BusEvent
from saltern.store.jobs import JobRecord, Route, Target
from saltern.store.master import MasterStore

TAG = "syndic/*/salt/job/*/ret/*"
_HIGHSTATES = ("state.apply", "state.highstate")
_SITE = "site"  # in place of a target's type, which the event lacks. No other job can have it.


class _Return(msgspec.Struct, rename={"value": "return", "stamp": "_stamp"}):
    id: str
    jid: Jid
    fun: str
    fun_args: list[Any]
    state: State
    retcode: Annotated[int, msgspec.Meta(ge=-(2**31), lt=2**31)]
    value: Any
    stamp: datetime
    user: str = ""
    tree: TreeUsed | None = None


class SiteJobs:
    def __init__(self, store: MasterStore, directory: Directory) -> None:
        self._store, self._directory = store, directory

    def take(self, event: BusEvent) -> None:
        data, syndic = event.data, event.tag.split("/")[1]
        if data.get("cmd") != "_return" or data.get("fun") not in _HIGHSTATES:
            return
        try:
            returned = msgspec.convert(data, _Return)
        except msgspec.ValidationError:
            return
        if syndic in self._directory.routes(returned.id) and returned.state not in OPEN_STATES:
            with contextlib.suppress(StoreError):  # logged by the store
                self._record(syndic, _job_of(returned, syndic), _result_of(returned))

    def _record(self, syndic: str, job: Job, result: Result) -> None:
        jobs, now = self._store.jobs, time.time()
        if not (known := jobs.job(job.jid)):
            jobs.save_job(JobRecord(job, min(result.finished or now, now), now))
        if not known or known.job.target_type == _SITE:
            target = Target(job.jid, result.minion, result.state, {syndic: Route(result.state)})
            jobs.save_targets([(target, result)], now)
        record_highstate(self._store.minions, job, result)


def _job_of(returned: _Return, syndic: str) -> Job:
    keywords = [
        each for each in returned.fun_args if isinstance(each, dict) and "__kwarg__" in each
    ]
    args = [each for each in returned.fun_args if each not in keywords]
    kwargs = {str(k): v for each in keywords for k, v in each.items() if k != "__kwarg__"}
    return Job(returned.fun, args, kwargs, returned.jid, returned.user, syndic, _SITE)


def _result_of(returned: _Return) -> Result:
    result = Result(returned.jid, returned.state, returned.id, finished=returned.stamp.timestamp())
    if result.returned:
        result.value, result.outputter = pack(returned.value), "highstate"
        result.retcode, result.tree = returned.retcode, returned.tree
    else:
        result.cause = str(returned.value).partition("] ")[2]  # it is as `Result.shown` words it
    return result
