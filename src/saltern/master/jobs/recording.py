"""Recording a runner job that runs outside the master, whether or not the master is up."""

import contextlib
from collections.abc import Iterator
from fnmatch import fnmatchcase

from saltern.client.master import MasterClient
from saltern.config import MasterConfig
from saltern.errors import LinkError, SalternError
from saltern.logs import Log
from saltern.messages.automation import CloseRun, OpenRun
from saltern.messages.jobs import Job, Result

log = Log(__name__)

# These only read, and monitoring calls them every few seconds. An event is its own record.
_UNRECORDED = """
    cache.grains cache.mine cache.pillar config.get doc.* event.send fileserver.envs
    fileserver.*_list fleet.* jobs.* key.finger* key.glob_match key.list* key.master_key_str
    key.key_str key.name_match key.print manage.* mine.get pillar.explain pillar.show_*
    rollout.list rollout.status schedule.list schedule.status state.event state.orch*_show_sls
    test.get_opts cache.fetch cache.list queue.list_* reactor.is_leader reactor.list
"""
_EXCEPT = ("manage.safe_accept", "manage.upgrade")


def is_recorded(job: Job) -> bool:
    if job.schedule or job.kwargs.get("removekeys") or job.function in _EXCEPT:
        return True
    return not any(fnmatchcase(job.function, pattern) for pattern in _UNRECORDED.split())


@contextlib.contextmanager
def running(config: MasterConfig, job: Job) -> Iterator[None]:
    """Show the job as running. Call `record` inside, or it ends as interrupted."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(SalternError):  # `record` then writes to the store itself
            channel = MasterClient(config).connect()
            stack.callback(channel.close)
            channel.ask(OpenRun(job))
        yield


def record(config: MasterConfig, job: Job, result: Result) -> None:
    try:
        try:
            MasterClient(config).ask(CloseRun(job, result))
        except LinkError:
            _record_in_store(config, job, result)
    except SalternError as error:
        log.warning("There is no record of this run of %s: %s", job.function, error)


def _record_in_store(config: MasterConfig, job: Job, result: Result) -> None:
    from saltern.master.jobs.runner_jobs import record_end
    from saltern.store.master import MasterStore

    store = MasterStore.of(config)
    with contextlib.closing(store.db):
        record_end(store, config.id, job, result)
        store.db.commit()
