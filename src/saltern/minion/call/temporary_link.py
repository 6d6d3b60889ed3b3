"""A link to the master for a `salt-call` on a host whose minion is not running.

It is a child process that serves the minion's own socket protocol, so that the function runs in a
process with no ZeroMQ in it, just as a job does.
"""

import contextlib
import os
import signal
import socket
import tempfile
from collections.abc import Iterator
from typing import Any, NoReturn

from saltern import logs
from saltern.client.channel import Channel
from saltern.config import MinionConfig
from saltern.errors import LinkError, SalternError, describe_os_error
from saltern.messages.base import Failure
from saltern.minion.connection import MinionConnection

log = logs.Log(__name__)


class _NoJobs:
    """An executor for a session that masters send no jobs to."""

    def describe(self) -> list[dict[str, Any]]:
        return []

    def signal(self, jid: str, number: int) -> None:
        return None

    def run(self, *_: object) -> NoReturn:
        raise LinkError("salt-call takes no jobs from a master")

    run_inline = adopt = run


@contextlib.contextmanager
def temporary_link(config: MinionConfig) -> Iterator[MinionConnection]:
    folder = tempfile.mkdtemp(prefix="salt-call-")
    path = os.path.join(folder, "link.sock")
    ours, theirs = socket.socketpair()
    if (pid := os.fork()) == 0:
        try:
            ours.close()
            _serve(config, path, theirs)
        finally:
            with contextlib.suppress(OSError):
                os.rmdir(folder)
            os._exit(0)
    theirs.close()
    try:
        if failure := Channel(ours, "link to the master").read(Failure | None):
            raise failure.error()
        yield MinionConnection(config, path=path)
    finally:
        with ours, contextlib.suppress(OSError):
            ours.shutdown(socket.SHUT_RDWR)
        os.waitpid(pid, 0)


def _serve(config: MinionConfig, path: str, parent: socket.socket) -> None:
    import asyncio

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if logs.LEVELS[config.log_level] > logs.LEVELS["info"]:
        logs.configure([logs.Sink("quiet", "", "")])  # the caller reports a failure, once
    caller = Channel(parent, "caller")
    try:
        asyncio.run(_link_until_parent_ends(config, path, parent))
    except SalternError as error:
        caller.write(Failure.of(error))
    except OSError as error:
        caller.write(Failure("LinkError", [describe_os_error(error)]))
    except Exception as error:  # `os._exit` would otherwise hide it
        log.exception("The link to the master failed unexpectedly")
        caller.write(Failure("LinkError", [f"The link to the master failed: {error!r}"]))


async def _link_until_parent_ends(config: MinionConfig, path: str, parent: socket.socket) -> None:
    import asyncio

    from saltern.minion.requests import requests_table
    from saltern.minion.server import running_agent
    from saltern.store.ledger import Ledger
    from saltern.store.sqlite import MEMORY

    ledger, table = Ledger(MEMORY), requests_table()
    async with running_agent(config, "call", ledger, _NoJobs(), path, table) as agent:
        agent.link()
        Channel(parent, "caller").write(None)
        ended = asyncio.Event()
        asyncio.get_running_loop().add_reader(parent, ended.set)
        await ended.wait()
