"""The requests of the syndic on this host, which carries messages to and from each parent."""

from collections.abc import AsyncGenerator

from saltern.daemon.mailbox import Mailbox
from saltern.daemon.requests import Handlers
from saltern.errors import LinkError
from saltern.link.pacing import clock
from saltern.link.traffic import CONGESTED_BYTES
from saltern.master.access.operators import Operator
from saltern.master.fleet.directory import Directory
from saltern.master.jobs.relay import Relay
from saltern.master.jobs.uplink import Uplink
from saltern.messages.base import Message
from saltern.messages.link import Progress
from saltern.messages.operator import BeginSession, DescribeSite, FollowUplink, FromParent
from saltern.messages.sizes import weight_of
from saltern.store.master import MasterStore

_MESSAGES_IN_A_BATCH = 16
_MAX_UNSENT_BYTES = 256 * 2**20


class SyndicRequests:
    def __init__(
        self, store: MasterStore, directory: Directory, relay: Relay, parents: list[str]
    ) -> None:
        self._store, self._directory, self._relay, self._parents = store, directory, relay, parents
        self._uplinks: dict[Operator, Uplink] = {}  # the syndic has a connection for each parent

    def handlers(self) -> Handlers[Operator]:
        return {
            DescribeSite: lambda *_: self._store.epoch,
            BeginSession: lambda _, parent: self._store.epochs.begin(parent.address),
            FollowUplink: self._follow,
            FromParent: self._from_parent,
        }

    async def _follow(
        self, syndic: Operator, parent: FollowUplink
    ) -> AsyncGenerator[list[Message], None]:
        if parent.address not in self._parents:
            raise LinkError(f"{parent.address} is not in this master's syndic_master; restart it")
        unsent: Mailbox[Message] = Mailbox(_MAX_UNSENT_BYTES, weight_of)

        def send(message: Message) -> None:
            if unsent.size < CONGESTED_BYTES or not isinstance(message, Progress):
                unsent.put(message)

        uplink = Uplink(parent, self._store, self._directory, self._relay, send)
        self._uplinks[syndic] = uplink
        try:
            with uplink.following():
                while True:
                    messages = await unsent.take()
                    for start in range(0, len(messages), _MESSAGES_IN_A_BATCH):
                        yield messages[start : start + _MESSAGES_IN_A_BATCH]
        finally:
            del self._uplinks[syndic]

    def _from_parent(self, syndic: Operator, request: FromParent) -> None:
        if syndic not in self._uplinks:
            raise LinkError("This connection follows no uplink")
        self._uplinks[syndic].receive(request.message, clock())
