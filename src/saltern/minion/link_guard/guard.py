"""The job's side: starting a watchdog, and telling it of each change."""

import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from subprocess import DEVNULL, Popen
from typing import Any

from saltern.client.channel import Channel
from saltern.config import MinionConfig
from saltern.errors import LinkError
from saltern.host import release
from saltern.host.undo import Undo
from saltern.link.address import parse_addresses
from saltern.link.origin import Origin
from saltern.logs import Log
from saltern.minion.link_guard.orders import Begin, End, Keep, Order, Settle, Setup
from saltern.registry.link_guard import Revert

log = Log(__name__)


class JobGuard:
    def __init__(self, config: MinionConfig, jid: str) -> None:
        self.changes = 0
        self._setup = Setup(
            minion_id=config.id,
            pki_dir=config.pki_dir,
            minion_socket=config.minion_socket,
            masters=parse_addresses(config.master, config.master_port, config.publish_port),
            origin=Origin.of(config),
            jid=jid,
            timeout=config.network_revert_timeout,
            delay=config.network_revert_delay,
        )
        self._watchdogs: dict[int, _Watchdog] = {}  # by pid: a parallel state has its own

    @contextmanager
    def changing(self, subject: str, capture: Callable[[], Undo]) -> Iterator[None]:
        if not (watchdog := self._watchdogs.get(os.getpid())):
            watchdog = self._watchdogs[os.getpid()] = _Watchdog(self._setup)
        self.changes += 1
        try:
            if watchdog.ask(Begin(subject, self.changes), bool):
                watchdog.ask(Keep(subject, capture()), None)
            yield
        finally:
            watchdog.ask(End(), None)

    def settle(self) -> list[Revert]:
        if not (watchdog := self._watchdogs.pop(os.getpid(), None)):
            return []
        try:
            reverts: list[Revert] = watchdog.ask(Settle(), list[Revert])
        except LinkError as error:
            log.error("The network's changes were not checked: %s", error)
            return []
        finally:
            watchdog.close()
        for revert in reverts:
            log.error("%s", revert.cause)
        return reverts


class _Watchdog:
    def __init__(self, setup: Setup) -> None:
        ours, theirs = socket.socketpair()
        argv, descriptors = release.command("saltern.minion.link_guard.watchdog")
        with theirs:
            self._process = Popen(
                argv,
                stdin=theirs.fileno(),
                stdout=DEVNULL,
                stderr=DEVNULL,
                pass_fds=descriptors,
                start_new_session=True,
            )
        self._channel = Channel(ours, "watchdog of network changes")
        self._channel.write(setup)

    def ask(self, order: Order, answer: Any) -> Any:
        self._channel.write(order)
        return self._channel.read(answer)

    def close(self) -> None:
        self._channel.close()
        self._process.wait()
