"""What a minion does for its jobs and for `salt-call`, on its Unix socket."""

import asyncio
import contextlib
from typing import get_args

from msgspec import Raw

from saltern.daemon.requests import Table
from saltern.errors import LinkError
from saltern.link.pacing import clock
from saltern.messages import link, local
from saltern.messages.codec import kind_of
from saltern.messages.files import FileRequest
from saltern.minion.agent import Agent
from saltern.minion.masters import Master

_FILE_REQUESTS = {kind.__name__ for kind in get_args(FileRequest)}
_DELIVERY_PATIENCE = 30.0


class Caller:
    """One connection. All its requests go to one master, so that a run sees one tree."""

    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self.has_been_served = False
        self._master: Master | None = None

    @property
    def master(self) -> Master:
        self._master = self._master or self.agent.master()
        if self._master is None:
            raise LinkError("This needs a master, and master_type is 'disable'")
        return self._master

    def use_master(self, request: local.UseMaster) -> None:
        self._master = self.agent.master(request.name)


def requests_table() -> Table[Caller]:
    table: Table[Caller] = Table("minion", otherwise=_forward)
    table.add(
        {
            local.UseMaster: Caller.use_master,
            local.Attach: _attach,
            local.CachedPillar: lambda c, _: c.master.cached_pillar(c.agent.usual_pillar),
            local.RefreshPillar: _refresh_pillar,
            link.FetchPillar: _fetch_pillar,
            local.SetGrains: lambda c, request: c.agent.set_grains(request.grains),
            local.SetEnvironment: lambda c, request: c.agent.environment.update(request.values),
            local.SendEvent: _send_event,
            local.RecordCall: _record_call,
            local.Progress: _pass_progress,
            local.ListRunning: lambda c, _: c.agent.executor.describe(),
            local.SignalJob: lambda c, request: c.agent.executor.signal(
                request.jid, request.signal
            ),
        }
    )
    return table


async def _forward(caller: Caller, request: Raw) -> Raw:
    """Pass a request on unread. A transfer that the link cuts goes on once the link is back."""
    upstream = caller.master.upstream
    deadline = clock() + caller.agent.config.request_channel_timeout
    while True:
        session = None
        try:
            session = await upstream.ensure_linked()
            caller.has_been_served = True
            async with asyncio.timeout(caller.agent.config.request_channel_timeout):
                return await session.call(request)
        except TimeoutError:
            raise LinkError("The master did not answer within request_channel_timeout") from None
        except LinkError:
            was_cut = caller.has_been_served and not (session and session.is_open)
            if not was_cut or kind_of(request) not in _FILE_REQUESTS or clock() > deadline:
                raise
            await asyncio.sleep(1)


async def _attach(caller: Caller, _: local.Attach) -> local.Attached:
    master = caller.master
    await master.upstream.ensure_linked()
    has_grains = bool(master.upstream.welcome and master.upstream.welcome.has_custom_grains)
    return local.Attached(caller.agent.config.id, master.settings, has_grains)


async def _fetch_pillar(caller: Caller, request: link.FetchPillar) -> link.RenderedPillar:
    return await caller.master.fetch_pillar(request)


async def _refresh_pillar(caller: Caller, _: local.RefreshPillar) -> None:
    agent, asked = caller.agent, caller.master
    if agent.role == "minion":
        for other in (master for master in agent.masters if master is not asked):
            other.pillar_is_stale = True
        await asked.fetch_pillar(agent.usual_pillar())


async def _send_event(caller: Caller, request: local.SendEvent) -> bool:
    caller.agent.send_event(request.tag, request.data)
    await _kept_safe(caller)
    return True


async def _record_call(caller: Caller, request: local.RecordCall) -> None:
    request.result.job = request.job
    caller.agent.ledger.outbox.put(request.result, caller.agent.audiences)
    await _kept_safe(caller)


async def _kept_safe(caller: Caller) -> None:
    """Wait for the ledger or, in a lone `salt-call`, whose ledger dies with it, for the master."""
    await caller.agent.ledger.db.committed()
    if caller.agent.role == "call":
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_DELIVERY_PATIENCE):
                while not (caller.master.upstream.is_linked and caller.master.sender.is_idle):
                    await asyncio.sleep(0.005)
                return
        raise LinkError("The master did not confirm that it has stored this")


def _pass_progress(caller: Caller, note: local.Progress) -> None:
    caller.master.send(
        link.Progress(note.jid, note.done, note.total, note.state_id, note.changed, note.failed)
    )
