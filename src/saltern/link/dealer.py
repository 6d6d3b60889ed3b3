"""One TCP connection from a node to its master."""

import contextlib
import os
from typing import Protocol

import zmq

from saltern.link import address, traffic
from saltern.link.keys import KeyPair
from saltern.link.socket_reader import Socket, SocketReader
from saltern.link.traffic import Meter, TrafficCheck
from saltern.messages.base import MAX_MESSAGE_BYTES


class Owner(Protocol):
    def connected(self, dealer: "Dealer") -> None: ...

    def received(self, dealer: "Dealer", data: bytes) -> None: ...

    def broke(self, dealer: "Dealer", reason: str) -> None: ...


class Dealer:
    """Never reconnects: a DEALER that was once denied stays mute, so each try gets a new one."""

    def __init__(self, socket: Socket, owner: Owner) -> None:
        self.meter = Meter()
        self._sent = self._received = 0
        self._owner, self._traffic, self._has_connected = owner, TrafficCheck.shared(), False
        self._reader = SocketReader(socket, self._receive, self._watch)

    @property
    def is_open(self) -> bool:
        return not self._reader.socket.closed

    @property
    def messages(self) -> int:
        """How many have passed in the busier direction."""
        return max(self._sent, self._received)

    def send(self, data: bytes) -> None:
        self._sent += 1
        self.meter.count_sent(len(data))
        with contextlib.suppress(zmq.Again):  # disconnected, which the reader will now see
            self._reader.socket.send(data, zmq.DONTWAIT)
        self._reader.recheck()

    def close(self) -> None:
        self._reader.close()
        self._traffic.remove(self._check_memory)

    def _watch(self, can_send: bool) -> None:
        if can_send and not self._has_connected:
            self._has_connected = True
            self._owner.connected(self)
        elif self._has_connected and not can_send:
            self._owner.broke(self, "the connection closed")

    def _check_memory(self) -> None:
        size = self.meter.unread()
        if size > traffic.MAX_UNFINISHED_BYTES and not self._reader.has_messages():
            self._owner.broke(self, f"its message is over {MAX_MESSAGE_BYTES} bytes")
        elif size > traffic.MAX_UNREAD_BYTES:
            self._owner.broke(self, f"{size} bytes from it are waiting to be read")

    def _receive(self) -> None:
        frame = self._reader.socket.recv(zmq.DONTWAIT, copy=False)
        if self.meter.descriptor < 0:
            self.meter.descriptor = int(frame.get(zmq.SRCFD))
            self._traffic.add(self._check_memory)
        self._received += 1
        self.meter.count_received(len(frame))
        self._owner.received(self, frame.bytes)


def dial(
    context: zmq.Context[Socket],
    endpoint: tuple[str, int],
    keys: KeyPair,
    master_key: bytes,
    source: str = "",
) -> Socket:
    host, port = endpoint
    dealer = context.socket(zmq.DEALER)
    dealer.curve_secretkey, dealer.curve_publickey = keys.secret, keys.public
    dealer.curve_serverkey = master_key
    dealer.routing_id = b"s" + os.urandom(16)  # ids that begin with a zero byte are reserved
    dealer.maxmsgsize = MAX_MESSAGE_BYTES
    dealer.reconnect_ivl = -1
    dealer.linger = 0
    # With these two, "can send" means "is connected". Senders bound their own windows.
    dealer.immediate = True
    dealer.sndhwm = 0
    dealer.ipv6 = ":" in host
    local = f"{address.endpoint(source, 0)};" if source else ""
    dealer.connect(f"tcp://{local}{address.endpoint(host, port)}")
    return dealer
