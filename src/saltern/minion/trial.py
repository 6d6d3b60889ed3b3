"""`salt-minion --trial`: showing that this release works here, while another one goes on running.

It works in a folder of its own, and links as `salt-call` does, so masters send it no jobs.
"""

import os
import shutil
import sqlite3
from contextlib import closing, suppress

from saltern.config import MinionConfig
from saltern.daemon.fork_server import ForkServer
from saltern.errors import LinkError, StoreError
from saltern.messages.upgrade import TRIAL_PASSED
from saltern.minion.jobs.executor import ProcessExecutor
from saltern.minion.requests import requests_table
from saltern.minion.server import running_agent
from saltern.store.ledger import Ledger
from saltern.store.sqlite import MEMORY


async def run_trial(config: MinionConfig, fork_server: ForkServer, real_ledger: str) -> None:
    """It tries to link until it is killed. `config` has the trial's own folders."""
    try:
        _open_copy(real_ledger, os.path.join(config.cachedir, "copy.db"))
        executor, path = ProcessExecutor(config, fork_server), config.minion_socket
        ledger, table = Ledger(MEMORY), requests_table()
        async with running_agent(config, "call", ledger, executor, path, table) as agent:
            agent.link()
            for master in agent.masters:  # in this role there is one at most
                while not master.upstream.is_linked:
                    with suppress(LinkError):  # the upstream logs why
                        await master.upstream.ensure_linked()
            await agent.jobs.run_internal("test.ping")
    finally:
        shutil.rmtree(config.cachedir, ignore_errors=True)
    print(TRIAL_PASSED)


def _open_copy(ledger: str, copy: str) -> None:
    """The old release could not read a migrated ledger, so only a copy is migrated here."""
    if os.path.exists(ledger):
        try:
            with closing(sqlite3.connect(ledger)) as source, closing(sqlite3.connect(copy)) as to:
                source.backup(to)
        except sqlite3.Error as error:
            raise StoreError(f"Cannot copy {ledger}: {error}") from None
        Ledger(copy).close()
