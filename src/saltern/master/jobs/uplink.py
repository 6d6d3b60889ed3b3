"""What a site's master says to each master above it, by way of its syndic.

The syndic only carries messages. All that must survive a crash is in this master's store.
"""

import contextlib
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from saltern.daemon.outbox_sender import OutboxSender
from saltern.master.fleet.directory import Directory
from saltern.master.jobs.relay import Relay
from saltern.messages.base import Message
from saltern.messages.hierarchy import Roster
from saltern.messages.link import Assign, Delivered, Inquire
from saltern.messages.operator import FollowUplink
from saltern.store.master import MasterStore

_MEMBERS_IN_A_ROSTER = 200


class Uplink:
    """One session with one parent. No sockets: `send` takes whatever should go up."""

    def __init__(
        self,
        parent: FollowUplink,
        store: MasterStore,
        directory: Directory,
        relay: Relay,
        send: Callable[[Message], object],
    ) -> None:
        self._parent, self._store, self._directory = parent, store, directory
        self._relay, self._send = relay, send
        self._sender = OutboxSender(store.outbox, send)
        self._changed: set[str] = set()

    @contextlib.contextmanager
    def following(self) -> Iterator[None]:
        parent, live = self._parent, self._relay.live_parents
        if parent.review:
            self._relay.review(parent.address, parent.review)
        self._directory.listeners.append(self._note_change)
        self._store.outbox.listeners.append(self._sender.send_more)
        live[parent.store] = self._send
        try:
            self._changed = self._directory.names()
            self._send_roster()
            self._send(Roster(listed_all=True))
            self._sender.start_over([parent.address, parent.store])
            yield
        finally:
            self._directory.listeners.remove(self._note_change)
            self._store.outbox.listeners.remove(self._sender.send_more)
            if live.get(parent.store) is self._send:
                del live[parent.store]

    def receive(self, message: Assign | Inquire | Delivered, clock_now: float) -> None:
        parent = self._parent
        epoch = parent.review.epoch if parent.review else self._store.epoch
        match message:
            case Assign():
                self._relay.assign(message, parent.store, epoch, clock_now)
            case Inquire():
                self._relay.inquire(message, parent.store, epoch)
            case Delivered():
                self._sender.confirm(message.numbers)

    def _note_change(self, name: str) -> None:
        self._changed.add(name)
        self._store.db.after_commit(self._send_roster)

    def _send_roster(self) -> None:
        names, self._changed = sorted(self._changed), set()
        for start in range(0, len(names), _MEMBERS_IN_A_ROSTER):
            roster = Roster()
            for name in names[start : start + _MEMBERS_IN_A_ROSTER]:
                if member := self._directory.member(name):
                    stores = [*member.stores, self._store.epoch]
                    roster.members.append(replace(member, stores=stores, holder="", epoch=""))
                else:
                    roster.gone.append(name)
            self._send(roster)
