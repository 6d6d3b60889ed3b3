"""What a master remembers of each node's sessions, to notice that either of them has gone back."""

from msgspec import Struct

from saltern.messages.codec import pack, unpack
from saltern.messages.link import Hello, Welcome
from saltern.store.master import MasterStore

# More than one is kept because a Welcome can be lost before the node has compared it.
SESSIONS_KEPT = 16


class _Past(Struct, array_like=True):
    epoch: str
    process: str
    address: str
    heard: int = 0


class _Log(Struct):
    serial: int = 0
    sessions: list[_Past] = []


class Findings(Struct):
    is_master_behind: bool  # the node has had sessions that this store does not know
    rival: str | None  # the address of another process that it takes turns with


class SessionLog:
    def __init__(self, store: MasterStore) -> None:
        self._store = store

    def opened(self, node_id: str, address: str, hello: Hello, welcome: Welcome) -> Findings:
        """Record a session, and add to its Welcome what the node needs to check itself."""
        log, claimed = self._load(node_id, hello.role), hello.serials.get(self._store.epoch, 0)
        earlier = log.sessions
        has_returned = any(past.process == hello.process for past in earlier)
        is_alternating = has_returned and earlier[-1].process != hello.process
        findings = Findings(
            0 < log.serial < claimed, earlier[-1].address if is_alternating else None
        )
        welcome.serial = max(log.serial, claimed) + 1
        welcome.sessions = {past.epoch: past.heard for past in earlier}
        kept = [*earlier, _Past(hello.epoch, hello.process, address)][-SESSIONS_KEPT:]
        self._save(node_id, hello.role, _Log(welcome.serial, kept))
        return findings

    def closed(self, node_id: str, role: str, epoch: str, heard: int) -> None:
        log = self._load(node_id, role)
        for past in log.sessions:
            if past.epoch == epoch:
                past.heard = heard
                self._save(node_id, role, log)

    def _load(self, node_id: str, role: str) -> _Log:
        stored = self._store.minions.fact(node_id, f"{role}_sessions")
        return unpack(stored, _Log) if stored else _Log()

    def _save(self, node_id: str, role: str, log: _Log) -> None:
        self._store.minions.set_fact(node_id, f"{role}_sessions", pack(log))
