"""The parts of a running master that every feature of it works with."""

import asyncio
import time
from collections.abc import Iterable

from saltern.config import MasterConfig
from saltern.daemon.running import Tasks
from saltern.link.address import parse_addresses
from saltern.master.bus import Bus
from saltern.master.cluster.single_master import Alone
from saltern.master.fleet.directory import Directory
from saltern.master.fleet.keyring import KeyRing
from saltern.master.fleet.sessions import Sessions
from saltern.master.jobs.dispatch import Dispatcher, Hop
from saltern.master.jobs.watchers import Watchers
from saltern.store.jobs import DIRECT
from saltern.store.keys import KeyStore
from saltern.store.master import MasterStore

_KEY = "key"  # the fact that says whose a minion's other facts are
_MEND_AFTER = 2.0


class Core:
    def __init__(self, config: MasterConfig, store: MasterStore, keys: KeyStore) -> None:
        self.config, self.store = config, store
        above = config.syndic_master and parse_addresses(
            config.syndic_master, config.syndic_master_port
        )
        self.parents = [str(address) for address in above]
        self.tasks = Tasks()
        self.bus = Bus(store, self.parents)
        self.keyring = KeyRing(config, keys, self.bus)
        self.sessions = Sessions()
        self.directory = Directory(store, self.keyring)
        self.dispatcher = Dispatcher(store, self._hop, time.time, config.job_lost_after)
        self.watchers = Watchers(self.bus)
        self.dispatcher.observers.append(self.watchers.observe)
        self.dispatcher.onlookers.append(self.watchers.show)
        self.company = Alone(self.tasks, self.sessions)
        self._will_mend = False
        if not store.shared:  # one of a cluster reads everything anew instead
            store.db.on_undo = self._mend_soon

    def follow_keys(self, node_ids: Iterable[str] | None = None) -> None:
        """Whoever gets an id next must inherit neither its data nor the jobs that wait for it."""
        facts = self.store.minions
        if node_ids is None:
            last_keys = facts.facts(_KEY)
            node_ids = last_keys.keys() | self.keyring.accepted.keys()
        else:
            last_keys = {name: key for name in node_ids if (key := facts.fact(name, _KEY))}
        for node_id in node_ids:
            record, last = self.keyring.accepted.get(node_id), last_keys.get(node_id)
            if last != (record and record.key):
                if last:
                    self.dispatcher.revoke(node_id)  # first, as it commits what came before
                    self.directory.forget(node_id)
                facts.set_fact(node_id, _KEY, record.key if record else None)

    def _mend_soon(self) -> None:
        self.dispatcher.record.cache_clear()
        if not self._will_mend:
            self._will_mend = True
            self.tasks.start(self._mend())

    async def _mend(self) -> None:
        """Nobody tells of a departure or a deleted key twice, so redo what a failed commit lost."""
        await asyncio.sleep(_MEND_AFTER)
        self._will_mend = False
        self.follow_keys()
        for member in self.directory.rewrite():
            if not member.connected:
                route = (member.id, None) if member.syndic else (DIRECT, member.id)
                self.dispatcher.unlinked(*route)

    def _hop(self, via: str, minion: str) -> Hop | None:
        return self.company.hop(via, minion)
