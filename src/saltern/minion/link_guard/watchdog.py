"""The watchdog's program. Its standard input is a socket to the job."""

import asyncio
import contextlib
import os
import socket
import time
from collections.abc import Callable

from saltern.client.channel import Channel
from saltern.errors import LinkError, SalternError
from saltern.host.undo import Undo, carry_out
from saltern.link.keys import own_key
from saltern.messages.base import PROTOCOL_VERSION
from saltern.messages.door import Knock
from saltern.messages.local import SendEvent
from saltern.minion.link_guard.orders import Begin, End, Keep, Order, Settle, Setup
from saltern.minion.link_guard.probe import why_unreachable
from saltern.registry.link_guard import Revert

_PAUSE = 0.5  # seconds between tries
_EVENT_TIMEOUT = 5.0


class Watchdog:
    """`probe` says why no master can be reached, or gives ""."""

    def __init__(self, setup: Setup, probe: Callable[[], str]) -> None:
        self._setup, self._probe = setup, probe
        self._undos: dict[str, Undo] = {}  # for the changes since the master last answered
        self._first = self._last = 0  # the numbers of those changes
        self._under_way = 0
        self._is_off = False
        self._reverts: list[Revert] = []

    def obey(self, order: Order) -> bool | list[Revert] | None:
        match order:
            case Begin():
                self._under_way += 1
                self._last = order.number
                return not self._is_off and order.subject not in self._undos
            case Keep():
                self._keep(order)
            case End():
                self._under_way -= 1
            case Settle():
                self.check()
                return self._reverts
        return None

    def _keep(self, order: Keep) -> None:
        if not self._undos:
            self._first = self._last
            # A master that is out of reach already says nothing about the changes.
            self._is_off = bool(self._probe())
        if not self._is_off:
            self._undos[order.subject] = order.undo

    def check(self) -> None:
        """Keep the changes so far if a master answers, and otherwise revert them."""
        if not self._undos:
            return
        if problem := self._wait_for_master():
            revert = Revert(self._first, self._last, self._revert(problem))
            self._reverts.append(revert)
            self._announce(revert)
        if not self._under_way:  # or the rest of that change could not be undone
            self._undos.clear()

    def _wait_for_master(self) -> str:
        """An interface can take a while to carry traffic, and a master may be restarting."""
        deadline = time.monotonic() + self._setup.timeout
        while (problem := self._probe()) and time.monotonic() < deadline:
            time.sleep(_PAUSE)
        return problem

    def _revert(self, problem: str) -> str:
        subjects = ", ".join(self._undos)
        cause = f"The changes to {subjects} cut this minion off from its master ({problem})"
        if errors := carry_out(list(self._undos.values())):
            cause += f". Reverting them failed in part: {'; '.join(errors)}."
        else:
            cause += ", and were reverted."
        if self._wait_for_master():
            return f"{cause} The master still does not answer, so the cause may lie elsewhere."
        return f"{cause} The master answers again."

    def _announce(self, revert: Revert) -> None:
        """If the job has died, this event is the only report."""
        setup = self._setup
        data = {"id": setup.minion_id, "jid": setup.jid, "comment": revert.cause}
        with contextlib.suppress(OSError, SalternError):  # `salt-call` needs no running minion
            minion = Channel.connect(setup.minion_socket, "minion")
            wait = minion.start(SendEvent(f"salt/minion/{setup.minion_id}/reverted", data))
            wait(_EVENT_TIMEOUT)


def _serve(connection: socket.socket) -> None:
    job = Channel(connection, "job")
    setup: Setup = job.read(Setup)
    offer = Knock(setup.minion_id, own_key(setup.pki_dir, "minion").public, PROTOCOL_VERSION)
    loop = asyncio.Runner()  # never closed: that would wait for a name lookup that hangs
    watchdog = Watchdog(setup, lambda: loop.run(why_unreachable(setup, offer)))
    try:
        while True:
            try:
                order = job.read(Order, setup.delay or None)
            except TimeoutError:
                watchdog.check()  # the job may be waiting for the network that it has cut
                continue
            job.write(watchdog.obey(order))
            if isinstance(order, Settle):
                return
    except LinkError:  # the job has died
        watchdog.check()


if __name__ == "__main__":
    _serve(socket.socket(fileno=0))
    os._exit(0)
