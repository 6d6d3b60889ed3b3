"""Running runner functions for the master itself, each in a process of its own."""

from collections.abc import Callable

from msgspec.structs import replace

from saltern.daemon.fork_server import ForkServer
from saltern.master.jobs.recording import is_recorded
from saltern.master.workers.messages import RunnerReply, RunnerTask
from saltern.master.workers.pool import WorkerError, WorkerMemoryError, Workers, WorkerTimeoutError
from saltern.messages.jobs import Job, Result, State, new_jid
from saltern.registry.running import Returned


def interrupted(job: Job) -> Result:
    return Result(job.jid, "interrupted", cause="It was stopped, or the master was.")


class RunnerPool:
    """The caller limits how many run at once."""

    def __init__(self, fork_server: ForkServer, memory_mb: int) -> None:
        self.on_start: Callable[[Job], object] = lambda job: None
        self.on_end: Callable[[Job, Result], object] = lambda job, result: None
        # A runner's commands may be builds and the like, so their memory is not limited.
        self._workers = Workers(fork_server, memory_mb, lambda _: False, count_children=False)

    async def run(self, job: Job, always_record: bool = False) -> Returned:
        """A runner that passes `job.time_limit`, or whose caller is cancelled, is killed."""
        job = replace(job, jid=job.jid or new_jid())
        if not always_record and not is_recorded(job):
            return (await self._perform(job)).shown
        self.on_start(job)
        result = interrupted(job)
        try:
            reply = await self._perform(job)
            result = reply.result
            return reply.shown
        finally:
            self.on_end(job, result)

    async def _perform(self, job: Job) -> RunnerReply:
        task, limit = RunnerTask(job), job.time_limit or None
        try:
            reply: RunnerReply = await self._workers.ask(task, RunnerReply, limit)
        except WorkerError as error:
            was_killed = isinstance(error, WorkerTimeoutError | WorkerMemoryError)
            state: State = "killed" if was_killed else "interrupted"
            shown = Returned(f"ERROR: {job.function} {error}", 1, raised=True)
            return RunnerReply(shown, Result(job.jid, state, cause=f"It {error}."))
        return reply
