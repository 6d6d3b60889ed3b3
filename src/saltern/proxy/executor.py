"""Running one device's jobs, in the order in which they came, each in a thread."""

import asyncio
import contextlib
import os
import signal
import time
from collections.abc import AsyncIterator, Callable
from typing import Any

from saltern.config.proxy import ProxyConfig
from saltern.daemon.results import make_result
from saltern.errors import ArgumentError, CommandError
from saltern.logs import Log
from saltern.messages.codec import pack
from saltern.messages.jobs import Job, Result
from saltern.minion.jobs.execution import execute
from saltern.minion.jobs.inline import Inline
from saltern.minion.jobs.order import Order, Outcome, describe_job
from saltern.proxy.connecting import SLOT_TIMEOUT
from saltern.proxy.lease import Lease
from saltern.proxy.node import DeviceNode
from saltern.proxy.session import Session
from saltern.proxy.threads import Slots, in_thread
from saltern.registry.running import Returned

log = Log(__name__)

_MAX_WAITING = 1000
_ENDING = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGKILL, signal.SIGTERM)
# Inspecting and reconnecting a device must work while a job hangs on it.
_NEVER_QUEUED = frozenset(
    {"proxy.status", "proxy.reconnect", "test.ping"}
    | {f"saltutil.{name}" for name in ("running", "is_running", "find_job", "signal_job")}
    | {f"saltutil.{verb}_{what}" for verb in ("term", "kill") for what in ("job", "all_jobs")}
)


class _Run:
    def __init__(self, job: Job, lease: Lease) -> None:
        self.job, self.lease, self.started = job, lease, time.time()
        self.stopped: asyncio.Future[str] = asyncio.get_running_loop().create_future()

    def stop(self, cause: str) -> None:
        """Its thread may be in a call that cannot be interrupted, so cut it off from the device."""
        if not self.stopped.done():
            self.stopped.set_result(cause)
            self.lease.end("a job was stopped while it used the connection")


class ThreadExecutor:
    """The `Executor` of a device."""

    def __init__(
        self,
        config: ProxyConfig,
        session: Session,
        new_node: Callable[[Order, Lease], DeviceNode],
        job_slots: Slots,
        internal_slots: Slots,
    ) -> None:
        self._config, self._session, self._new_node = config, session, new_node
        self._job_slots, self._internal_slots = job_slots, internal_slots
        self._inline = Inline(config)
        self._queue = asyncio.Lock()  # first come, first served
        self._running: dict[str, _Run] = {}
        self.after_wait: Callable[[Order], object] = lambda order: None  # it may refuse the job

    @property
    def is_busy(self) -> bool:
        return bool(self._running)

    def run_inline(self, job: Job, grains: bytes) -> Result | None:
        if job.function != "test.ping":
            return self._inline.run(job, grains)
        self._session.check_now()
        has_returners = job.returners or self._config.returners
        if has_returners or self._session.ping_must_ask or self._is_disabled("test"):
            return None
        return make_result(job, Returned(self._session.is_up, 0), time.time())

    @contextlib.asynccontextmanager
    async def run(self, order: Order) -> AsyncIterator[Outcome]:
        job = order.job
        run = self._running[job.jid] = _Run(job, Lease(self._config.id, self._session))
        work = asyncio.create_task(self._run_when_free(order, run))
        try:
            either: list[asyncio.Future[Any]] = [work, run.stopped]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            outcome = _killed(run) if run.stopped.done() else work.result()
        except CommandError as error:
            outcome = Outcome(Result(job.jid, "failed", "", pack(f"ERROR: {error}"), 1))
        except Exception as error:  # noqa: BLE001 - without a result, the job would stay open
            outcome = _broken(run, error)
        finally:
            run.lease.end()
            work.cancel()
            del self._running[job.jid]
        yield outcome

    @contextlib.asynccontextmanager
    async def adopt(self, job: Job) -> AsyncIterator[Outcome]:
        cause = "The proxy stopped before the job ended. It will not be run again."
        yield Outcome(Result(job.jid, "interrupted", cause=cause, finished=time.time()))

    def describe(self) -> list[dict[str, Any]]:
        return [
            describe_job(self._config, run.job, os.getpid())
            for run in self._running.values()
            if run.job.user
        ]

    def signal(self, jid: str, number: int) -> int | None:
        if not (run := self._running.get(jid)):
            return None
        if number not in _ENDING:
            raise ArgumentError("A device's job is a thread: it can be ended, but not signalled")
        run.stop(f"It was sent signal {number} by an operator.")
        return os.getpid()

    async def _run_when_free(self, order: Order, run: _Run) -> Outcome:
        job = order.job
        if order.is_internal or job.function in _NEVER_QUEUED:
            async with self._internal_slots.taken(SLOT_TIMEOUT):
                return await self._execute(order, run)
        if len(self._running) > _MAX_WAITING:
            raise CommandError(f"The job did not start: {_MAX_WAITING} wait for this device")
        async with self._queue, self._slot():
            self.after_wait(order)
            return await self._execute(order, run)

    def _slot(self) -> contextlib.AbstractAsyncContextManager[None]:
        """A job for a device that is not up fails fast, so it does not queue behind slow ones."""
        if (settings := self._session.settings) and self._session.status.state == "up":
            return self._job_slots.taken(settings.timeout)
        return self._internal_slots.taken(SLOT_TIMEOUT)

    async def _execute(self, order: Order, run: _Run) -> Outcome:
        node, limit = self._new_node(order, run.lease), order.job.time_limit
        run.lease.require_running()
        run.started = time.time()
        thread = in_thread(lambda: execute(node, order.job), self._config.id, interruptible=True)
        try:
            done = await asyncio.wait_for(thread, limit)
            return Outcome(done.result, done.revealed)
        except TimeoutError:
            run.stop(f"It ran past its time limit of {limit:g} s.")
            return _killed(run)
        finally:
            run.lease.end()  # before the next job starts

    def _is_disabled(self, module: str) -> bool:
        listed, disabled = self._config.whitelist_modules, self._config.disable_modules
        return bool(listed and module not in listed) or any(n.startswith(module) for n in disabled)


def _broken(run: _Run, error: Exception) -> Outcome:
    """Only the system's own words are quoted, since others could hold a secret."""
    if isinstance(error, OSError) and error.errno:
        reason = os.strerror(error.errno)
    else:
        reason = type(error).__name__
        log.exception("Job %s failed unexpectedly", run.job.jid)
    cause = f"The proxy could not finish the job: {reason}. It will not be run again."
    return Outcome(
        Result(run.job.jid, "interrupted", cause=cause, started=run.started, finished=time.time())
    )


def _killed(run: _Run) -> Outcome:
    cause = run.stopped.result()
    return Outcome(
        Result(run.job.jid, "killed", cause=cause, started=run.started, finished=time.time())
    )
