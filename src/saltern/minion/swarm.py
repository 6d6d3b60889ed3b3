"""Emulated minions, thousands to a process. To a master each is real: its own key and connection.

They run nothing on the host. They answer a few functions, and fetch real pillar.
"""

import asyncio
import os
import time
from collections.abc import Callable
from typing import Any

import zmq
from msgspec import Raw

from saltern import SALT_VERSION, __version__
from saltern.daemon.running import Tasks
from saltern.errors import SalternError, UnknownFunctionError
from saltern.link.address import Address
from saltern.link.keys import KeyPair
from saltern.link.origin import Origin
from saltern.link.pacing import clock
from saltern.link.socket_reader import Socket
from saltern.link.trust import Trust
from saltern.link.upstream import Credentials, Upstream
from saltern.messages.base import Message
from saltern.messages.codec import pack, unpack
from saltern.messages.jobs import Job, Result
from saltern.messages.link import (
    Assign,
    Deliver,
    FetchPillar,
    Greeting,
    Inquire,
    RenderedPillar,
    Review,
)

_REMEMBERED_JOBS = 20
_ROLES = ("web", "web", "web", "cache", "database")


def emulated_grains(name: str, number: int) -> dict[str, Any]:
    address = f"192.0.2.{number % 250 + 1}"
    return {
        "id": name,
        "host": name,
        "os": "Debian",
        "os_family": "Debian",
        "kernel": "Linux",
        "ipv4": ["127.0.0.1", address],
        "role": _ROLES[number % len(_ROLES)],
        "rack": f"r{number // 40}",
        "saltversion": ".".join(map(str, SALT_VERSION)),
        "salternversion": __version__,
        "cpu_flags": [f"flag_{n}" for n in range(300)],  # brings them to a real minion's size
    }


class EmulatedMinion:
    def __init__(self, name: str, number: int, tasks: Tasks) -> None:
        self.name, self._tasks = name, tasks
        self.packed_grains = pack(emulated_grains(name, number))
        self._results: dict[str, Result] = {}

    async def begin_session(self, upstream: Upstream) -> Greeting:
        return Greeting(os.urandom(12).hex())

    def linked(self, upstream: Upstream, review: Review) -> None:
        pass

    def received(self, upstream: Upstream, message: Message) -> None:
        if isinstance(message, Inquire):
            unknown = Result(message.jid, "lost", cause="An emulated minion keeps no ledger.")
            upstream.send(Deliver(self._results.get(message.jid, unknown)))
        elif isinstance(message, Assign):
            job = message.job
            if known := self._results.get(job.jid):
                upstream.send(Deliver(known))
            elif message.start_by < clock():
                self._report(upstream, Result(job.jid, "expired", cause="It got the job too late."))
            elif job.function == "test.ping":
                self._report(upstream, Result(job.jid, "succeeded", value=pack(True)))
            else:
                self._report(upstream, Result(job.jid, "running"))
                self._tasks.start(self._run(upstream, job))

    async def _run(self, upstream: Upstream, job: Job) -> None:
        result = Result(job.jid, "succeeded", started=time.time())
        try:
            result.value = pack(await self._emulate(upstream, job))
        except SalternError as error:
            result.state, result.retcode, result.value = "failed", error.retcode, pack(str(error))
        self._report(upstream, result)

    async def _emulate(self, upstream: Upstream, job: Job) -> Any:
        match job.function, job.args:
            case "test.echo", [text]:
                return text
            case "test.sleep", [int() | float() as seconds]:
                return await asyncio.sleep(seconds, True)
            case "grains.items", []:
                return Raw(self.packed_grains)
            case "pillar.items" | "saltutil.refresh_pillar", []:
                answer = await upstream.call(Raw(pack(FetchPillar(self.packed_grains))))
                pillar = unpack(answer, RenderedPillar)
                return Raw(pillar.data) if job.function == "pillar.items" else True
        raise UnknownFunctionError(
            "An emulated minion has only test.ping, test.echo TEXT, test.sleep SECONDS, "
            "grains.items, pillar.items and saltutil.refresh_pillar."
        )

    def _report(self, upstream: Upstream, result: Result) -> None:
        self._results[result.jid] = result
        if len(self._results) > _REMEMBERED_JOBS:
            del self._results[next(iter(self._results))]
        upstream.send(Deliver(result))


async def swarm(
    master: Address,
    members: dict[str, tuple[int, KeyPair]],
    report: Callable[[int, str], None],
    origin: Origin | None = None,
) -> None:
    """Keep these minions linked. `report` is told how many are, and why the others are not."""
    tasks, trust, upstreams = Tasks(), Trust(None), []
    context: zmq.Context[Socket]
    with zmq.Context() as context:
        context.set(zmq.MAX_SOCKETS, min(2 * len(members) + 64, context.get(zmq.SOCKET_LIMIT)))
        try:
            for name, (number, keys) in members.items():
                credentials = Credentials(name, "minion", keys, trust)
                minion = EmulatedMinion(name, number, tasks)
                upstreams.append(Upstream(context, [master], credentials, minion, origin=origin))
                tasks.start(upstreams[-1].run())
                await asyncio.sleep(0.001)
            while True:
                away = [upstream for upstream in upstreams if not upstream.is_linked]
                report(len(upstreams) - len(away), away[0].problem if away else "")
                await asyncio.sleep(1)
        finally:
            await tasks.close()
