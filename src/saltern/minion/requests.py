"""The requests that a minion answers on its Unix socket, for its jobs and for `salt-call`."""

import asyncio
import contextlib
from typing import get_args

from msgspec import Raw

from saltern.daemon.requests import Table
from saltern.errors import LinkError
from saltern.link.pacing import clock
from saltern.messages import link, local
from saltern.messages.base import Request
from saltern.messages.codec import kind_of, pack
from saltern.messages.files import FileRequest
from saltern.messages.jobs import Result
from saltern.minion.agent import Agent
from saltern.minion.masters import Master

_FILE_REQUESTS = {kind.__name__ for kind in get_args(FileRequest)}
_REQUESTS_FOR_JOBS = ("PeerPublish", "PeerRun")
_DELIVERY_TIMEOUT = 30.0
_NO_ANSWER = "The master did not answer within request_channel_timeout"


class Client:
    """One connection. All its requests go to one master, so that a run sees one tree."""

    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self.has_been_served = False
        self._master: Master | None = None

    @property
    def master(self) -> Master:
        self._master = self._master or self.agent.masters.pick()
        if self._master is None:
            raise LinkError("This needs a master, and master_type is 'disable'")
        return self._master

    def use_master(self, request: local.UseMaster) -> None:
        self._master = self.agent.masters.pick(request.name)

    async def use_answering_master(self) -> None:
        self._master = self._master or await self.agent.masters.pick_answering(may_link=True)


def requests_table() -> Table[Client]:
    table: Table[Client] = Table("minion", otherwise=_forward)
    table.add(
        {
            local.UseMaster: Client.use_master,
            local.Attach: _attach,
            local.CachedPillar: _cached_pillar,
            local.RefreshPillar: _refresh_pillar,
            link.FetchPillar: _fetch_pillar,
            local.SetGrains: _take_grains,
            local.GrainsFailed: _take_grains,
            local.SetEnvironment: _set_environment,
            local.SendEvent: _send_event,
            local.RecordCall: _record_call,
            local.Progress: _pass_progress,
            local.ListRunning: lambda c, _: c.agent.executor.describe(),
            local.FindResult: _find_result,
            local.SignalJob: lambda c, request: c.agent.executor.signal(
                request.jid, request.signal
            ),
        }
    )
    return table


async def tell_every_master(client: Client, request: Request) -> None:
    """The client waits for its own master only, so that a dead one delays nothing."""
    agent, packed = client.agent, Raw(pack(request))
    for master in agent.masters.linked:
        if master is not client.master:
            agent.tasks.start(master.upstream.call(packed))
    try:
        async with asyncio.timeout(agent.config.request_channel_timeout):
            await client.master.upstream.call(packed)
    except TimeoutError:
        raise LinkError(_NO_ANSWER) from None


async def _forward(client: Client, request: Raw) -> Raw:
    waits_for_jobs = kind_of(request) in _REQUESTS_FOR_JOBS
    with client.agent.extra_slot() if waits_for_jobs else contextlib.nullcontext():
        return await _ask_master(client, request)


async def _ask_master(client: Client, request: Raw) -> Raw:
    """Pass a request to the master unread. A file request is retried if the link breaks."""
    upstream = client.master.upstream
    deadline = clock() + client.agent.config.request_channel_timeout
    while True:
        session = None
        try:
            session = await upstream.ensure_linked()
            client.has_been_served = True
            async with asyncio.timeout(client.agent.config.request_channel_timeout):
                return await session.call(request)
        except TimeoutError:
            raise LinkError(_NO_ANSWER) from None
        except LinkError:
            was_cut = client.has_been_served and not (session and session.is_open)
            if not was_cut or kind_of(request) not in _FILE_REQUESTS or clock() > deadline:
                raise
            await asyncio.sleep(1)


async def _attach(client: Client, _: local.Attach) -> local.Attached:
    if client.agent.role == "minion":  # a temporary link has only just found its master
        await client.use_answering_master()
    master = client.master
    await master.upstream.ensure_linked()
    has_grains = bool(master.upstream.welcome and master.upstream.welcome.has_custom_grains)
    return local.Attached(client.agent.config.id, master.settings, has_grains, master.secrets)


async def _cached_pillar(client: Client, _: local.CachedPillar) -> link.RenderedPillar:
    if client.master.pillar is None:  # fail now, and not after the next attempt to collect them
        if client.agent.role == "minion":  # a job that outlived a restart may be here first
            await client.agent.grains.has_report.wait()
        client.agent.grains.require_complete()
    return await client.master.cached_pillar(client.agent.usual_pillar)


def _take_grains(client: Client, report: local.SetGrains | local.GrainsFailed) -> None:
    if client.agent.role != "minion":
        return
    if isinstance(report, local.SetGrains):
        client.agent.grains.take(report)
    else:
        client.agent.grains.take_fault(report)


async def _fetch_pillar(client: Client, request: link.FetchPillar) -> link.RenderedPillar:
    return await client.master.fetch_pillar(request)


async def _refresh_pillar(client: Client, _: local.RefreshPillar) -> None:
    agent, asked = client.agent, client.master
    if agent.role == "minion":
        for other in (master for master in agent.masters if master is not asked):
            other.pillar_is_stale = True
        await asked.fetch_pillar(agent.usual_pillar())


def _find_result(client: Client, request: local.FindResult) -> Result | None:
    entry = client.agent.ledger.find(request.jid)
    return entry.result if entry else None


def _set_environment(client: Client, request: local.SetEnvironment) -> None:
    client.agent.inherited.environment.update(request.values)


async def _send_event(client: Client, request: local.SendEvent) -> bool:
    client.agent.events.send(request.tag, request.data)
    await _until_stored(client)
    return True


async def _record_call(client: Client, request: local.RecordCall) -> None:
    request.result.job = request.job
    client.agent.ledger.outbox.put(request.result, client.agent.masters.names)
    await _until_stored(client)


async def _until_stored(client: Client) -> None:
    """Wait for the ledger. A temporary link's is only in memory, so there wait for the master."""
    await client.agent.ledger.db.committed()
    if client.agent.role == "call":
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_DELIVERY_TIMEOUT):
                while not (client.master.upstream.is_linked and client.master.sender.is_idle):
                    await asyncio.sleep(0.005)
                return
        raise LinkError("The master did not confirm that it has stored this")


def _pass_progress(client: Client, note: local.Progress) -> None:
    client.master.send(
        link.Progress(note.jid, note.done, note.total, note.state_id, note.changed, note.failed)
    )
