"""The nodes that are on the link now."""

from collections.abc import Callable, Iterator
from typing import Protocol

from saltern.daemon.running import Tasks
from saltern.link.hub import Connection
from saltern.link.pacing import clock
from saltern.messages.base import Message
from saltern.messages.codec import pack
from saltern.messages.hierarchy import Member
from saltern.messages.link import Hello, Role
from saltern.store.jobs import DIRECT


class Transport(Protocol):
    """What carries connections: the link's hub, or the gateway in front of it."""

    def send(self, connection: Connection, data: bytes) -> bool: ...

    def is_congested(self, connection: Connection) -> bool: ...

    def disconnect(self, connection: Connection) -> None: ...

    def drop_idle(self, is_in_use: Callable[[Connection], bool]) -> None: ...


class Session:
    """A node that has proved its key. `id` comes from that key, never from the node."""

    def __init__(
        self, transport: Transport, connection: Connection, node_id: str, hello: Hello
    ) -> None:
        self._transport = transport
        self.connection, self.id = connection, node_id
        self.role: Role = hello.role
        self.instance, self.epoch = hello.instance, hello.epoch
        self.heard = 0  # how many of this session's messages it has acknowledged
        self.calls = Tasks()
        self.receipts: list[int] = []
        self.silent_checks = 0
        self.is_probed = False
        self.end_cause = ""  # set if this master ends it
        self.beats = 0
        self.has_round_trip = False
        self.last_message_at = clock()
        self._clock_offset = hello.clock - self.last_message_at

    def __str__(self) -> str:
        return self.id

    @property
    def name(self) -> str:
        """Its name in the directory."""
        return Member(self.id, self.role == "syndic").name

    @property
    def address(self) -> str:
        return self.connection.peer[0]

    @property
    def route(self) -> tuple[str, str | None]:
        """The dispatcher's name for this node: the route, and the minion unless it is a syndic."""
        return (self.id, None) if self.role == "syndic" else (DIRECT, self.id)

    def read_clock(self, reading: float) -> None:
        # A reading arrives late by its transit time, so the highest offset is the most accurate,
        # and still errs towards an earlier deadline. The offset decays a little to allow for drift.
        self._clock_offset = max(reading - clock(), self._clock_offset - 0.05)

    def deadline(self, seconds: float) -> float:
        return clock() + self._clock_offset + seconds

    def send(self, message: Message) -> bool:
        return self._transport.send(self.connection, pack(message))

    def disconnect(self) -> None:
        self._transport.disconnect(self.connection)


class Sessions:
    def __init__(self) -> None:
        self._by_connection: dict[Connection, Session] = {}
        self._by_id: dict[str, list[Session]] = {}

    def __iter__(self) -> Iterator[Session]:
        return iter(list(self._by_connection.values()))

    def __len__(self) -> int:
        return len(self._by_connection)

    def add(self, session: Session) -> None:
        self._by_connection[session.connection] = session
        self._by_id.setdefault(session.id, []).append(session)

    def move(self, session: Session, connection: Connection) -> None:
        del self._by_connection[session.connection]
        self._by_connection[connection], session.connection = session, connection

    def remove(self, connection: Connection) -> Session | None:
        if session := self._by_connection.pop(connection, None):
            self._by_id[session.id].remove(session)
            if not self._by_id[session.id]:
                del self._by_id[session.id]
        return session

    def on(self, connection: Connection) -> Session | None:
        return self._by_connection.get(connection)

    def of(self, node_id: str) -> list[Session]:
        return list(self._by_id.get(node_id, ()))

    def find(self, node_id: str, role: Role) -> Session | None:
        for session in self._by_id.get(node_id, ()):
            if session.role == role:
                return session
        return None

    def hop(self, via: str, minion: str) -> Session | None:
        return self.find(minion, "minion") if via == DIRECT else self.find(via, "syndic")
