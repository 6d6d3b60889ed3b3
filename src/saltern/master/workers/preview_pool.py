"""Previewing many hosts in workers of their own, each within a deadline and a memory cap."""

import asyncio
import contextlib
import os
import socket
from collections.abc import Iterator, Sequence
from importlib import import_module

from saltern.client.channel import Channel
from saltern.config import MasterConfig
from saltern.daemon.fork_server import ForkServer, Worker
from saltern.errors import LinkError
from saltern.master.workers.pool import WorkerError, Workers
from saltern.master.workers.preview import Previewer, PreviewReply, PreviewTask
from saltern.preview.comparing import Verdict
from saltern.preview.offsite import Host
from saltern.preview.proposal import Proposal

MAX_KILLED = 4  # an endless template would otherwise cost every host its whole deadline


class PreviewPool:
    """Make it before any database is opened: a connection does not survive a fork."""

    def __init__(self, config: MasterConfig, is_master: bool = True) -> None:
        self._config, self._is_master = config, is_master
        self._server = ForkServer(self._warm_up, quiet=True, ends_workers=True)

    def close(self) -> None:
        self._server.close()

    def preview(self, proposal: Proposal, hosts: Sequence[Host]) -> dict[str, PreviewReply]:
        return asyncio.run(self._preview(proposal, hosts))

    async def _preview(self, proposal: Proposal, hosts: Sequence[Host]) -> dict[str, PreviewReply]:
        config, replies, killed = self._config, dict[str, PreviewReply](), list[str]()
        workers = Workers(self._server, config.max_worker_memory_mb, lambda r: not r.ran_user_code)

        async def work(pending: Iterator[Host]) -> None:
            for host in pending:
                if len(killed) >= MAX_KILLED:
                    replies[host.id] = _failed(f"Not compiled, as {MAX_KILLED} compiles were lost")
                    continue
                task, limit = PreviewTask(proposal, host), config.preview_timeout
                try:
                    replies[host.id] = await workers.ask(task, PreviewReply, limit)
                except WorkerError as error:
                    killed.append(host.id)
                    replies[host.id] = _failed(f"Its compile {error}")

        pending = iter(hosts)
        count = min(config.worker_threads, os.cpu_count() or 1)
        await asyncio.gather(*(work(pending) for _ in range(count)))
        workers.retire_idle(after=0)
        return replies

    def _warm_up(self) -> Worker:
        import_module("saltern.render.jinja.tracking")
        return self._serve

    def _serve(self, connection: socket.socket, _: Sequence[int]) -> None:
        pool, previewer = Channel(connection, "preview"), None
        with contextlib.suppress(LinkError):  # there are no more hosts
            pool.write(os.getpid())
            while True:
                task = pool.read(PreviewTask)
                previewer = previewer or Previewer(self._config, task.proposal, self._is_master)
                pool.write(previewer.preview(task.host))


def _failed(reason: str) -> PreviewReply:
    return PreviewReply(Verdict("failed", reasons=[reason]))
