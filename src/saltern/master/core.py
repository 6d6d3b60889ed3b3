"""The parts of a running master that every feature of it works with."""

import time

from saltern.config import MasterConfig
from saltern.daemon.running import Tasks
from saltern.link.address import parse_addresses
from saltern.master.bus import Bus
from saltern.master.directory import Directory
from saltern.master.dispatch import Dispatcher
from saltern.master.keyring import KeyRing
from saltern.master.sessions import Sessions
from saltern.master.watchers import Watchers
from saltern.store.keys import KeyStore
from saltern.store.master import MasterStore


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
        self.dispatcher = Dispatcher(store, self.sessions.hop, time.time, config.job_lost_after)
        self.watchers = Watchers(store.db, self.bus)
        self.dispatcher.observers.append(self.watchers.observe)
