"""The master's end of the link: one CURVE ROUTER that only accepted keys can reach."""

import asyncio
import contextlib
import errno
import os
import socket
from collections import Counter
from collections.abc import Callable
from typing import Protocol

import zmq
from msgspec import Struct
from zmq.utils.monitor import parse_monitor_message

from saltern.errors import LinkError
from saltern.link import traffic
from saltern.link.address import endpoint, peer_ip
from saltern.link.descriptors import Reserve, has_free_descriptor, report_shortage
from saltern.link.keys import KeyPair, fingerprint
from saltern.link.socket_reader import Socket, SocketReader
from saltern.link.traffic import Meter, TrafficCheck, borrowed
from saltern.logs import Log, Throttled
from saltern.messages.base import MAX_MESSAGE_BYTES

log = Log(__name__)

_QUEUED_PER_PEER = 1000
_CHECK_INTERVAL = 0.25
_ENDED_REMEMBERED = 4096
_CHECKED_AT_ONCE = 4000  # connections; a larger fleet takes several checks
_MORE_NOW, _NOW = int(zmq.SNDMORE | zmq.DONTWAIT), int(zmq.DONTWAIT)


class Connection(Struct, frozen=True):
    route: bytes  # secret and random: whoever knew it could claim it once the peer has left
    key: bytes
    descriptor: int
    peer: tuple[str, int]


class Listener(Protocol):
    def is_accepted(self, key: bytes) -> bool: ...

    def name_of(self, key: bytes) -> str: ...

    def received(self, connection: Connection, data: bytes) -> None: ...

    def departed(self, connection: Connection) -> None: ...


class Hub:
    def __init__(self, context: zmq.Context[Socket], keys: KeyPair, listener: Listener) -> None:
        self._listener, self._port = listener, 0
        self._connections: dict[bytes, Connection] = {}
        self._by_descriptor: dict[int, Connection] = {}
        self._meters: dict[bytes, Meter] = {}  # by route
        self._open: set[int] = set()  # descriptors, with those that have sent no whole message
        self._unchecked: list[int] = []  # descriptors whose turn in this round is still to come
        self._suspects: set[int] = set()  # those that had much unread at the last check
        self._ended: dict[tuple[bytes, bytes], None] = {}  # routes and keys, the oldest first
        self._complaints = Throttled(log)
        zap = context.socket(zmq.REP)
        zap.bind("inproc://zeromq.zap.01")
        self._zap = SocketReader(zap, self._authenticate)
        router = context.socket(zmq.ROUTER)
        router.curve_server = True
        router.curve_secretkey = keys.secret
        router.zap_domain = b"saltern"
        router.router_mandatory = True
        # ZeroMQ hangs up on a larger frame without a word. Below that, the gate says why.
        router.maxmsgsize = 2 * MAX_MESSAGE_BYTES
        router.sndhwm = _QUEUED_PER_PEER
        router.rcvhwm = 64
        router.backlog = 4096
        router.tcp_keepalive = 1
        router.linger = 0
        self._router = SocketReader(router, self._receive)
        self._monitor = SocketReader(self._monitor_of(context, router), self._take_event)
        self._reserve, self._is_short = Reserve(2), False
        self._traffic = TrafficCheck(_CHECK_INTERVAL)
        self._traffic.add(self._check_memory)
        self._traffic.add(self._check_descriptors)

    @staticmethod
    def _monitor_of(context: zmq.Context[Socket], router: Socket) -> Socket:
        router.monitor("inproc://saltern.hub", zmq.EVENT_ACCEPTED | zmq.EVENT_DISCONNECTED)
        monitor = context.socket(zmq.PAIR)
        monitor.rcvhwm = 0  # a full monitor would block ZeroMQ's thread
        monitor.connect("inproc://saltern.hub")
        return monitor

    def bind(self, interface: str, port: int, setting: str = "publish_port") -> None:
        self._port = port
        self._router.socket.ipv6 = ":" in interface
        where = endpoint(interface, port)
        try:
            self._router.socket.bind(f"tcp://{where}")
        except zmq.ZMQError as error:
            reason = os.strerror(error.errno or errno.EINVAL)
            raise LinkError(f"Cannot listen on {where} ({setting}): {reason}") from None

    def send(self, connection: Connection, data: bytes) -> bool:
        """False means that the message did not leave, and that the connection is finished."""
        if self._connections.get(connection.route) is not connection:
            return False
        meter = self._meters[connection.route]
        if meter.has_unsent(traffic.MAX_UNSENT_BYTES):
            self._cut_off(connection.descriptor, "it does not read what it is sent")
            self.disconnect(connection)
            return False
        meter.count_sent(len(data))
        try:
            self._router.socket.send(connection.route, _MORE_NOW)
            self._router.socket.send(data, _NOW)
        except zmq.ZMQError:  # it has left, or has stopped reading
            self.disconnect(connection)
            return False
        finally:
            self._router.recheck()
        return True

    def is_congested(self, connection: Connection) -> bool:
        meter = self._meters.get(connection.route)
        return meter is not None and meter.has_unsent(traffic.CONGESTED_BYTES)

    def disconnect(self, connection: Connection) -> None:
        if self._connections.pop(connection.route, None) is None:
            return
        del self._meters[connection.route]
        if self._by_descriptor.get(connection.descriptor) is connection:
            del self._by_descriptor[connection.descriptor]
        self._ended[connection.route, connection.key] = None
        if len(self._ended) > _ENDED_REMEMBERED:
            del self._ended[next(iter(self._ended))]
        # ZeroMQ cannot drop one peer. The descriptor may have a new owner by now, so check.
        if _peer_of(connection.descriptor) == connection.peer:
            _shut_down(connection.descriptor)
            self._open.discard(connection.descriptor)
        asyncio.get_running_loop().call_soon(self._listener.departed, connection)

    def drop_idle(self, is_in_use: Callable[[Connection], bool]) -> None:
        """Hang up on peers that have sent something but have no session."""
        for connection in [each for each in self._connections.values() if not is_in_use(each)]:
            self.disconnect(connection)

    def close(self) -> None:
        self._traffic.remove(self._check_memory)
        self._traffic.remove(self._check_descriptors)
        self._is_short = False
        self._reserve.release()
        self._router.socket.disable_monitor()
        for pump in (self._monitor, self._router, self._zap):
            pump.close()

    def _authenticate(self) -> None:
        version, request, _, address, *_, mechanism, key = self._zap.socket.recv_multipart()
        accepted = mechanism == b"CURVE" and self._listener.is_accepted(key)
        if not accepted:
            message = "Refused a link from %s: the key %s is not accepted"
            self._complaints.warning(address, message, address.decode(), fingerprint(key))
        status = b"200" if accepted else b"400"
        self._zap.socket.send_multipart([version, request, status, b"", key.hex().encode(), b""])

    def _receive(self) -> None:
        route = self._router.socket.recv(_NOW)
        frame = last = self._router.socket.recv(_NOW, copy=False)
        sizes = [len(frame)]
        while last.more:
            last = self._router.socket.recv(_NOW, copy=False)
            sizes.append(len(last))
        key = bytes.fromhex(str(frame["User-Id"]))
        if (route, key) in self._ended:
            return  # a late message, whose descriptor may be another peer's by now
        connection = self._connections.get(route)
        if connection and connection.key != key:
            self.disconnect(connection)
            connection = None
        if connection is None:
            descriptor = int(frame.get(zmq.SRCFD))
            peer = _peer_of(descriptor) or ("?", 0)
            connection = Connection(route, key, descriptor, peer)
            self._connections[route] = self._by_descriptor[descriptor] = connection
            self._meters[route] = Meter(descriptor)
        for size in sizes:
            self._meters[route].count_received(size)
        # No message of the protocol has several frames; passing on nothing has it logged.
        self._listener.received(connection, frame.bytes if frame is last else b"")

    def _take_event(self) -> None:
        event = parse_monitor_message(self._monitor.socket.recv_multipart())
        descriptor = event["value"]
        if event["event"] == zmq.EVENT_ACCEPTED:
            self._open.add(descriptor)
            if self._is_short and not self._regain_reserve():
                self._refuse_newcomer(descriptor)
            return
        self._open.discard(descriptor)
        if connection := self._by_descriptor.get(descriptor):
            # Its last messages may still wait in the ROUTER, so let those through first.
            asyncio.get_running_loop().call_later(0.05, self._drop_if_gone, connection)

    def _drop_if_gone(self, connection: Connection) -> None:
        if _peer_of(connection.descriptor) != connection.peer:
            self.disconnect(connection)

    def _check_memory(self) -> None:
        """Cut off the peers for which ZeroMQ holds too much. Those yet to greet share one limit."""
        while self._monitor.has_messages():  # or `_open` may hold another owner's descriptor
            self._take_event()
        self._unchecked = self._unchecked or list(self._open)
        due = self._suspects.union(self._unchecked[-_CHECKED_AT_ONCE:]) & self._open
        del self._unchecked[-_CHECKED_AT_ONCE:]
        large = []
        for descriptor in due:
            connection = self._by_descriptor.get(descriptor)
            meter = self._meters[connection.route] if connection else Meter(descriptor)
            if (size := meter.unread()) > 2**16:
                large.append((size, descriptor, connection.key if connection else b""))
        self._suspects = {descriptor for _, descriptor, _ in large}
        # Asked after the counters were read: if no whole message waits, those bytes are of one.
        is_unfinished = not self._router.has_messages()
        by_key: Counter[bytes] = Counter()
        for size, descriptor, key in sorted(large):
            by_key[key] += size
            if is_unfinished and size > traffic.MAX_UNFINISHED_BYTES:
                self._cut_off(descriptor, f"its message is over {MAX_MESSAGE_BYTES} bytes")
            elif by_key[key] > traffic.MAX_UNREAD_BYTES:
                self._cut_off(descriptor, f"{by_key[key]} bytes from it are waiting to be read")

    def _cut_off(self, descriptor: int, reason: str) -> None:
        if peer := _peer_of(descriptor):
            connection = self._by_descriptor.get(descriptor)
            who = self._listener.name_of(connection.key) if connection else "a peer"
            self._complaints.warning((who, peer[0]), "Cut off %s at %s: %s", who, peer[0], reason)
            _shut_down(descriptor)

    def _check_descriptors(self) -> None:
        """ZeroMQ spins on a connection that it cannot accept, so free a descriptor for that."""
        if not self._is_short and not has_free_descriptor():
            self._is_short = True
            self._reserve.release()
            self._regain_reserve_later()

    def _regain_reserve(self) -> bool:
        self._is_short = not self._reserve.take()
        return not self._is_short

    def _regain_reserve_later(self) -> None:
        def attempt() -> None:
            if self._is_short and not self._regain_reserve():
                self._regain_reserve_later()

        asyncio.get_running_loop().call_later(1, attempt)

    def _refuse_newcomer(self, descriptor: int) -> None:
        report_shortage("new links are refused")
        with contextlib.suppress(OSError), borrowed(descriptor) as tcp:
            if tcp.getsockname()[1:2] == (self._port,):  # it may have a new owner by now
                tcp.shutdown(socket.SHUT_RDWR)


def _shut_down(descriptor: int) -> None:
    with contextlib.suppress(OSError), borrowed(descriptor) as tcp:
        tcp.shutdown(socket.SHUT_RDWR)


def _peer_of(descriptor: int) -> tuple[str, int] | None:
    with contextlib.suppress(OSError), borrowed(descriptor) as tcp:
        peer = tcp.getpeername()
        return (peer_ip(peer[0]), peer[1]) if isinstance(peer, tuple) else None
    return None
