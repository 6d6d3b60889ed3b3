"""A minion's masters: the link to each, what is still to be sent to it, and the pillar it gave."""

import asyncio
import contextlib
import os
import random
from collections.abc import Callable, Iterator
from typing import Any

import zmq
from msgspec import Raw

from saltern.config import MinionConfig
from saltern.config.identity import ID_RULE, is_valid_id
from saltern.config.proxy import ProxyConfig
from saltern.daemon.outbox_sender import OutboxSender
from saltern.errors import ConfigError, LinkError, PillarError, SalternError
from saltern.link.address import Address, parse_addresses
from saltern.link.keys import own_key
from saltern.link.origin import Origin
from saltern.link.pacing import clock
from saltern.link.salt_keys import SaltKeys
from saltern.link.socket_reader import Socket
from saltern.link.trust import Trust
from saltern.link.upstream import Credentials, Owner, Retry, Upstream
from saltern.logs import Log
from saltern.messages.base import Message
from saltern.messages.codec import pack, unpack
from saltern.messages.link import TREE_SETTINGS, FetchPillar, RenderedPillar, Role
from saltern.secrecy.settings import report_settings
from saltern.store.outbox import Outbox

log = Log(__name__)

_SMALL_PILLAR = 2**16  # bytes
_OLD_SECRETS = 100  # how many are still hidden after they have left pillar
_HEAD_START = 1.0  # seconds that each master has to answer before the next is asked too
_PICK_TIMEOUT = 10.0
_HUNG_PILLAR = 10.0  # a fetch that fails after more seconds than this has hung
_HUNG_PILLAR_WAIT = 3.0  # seconds that a job waits for a pillar whose last fetch hung


class Master:
    """One master, or one failover list. `name` addresses it in the outbox."""

    def __init__(self, name: str, upstream: Upstream, outbox: Outbox) -> None:
        self.name, self.upstream = name, upstream
        self.sender = OutboxSender(outbox, upstream.send)
        self.pillar: RenderedPillar | None = None  # the last good one
        self.pillar_is_stale = False
        self.secrets: list[str] = []  # of its pillars, earlier ones too, the newest first
        self.on_pillar: list[Callable[[Master], object]] = []
        self.has_synced_grains = False
        self.tried_grains = asyncio.Event()
        self.prepared = asyncio.Event()  # it has tried for custom grains and for pillar
        self._hang: list[str] = []  # why the last fetch of the usual pillar failed, if it hung
        self._retry: asyncio.Task[None] | None = None
        outbox.listeners.append(self._send_new_items)

    @property
    def store(self) -> str:
        return self.upstream.welcome.store if self.upstream.welcome else ""

    @property
    def epoch(self) -> str:
        return self.upstream.epoch

    @property
    def needs_grains(self) -> bool:
        welcome = self.upstream.welcome
        return bool(welcome and welcome.has_custom_grains) and not self.has_synced_grains

    @property
    def settings(self) -> dict[str, Any]:
        sent = self.upstream.welcome.settings if self.upstream.welcome else {}
        return {key: value for key, value in sent.items() if key in TREE_SETTINGS}

    @property
    def small_pillar(self) -> RenderedPillar | None:
        """The cached pillar, if sending it with every job is cheaper than being asked for it."""
        is_small = self.pillar and len(self.pillar.data) <= _SMALL_PILLAR
        return self.pillar if is_small and not self.pillar_is_stale else None

    def send(self, message: Message) -> None:
        self.upstream.send(message)

    def _send_new_items(self) -> None:
        if self.upstream.is_linked:
            self.sender.send_more()

    async def fetch_pillar(self, request: FetchPillar) -> RenderedPillar:
        began = clock()
        try:
            pillar: RenderedPillar = unpack(
                await self.upstream.call(Raw(pack(request))), RenderedPillar
            )
        except (PillarError, LinkError) as error:
            if request.is_usual:
                self.pillar_is_stale, self._hang = True, []
                if isinstance(error, PillarError) and clock() - began > _HUNG_PILLAR:
                    self._hang = list(error.problems)
            raise
        current = [*pillar.secrets, *(pillar.plain_secrets or ())]
        self.secrets = list(dict.fromkeys(current + self.secrets))[: len(current) + _OLD_SECRETS]
        if request.is_usual:
            has_changed = not self.pillar or self.pillar.data != pillar.data
            self.pillar, self.pillar_is_stale, self._hang = pillar, False, []
            for listener in self.on_pillar if has_changed else ():
                listener(self)
        return pillar

    async def cached_pillar(self, usual: Callable[[], FetchPillar]) -> RenderedPillar:
        """Errors are not cached: after a failed fetch, each job tries again."""
        if self.pillar is None and self.upstream.is_linked:
            await self.prepared.wait()
        if self.pillar is None:
            return await self._fetch_for_job(usual())
        if self.pillar_is_stale and self.upstream.is_linked:
            try:
                await self._fetch_for_job(usual())
            except (PillarError, LinkError) as error:
                log.warning("Using stale pillar: %s", error)
        return self.pillar

    async def _fetch_for_job(self, request: FetchPillar) -> RenderedPillar:
        """After a hang, jobs share one new attempt, and soon go on without it.

        Otherwise every `cmd.run`, which looks for restrictions in pillar, would hang too.
        """
        if self._hang:
            if self._retry is None or self._retry.done():
                self._retry = asyncio.create_task(self._try_to_fetch(request))
            await asyncio.wait([self._retry], timeout=_HUNG_PILLAR_WAIT)
            if self.pillar and not self.pillar_is_stale:
                return self.pillar
        if self._hang:
            raise PillarError(self._hang)
        return await self.fetch_pillar(request)

    async def _try_to_fetch(self, request: FetchPillar) -> None:
        with contextlib.suppress(SalternError):  # `fetch_pillar` notes the outcome
            await self.fetch_pillar(request)


class Masters:
    def __init__(self, masters: list[Master]) -> None:
        self._by_upstream = {master.upstream: master for master in masters}
        self.names = [master.name for master in masters]
        self.on_linked: list[Callable[[Master], object]] = []  # each time, after trying pillar
        self.on_pillar: list[Callable[[Master], object]] = []  # when its usual pillar has changed
        for master in masters:
            master.on_pillar = self.on_pillar

    def __iter__(self) -> Iterator[Master]:
        return iter(self._by_upstream.values())

    def __len__(self) -> int:
        return len(self._by_upstream)

    @property
    def linked(self) -> list[Master]:
        return [master for master in self if master.upstream.is_linked]

    @property
    def pillar(self) -> RenderedPillar | None:
        """Always the same master's. With two that disagree, settings would otherwise alternate."""
        return next((master.pillar for master in self if master.pillar), None)

    def pillar_values(self, *keys: str) -> list[Any]:
        """The values of some top-level keys, None for one that is absent. The rest stays packed."""
        packed = unpack(self.pillar.data, dict[Any, Raw]) if self.pillar else {}
        return [unpack(packed[key]) if key in packed else None for key in keys]

    def count_addresses(self) -> int:
        return sum(len(master.upstream.addresses) for master in self)

    def behind(self, upstream: Upstream) -> Master:
        return self._by_upstream[upstream]

    def pick(self, name: str = "") -> Master | None:
        """The master of this name, or else one that is linked, or else the first."""
        named = [master for master in self if master.name == name]
        return next(iter([*named, *self.linked, *self]), None)

    async def pick_answering(self, may_link: bool = False) -> Master | None:
        """The first master that answers now: heartbeats take long to notice a frozen one.

        Unless `may_link`, this does not wait while none is linked.
        """
        if self.count_addresses() < 2 or not (may_link or self.linked):
            return self.pick()

        async def ask(rank: int, master: Master) -> Master:
            await asyncio.sleep(rank * _HEAD_START)
            await master.upstream.ensure_answering()
            return master

        ranked = sorted(self, key=lambda master: master.upstream.is_silent)
        asks = [asyncio.create_task(ask(*each)) for each in enumerate(ranked)]
        try:
            for next_done in asyncio.as_completed(asks, timeout=_PICK_TIMEOUT):
                with contextlib.suppress(LinkError, TimeoutError):
                    return await next_done
            return self.pick()
        finally:
            for each in asks:
                each.cancel()


def configured_masters(
    config: MinionConfig, role: Role, context: zmq.Context[Socket], owner: Owner, outbox: Outbox
) -> list[Master]:
    """All the masters at once, or with `master_type: failover` one of them at a time."""
    if config.master_type == "disable":
        return []
    if not is_valid_id(config.id):
        raise ConfigError(f"The minion id {config.id!r} cannot be used: it may hold {ID_RULE}")
    addresses = parse_addresses(config.master, config.master_port, config.publish_port)
    fingers = config.master_finger
    trust = Trust(
        os.path.join(_pin_folder(config), "minion_master.curve"),
        [fingers] if isinstance(fingers, str) else fingers,
        len(addresses),
    )
    keys, salt_keys = own_key(config.pki_dir, "minion"), SaltKeys(config.pki_dir, "minion_master")
    settings = report_settings(config) if role == "minion" else b""
    credentials = Credentials(config.id, role, keys, trust, salt_keys, settings)
    retry = Retry(config.recon_default / 1000, max(config.recon_default, config.recon_max) / 1000)

    def master(name: Address, group: list[Address]) -> Master:
        upstream = Upstream(context, group, credentials, owner, retry, Origin.of(config))
        return Master(str(name), upstream, outbox)

    if config.master_type == "failover" or role == "call":
        order = random.sample(addresses, len(addresses)) if config.random_master else addresses
        return [master(addresses[0], order)]
    return [master(address, [address]) for address in addresses]


def _pin_folder(config: MinionConfig) -> str:
    """A proxy's devices share pinned keys, so that a new device trusts only the known master."""
    return os.path.dirname(config.pki_dir) if isinstance(config, ProxyConfig) else config.pki_dir
