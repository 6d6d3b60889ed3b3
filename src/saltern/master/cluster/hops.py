"""Reaching a node that is linked to another master of the cluster."""

from msgspec import Struct

from saltern.master.fleet.directory import Directory
from saltern.master.fleet.sessions import Sessions
from saltern.master.jobs.dispatch import Hop
from saltern.messages.base import Message
from saltern.messages.hierarchy import Member
from saltern.messages.link import Assign, Inquire
from saltern.store.feed import Feed, Send
from saltern.store.jobs import DIRECT
from saltern.store.master import MasterStore


class _RemoteHop(Struct, frozen=True):
    """Asks the master that holds the link to send. That master builds the message and deadline."""

    feed: Feed
    member: Member

    @property
    def epoch(self) -> str:
        return self.member.epoch

    def deadline(self, seconds: float) -> float:
        return 0

    def send(self, message: Message) -> bool:
        assert isinstance(message, Assign | Inquire)
        jid = message.job.jid if isinstance(message, Assign) else message.jid
        node = self.member
        via, minions = (node.id, message.minions) if node.syndic else (DIRECT, [node.id])
        self.feed.post(Send(node.holder, jid, via, minions))
        return True


class ClusterHops:
    def __init__(
        self, store: MasterStore, feed: Feed, sessions: Sessions, directory: Directory
    ) -> None:
        self._store, self._feed, self._sessions, self._directory = store, feed, sessions, directory

    def find(self, via: str, minion: str) -> Hop | None:
        if session := self._sessions.hop(via, minion):
            return session
        self._store.db.begin()  # brings the directory up to date
        member = self._directory.own(f"{via}/syndic" if via else minion)
        if member and member.connected and member.holder != self._store.holder:
            return _RemoteHop(self._feed, member)
        return None
