"""Restarting a minion as another program without losing a job, for upgrades."""

import asyncio
import contextlib
import os
import sys
from collections.abc import Awaitable

from msgspec import Raw

from saltern.daemon.requests import Table
from saltern.errors import CommandError, RestartError, SalternError
from saltern.link.pacing import clock
from saltern.messages.codec import pack
from saltern.messages.upgrade import Daemon, DescribeDaemon, Restarting, RestartInto
from saltern.minion.agent import Agent
from saltern.minion.jobs.executor import ProcessExecutor
from saltern.minion.requests import Client

_HOLD_JOBS_FOR = 60.0
_MASTER_TIMEOUT = 5.0
_MODES = ("--daemon", "--foreground")


class Restarter:
    def __init__(self, agent: Agent, executor: ProcessExecutor, table: Table[Client]) -> None:
        self._agent, self._executor = agent, executor
        self._program = os.path.realpath(sys.argv[0])  # now, before an upgrade changes a link
        self._arguments = [word for word in sys.argv[1:] if word not in _MODES]
        self._next: asyncio.Queue[str] = asyncio.Queue()
        table.add({DescribeDaemon: self._describe, RestartInto: self._prepare})

    async def until_asked(self) -> None:
        """Wait for ever, or raise what makes the daemon restart."""
        program = await self._next.get()
        await self._until_all_started(clock() + _MASTER_TIMEOUT)  # a schedule may have fired
        command = [program, *self._arguments, "--foreground"]  # with -d it has detached already
        raise RestartError(f"Switching to {program}", command)

    def _describe(self, *_: object) -> Daemon:
        masters = self._agent.masters
        is_linked = bool(masters.linked) or not masters
        return Daemon(os.getpid(), self._program, self._arguments, os.getcwd(), is_linked)

    async def _prepare(self, _: Client, request: RestartInto) -> None:
        agent, deadline = self._agent, clock() + request.within
        if not os.access(request.program, os.X_OK):
            raise CommandError(f"{request.program} is not a program")
        with agent.extra_slot():  # the job that asks must not keep the others waiting
            while self._executor.queue.waiting and clock() < deadline:
                await asyncio.sleep(0.05)
            if self._executor.queue.waiting:
                raise CommandError("Jobs still wait in its queue, and a restart would drop them")
            await self._tell_masters()
            agent.takes_jobs = False  # masters send them again on the next link
            await self._until_all_started(deadline)
        self._next.put_nowait(request.program)

    async def _tell_masters(self) -> None:
        """One that is slow, or of an older release, reports the minion as not connected."""
        notice = Raw(pack(Restarting(_HOLD_JOBS_FOR)))

        async def tell(call: Awaitable[Raw]) -> None:
            with contextlib.suppress(SalternError, TimeoutError):
                await asyncio.wait_for(call, _MASTER_TIMEOUT)

        await asyncio.gather(*(tell(m.upstream.call(notice)) for m in self._agent.masters.linked))

    async def _until_all_started(self, deadline: float) -> None:
        """A job outlives the minion only once it has a process."""
        ledger = self._agent.ledger
        while clock() < deadline:
            if all(self._executor.has_process(entry.jid) for entry in ledger.unfinished()):
                return
            await asyncio.sleep(0.02)
