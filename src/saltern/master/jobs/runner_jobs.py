"""Runner jobs in the job store and on the bus. Their one target is the master itself."""

import time
from typing import Any

from msgspec.structs import replace

from saltern.config import Config
from saltern.master.bus import Bus
from saltern.master.jobs.oversized_results import OversizedResults
from saltern.messages.automation import is_wheel
from saltern.messages.codec import pack, unpack_value
from saltern.messages.jobs import Job, Result
from saltern.secrecy.arguments import job_to_keep
from saltern.store.jobs import JobRecord, Route, Target
from saltern.store.master import MasterStore

ROUTE = "(master)"  # no node can have this id, so none is sent such a job or reports on it

TagAndData = tuple[str, dict[str, Any]]


class RunnerRecorder:
    """Records runner jobs in a running master."""

    def __init__(self, store: MasterStore, bus: Bus, config: Config) -> None:
        self._store, self._bus, self._config = store, bus, config
        self._running: set[str] = set()
        self._oversized = OversizedResults(store.db)

    def started(self, job: Job) -> None:
        self._running.add(job.jid)
        self._bus.fire(*record_start(self._store, self._config.id, job_to_keep(self._config, job)))

    def ended(self, job: Job, result: Result) -> None:
        self._running.discard(job.jid)
        result = self._oversized.fit(replace(result, minion=self._config.id))
        kept = job_to_keep(self._config, job)
        self._bus.fire(*record_end(self._store, self._config.id, kept, result))

    def is_running(self, jid: str) -> bool:
        return jid in self._running


def tag_of(job: Job) -> str:
    return f"salt/{'wheel' if is_wheel(job.function) else 'run'}/{job.jid}"


def record_start(store: MasterStore, master: str, job: Job) -> TagAndData:
    _save(store, master, job, Result(job.jid, "running"))
    return f"{tag_of(job)}/new", _event_data(job)


def record_end(store: MasterStore, master: str, job: Job, result: Result) -> TagAndData:
    """As in Salt, the stored value is the `ret` event, with the function's own under `return`."""
    value = unpack_value(result.value) if result.returned else result.cause
    retcode = result.retcode or int(not result.ok)
    data = _event_data(job) | {"return": value, "success": result.ok, "retcode": retcode}
    _save(store, master, job, replace(result, value=pack(data) if result.returned else b""))
    return f"{tag_of(job)}/ret", data


def _event_data(job: Job) -> dict[str, Any]:
    data = {"fun": _name(job), "jid": job.jid, "user": job.user, "fun_args": job.salt_arguments}
    optional = {"metadata": job.metadata, "schedule": job.schedule}
    return data | {key: value for key, value in optional.items() if value}


def _name(job: Job) -> str:
    return f"{'wheel' if is_wheel(job.function) else 'runner'}.{job.function}"


def _save(store: MasterStore, master: str, job: Job, result: Result) -> None:
    now = time.time()
    if not store.jobs.job(job.jid):
        listed = replace(job, function=_name(job), target=master, target_type="list")
        store.jobs.save_job(JobRecord(listed, result.started or now, now))
    target = Target(job.jid, master, result.state, {ROUTE: Route(result.state, store.holder)})
    store.jobs.save_targets([(target, replace(result, minion=master))], now)
