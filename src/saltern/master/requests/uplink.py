"""What a site's master says to each master above it, by way of its syndic.

The syndic only carries messages. All that must survive a crash is in this master's store.
"""

import contextlib
import time
from collections.abc import AsyncGenerator, Callable, Iterator

from msgspec.structs import replace

from saltern.daemon.outbox_sender import OutboxSender
from saltern.daemon.requests import Mailbox
from saltern.errors import LinkError
from saltern.link.pacing import clock
from saltern.logs import Log, Throttled
from saltern.master.fleet.directory import Directory
from saltern.master.jobs.relay import Relay
from saltern.master.parts import Parts
from saltern.master.requests.operators import Operator, for_owner
from saltern.messages.base import Message
from saltern.messages.hierarchy import Roster
from saltern.messages.link import Assign, Delivered, Inquire
from saltern.messages.operator import DescribeSite, FollowUplink, FromParent
from saltern.store.master import MasterStore

log = Log(__name__)

_MEMBERS_IN_A_ROSTER = 200
_MESSAGES_IN_A_PART = 16
_MAX_UNSENT = 500_000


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
        match message:
            case Assign():
                self._relay.assign(message, self._parent.store, message.start_by - clock_now)
            case Inquire():
                self._relay.inquire(message, self._parent.store)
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


def install(parts: Parts) -> None:
    core, uplinks = parts.core, dict[Operator, Uplink]()
    cycles = Throttled(log, interval=3600)
    relay = Relay(
        core.store, core.dispatcher, core.directory, time.time, core.config.keep_jobs_seconds
    )
    relay.on_new_job, core.watchers.on_note = core.watchers.announce, relay.pass_up
    if core.parents:
        core.store.outbox.readdress(core.parents)

    def report_cycle(syndic: str) -> None:
        message = "The syndics form a cycle: this master is both above and below %s"
        if cycles.error(syndic, message, syndic):
            core.bus.fire(f"salt/syndic/{syndic}/cycle", {"id": syndic})

    async def follow(syndic: Operator, parent: FollowUplink) -> AsyncGenerator[list[Message], None]:
        if parent.address not in core.parents:
            raise LinkError(f"{parent.address} is not in this master's syndic_master; restart it")
        unsent: Mailbox[Message] = Mailbox(_MAX_UNSENT)
        uplinks[syndic] = uplink = Uplink(parent, core.store, core.directory, relay, unsent.put)
        try:
            with uplink.following():
                while True:
                    messages = await unsent.take_all()
                    for start in range(0, len(messages), _MESSAGES_IN_A_PART):
                        yield messages[start : start + _MESSAGES_IN_A_PART]
        finally:
            del uplinks[syndic]

    def from_parent(syndic: Operator, request: FromParent) -> None:
        if syndic not in uplinks:
            raise LinkError("This connection follows no uplink")
        uplinks[syndic].receive(request.message, clock())

    core.directory.on_cycle = report_cycle
    parts.from_operators.add(
        for_owner(
            {
                DescribeSite: lambda *_: core.store.epoch,
                FollowUplink: follow,
                FromParent: from_parent,
            }
        )
    )
