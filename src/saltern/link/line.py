"""A node's ordered stream of messages, which moves to a new connection from time to time.

ZeroMQ's queues for a connection grow to 64 kB at the master as messages pass, and never shrink.
So the connection is renewed, without ending the session or reordering a message:

1. The node opens a spare connection, and sends `Standby` on it.
2. The master says `StandingBy` on the old one.
3. The node sends `Switch` on the old one, and holds back what follows.
4. The master says `Switched` on the old one, and both go on with the spare.

If the spare fails before the master has taken `Switch`, the old connection stays.
"""

import asyncio
import random
from collections.abc import Callable
from functools import partial
from typing import Protocol

import zmq

from saltern.link.dealer import Dealer
from saltern.link.socket_reader import Socket, handle_safely
from saltern.messages.codec import pack
from saltern.messages.link import Standby, StandingBy, Switch, Switched, Welcome

HANDSHAKE_PATIENCE = 20.0
_LONGEST_SPREAD = 10.0  # seconds over which nodes that fall due together renew


class Owner(Protocol):
    @property
    def is_busy(self) -> bool: ...

    def connected(self) -> None: ...

    def received(self, data: bytes) -> None: ...

    def close(self, reason: str) -> None: ...


class Line:
    def __init__(self, dial: Callable[[], Socket], owner: Owner) -> None:
        self._dial, self._owner = dial, owner
        self._dealer = Dealer(dial(), self)
        self._spare: Dealer | None = None
        self._held: list[bytes] | None = None  # to send, from step 3 until step 4
        self._ahead: list[bytes] = []  # what came on the spare before step 4
        self._timer: asyncio.TimerHandle | None = None
        self._epoch, self._lifetime, self._spread = "", 0, 0.0
        self._due = float("inf")  # the count of messages at which to renew

    def allow_renewal(self, epoch: str, welcome: Welcome) -> None:
        self._epoch, self._lifetime = epoch, welcome.renew_after
        self._spread = min(_LONGEST_SPREAD, welcome.heartbeat_interval)
        self._set_due()

    def has_unsent(self, limit: int) -> bool:
        return self._dealer.meter.has_unsent(limit)

    def send(self, data: bytes) -> None:
        if self._held is None:
            self._dealer.send(data)
        else:
            self._held.append(data)

    def close(self) -> None:
        self._drop_spare()
        self._dealer.close()

    def take(self, message: StandingBy | Switched) -> None:
        if isinstance(message, StandingBy):
            if self._spare and self._held is None:
                self._cancel_timer()
                self._dealer.send(pack(Switch()))
                self._held = []
        elif self._held is not None:
            self._finish_switch(message.is_done)

    def connected(self, dealer: Dealer) -> None:
        if dealer is self._spare:
            dealer.send(pack(Standby(self._epoch)))
        else:
            self._owner.connected()

    def received(self, dealer: Dealer, data: bytes) -> None:
        if dealer is self._spare:
            self._ahead.append(data)
            return
        if dealer.messages >= self._due:
            self._due = float("inf")
            self._renew_soon()
        self._owner.received(data)

    def broke(self, dealer: Dealer, reason: str) -> None:
        if dealer is self._spare:
            self._end_renewal()
        else:
            self._owner.close(reason)

    def _set_due(self) -> None:
        if self._lifetime:
            self._due = self._dealer.messages + self._lifetime * random.uniform(0.5, 1)

    def _renew_soon(self) -> None:
        delay = self._spread * random.random()
        self._timer = asyncio.get_running_loop().call_later(delay, self._open_spare)

    def _open_spare(self) -> None:
        if self._owner.is_busy:  # a transfer would lose its TCP window
            self._renew_soon()
            return
        self._timer = asyncio.get_running_loop().call_later(HANDSHAKE_PATIENCE, self._end_renewal)
        try:
            self._spare = Dealer(self._dial(), self)
        except zmq.ZMQError:  # no descriptor is free
            self._end_renewal()

    def _finish_switch(self, is_done: bool) -> None:
        held, self._held, ahead = self._held or [], None, self._ahead if is_done else []
        if is_done and not self._spare:
            self._owner.close("the connection closed")
            return
        if is_done and self._spare:
            self._dealer, self._spare = self._spare, self._dealer
        self._end_renewal()
        for data in held:
            self._dealer.send(data)
        for data in ahead:
            if self._dealer.is_open:  # one of them may end the session
                handle_safely(partial(self._owner.received, data))

    def _end_renewal(self) -> None:
        self._drop_spare()
        self._set_due()

    def _drop_spare(self) -> None:
        self._cancel_timer()
        if self._spare:
            self._spare.close()
        self._spare, self._ahead = None, []

    def _cancel_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
