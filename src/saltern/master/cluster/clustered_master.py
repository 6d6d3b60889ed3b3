"""The main loop of a master in a cluster: following the store, and reconnecting to it."""

import asyncio
import contextlib
import random

import psycopg

from saltern.daemon.running import Tasks
from saltern.errors import StoreError
from saltern.link.pacing import backoff
from saltern.logs import Log
from saltern.master.cluster.leadership import Leadership, LeaderTask
from saltern.master.cluster.liveness import Liveness
from saltern.master.cluster.replication import Replication
from saltern.master.fleet.keyring import KeyRing
from saltern.master.fleet.membership import Membership
from saltern.store.postgres import CHANNEL, LEADING, PostgresDatabase

log = Log(__name__)


class ClusteredMaster:
    def __init__(
        self,
        db: PostgresDatabase,
        liveness: Liveness,
        replication: Replication,
        keyring: KeyRing,
        membership: Membership,
        tasks: Tasks,
    ) -> None:
        self._db, self._liveness, self._replication = db, liveness, replication
        self._keyring, self._membership, self._tasks = keyring, membership, tasks
        self._leadership = Leadership(keyring)
        self._wake = asyncio.Event()
        db.on_begin, db.on_loss = replication.read_feed, self._connection_lost
        replication.on_member_changed = liveness.member_changed
        liveness.join()
        self._wake.set()

    def while_leading(self, task: LeaderTask) -> None:
        """Start a task each time that this master becomes the leader, and cancel it after."""
        self._leadership.tasks.append(task)

    async def run(self) -> None:
        self._tasks.start(self._listen())
        self._tasks.every(1, self._check_masters)
        self._tasks.every(60, self._replication.feed.prune)
        while True:
            await self._wake.wait()
            self._wake.clear()
            if not self._db.is_connected:
                await self._reconnect()
            with contextlib.suppress(StoreError):
                await self._keyring.catch_up()
                if self._leadership.is_leader:
                    self._replication.handle_leader_events()

    def _check_masters(self) -> None:
        self._wake.set()
        self._liveness.check()
        take_lock = f"SELECT pg_try_advisory_lock({LEADING}, 0)"
        if not self._leadership.is_leader and self._db.row(take_lock)[0]:
            self._leadership.take_over()

    def _connection_lost(self) -> None:
        self._replication.feed.forget_unsent()
        self._leadership.step_down()
        self._wake.set()

    async def _reconnect(self) -> None:
        failures = 0
        while not self._db.is_connected:
            await asyncio.sleep(backoff(failures, 0.2, 3, random.random()))
            failures += 1
            with contextlib.suppress(StoreError):
                self._db.resume(await asyncio.to_thread(self._db.connect))
                if self._liveness.store_went_back():
                    self._db.on_rollback()
                    await asyncio.Future()  # until the master restarts
                self._liveness.join()
                self._keyring.reload()
                self._membership.forget_revoked()
                self._check_masters()
                self._liveness.resume_sessions()
                self._replication.show_watched_jobs()
        log.warning("This master can use %s again", self._db.name)

    async def _listen(self) -> None:
        """Wake the main loop whenever another master posts to the feed."""
        while True:
            with contextlib.suppress(psycopg.Error):
                connecting = psycopg.AsyncConnection.connect(**self._db.settings, autocommit=True)
                async with await connecting as connection:
                    await connection.execute(f"LISTEN {CHANNEL}")
                    async for _ in connection.notifies():
                        self._wake.set()
            await asyncio.sleep(1 + random.random())
