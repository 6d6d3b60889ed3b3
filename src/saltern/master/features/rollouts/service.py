"""Running the rollouts in the store. Nothing is kept in memory, so any master can go on."""

import asyncio
import contextlib
import os
import time
from typing import Any

from saltern.errors import CommandError, StoreError
from saltern.link.waiting import wait_until_set
from saltern.master.bus import Bus
from saltern.master.features.rollouts.machine import advance, change_state
from saltern.master.features.rollouts.outcomes import Outcome, outcomes_of
from saltern.master.features.rollouts.steering import steer
from saltern.master.fleet.directory import Directory
from saltern.master.jobs.publishing import Publisher
from saltern.messages.codec import pack, unpack
from saltern.messages.jobs import OPEN_STATES, Job, Result
from saltern.messages.pins import PIN, Pin
from saltern.messages.rollouts import Host, Rollout, Settings, StartRollout, SteerRollout
from saltern.store.jobs import JobRecord
from saltern.store.master import MasterStore

MAX_ACTIVE = 100
KEEP_SECONDS = 30 * 86_400
_POLL_SECONDS = 1.0
_IDLE_POLL_SECONDS = 5.0
_BUSY_SHARE = 0.1  # the most of the loop's time that looking at rollouts may take
_ADOPTED = "Another master started it, and its hosts were released here."
_RESTORED = "The master's store was restored, so it may have gone on or halted since."


class Rollouts:
    """Also the `Fleet` of their decisions."""

    def __init__(
        self, store: MasterStore, directory: Directory, publisher: Publisher, bus: Bus
    ) -> None:
        self._store, self._directory, self._publisher, self._bus = store, directory, publisher, bus
        self._wake = asyncio.Event()
        self._leading_since = float("inf")

    async def start(self, request: StartRollout) -> str:
        now, names = time.time(), [name for wave in request.waves for name in wave]
        self._check_hosts(names, request.settings.budget)
        rollout = Rollout(
            id=time.strftime("%Y%m%d-%H%M%S-", time.gmtime(now)) + os.urandom(3).hex(),
            user=request.user,
            target=request.target,
            created=now,
            settings=request.settings,
            waves=request.waves,
            hosts={name: Host() for name in names},
            replaces=self._ended_rollouts_of(set(names)),
        )
        self.announce(rollout, "new", {"user": rollout.user, "waves": rollout.waves})
        await self._advance_and_commit(rollout)
        return rollout.id

    async def steer(self, request: SteerRollout) -> None:
        rollout = self._adopt(request) or self._store.rollouts.get(request.id)
        steer(rollout, request, self)
        await self._advance_and_commit(rollout)

    async def run(self) -> None:
        """One master of a cluster runs this."""
        self._leading_since = time.time()
        try:
            while True:
                self._wake.clear()
                began, is_active = time.monotonic(), True
                with contextlib.suppress(StoreError):  # logged, and all of it was taken back
                    is_active = self.advance_all()
                await asyncio.sleep(min((time.monotonic() - began) / _BUSY_SHARE, _POLL_SECONDS))
                poll = _POLL_SECONDS if is_active else _IDLE_POLL_SECONDS
                await wait_until_set(self._wake, poll)
        finally:
            self._leading_since = float("inf")

    def target_changed(self, record: JobRecord, result: Result) -> None:
        if "rollout" in record.job.metadata and result.state not in OPEN_STATES:
            self._wake.set()

    def prune(self) -> None:
        pins = {*self._store.minions.facts(PIN).values()}
        pinning = {unpack(packed, Pin).rollout for packed in pins}
        self._store.rollouts.prune(time.time() - KEEP_SECONDS, keep=pinning)

    def send(self, rollout: Rollout, job: Job, hosts: list[str]) -> str:
        job.user, job.metadata = rollout.user, {"rollout": rollout.id}
        return self._publisher.send(job, hosts, rollout.settings.timeout)

    def outcomes(self, rollout: Rollout) -> dict[str, Outcome] | None:
        silent_before = time.time() - rollout.settings.timeout
        if silent_before < self._leading_since:  # hosts have not had time to find this master
            silent_before = float("-inf")
        return outcomes_of(self._store.jobs, rollout.jid, rollout.sent_to, silent_before)

    def announce(self, rollout: Rollout, what: str, data: dict[str, Any]) -> None:
        self._store.db.begin()  # so that the event waits for the commit
        self._bus.fire(f"salt/rollout/{rollout.id}/{what}", {"rollout": rollout.id, **data})

    def advance_all(self) -> bool:
        active = self._store.rollouts.active()
        for rollout, is_restored in active:
            before, now = pack(rollout), time.time()
            if is_restored and rollout.state == "running":
                change_state(rollout, "paused", _RESTORED, self)
            advance(rollout, self, now)
            if is_restored or pack(rollout) != before:
                rollout.updated = now
                self._store.rollouts.save(rollout)
        return bool(active)

    async def _advance_and_commit(self, rollout: Rollout) -> None:
        rollout.updated = time.time()
        advance(rollout, self, rollout.updated)
        self._store.rollouts.save(rollout)
        self._wake.set()
        await self._store.db.committed()

    def _adopt(self, request: SteerRollout) -> Rollout | None:
        """Let a site release its hosts from a rollout that the master above has lost."""
        if request.action != "release" or self._store.rollouts.find(request.id):
            return None
        pins = self._store.minions.facts(PIN)
        if not (names := sorted(n for n in pins if unpack(pins[n], Pin).rollout == request.id)):
            return None
        hosts = {name: Host() for name in names}
        rollout = Rollout(request.id, request.user, "", time.time(), Settings(), [names], hosts)
        rollout.state, rollout.step, rollout.cause = "aborted", None, _ADOPTED
        return rollout

    def _check_hosts(self, names: list[str], budget: int) -> None:
        members = {name: self._directory.member(name) for name in names}
        for name, member in members.items():
            if member and member.version.startswith(("Salt", "0.1.")):
                raise CommandError(
                    f"{name} runs {member.version}, which can be neither pinned nor undone. "
                    "Upgrade it, or leave it out of the target"
                )
        away = [name for name, member in members.items() if not (member and member.connected)]
        if len(away) > budget:
            raise CommandError(
                f"The rollout would halt, as its budget is {budget} and these hosts are not "
                f"connected: {', '.join(away[:10])}{', ...' if away[10:] else ''}"
            )

    def _ended_rollouts_of(self, names: set[str]) -> list[str]:
        """The rollouts that still pin these hosts. Raises if one is not over."""
        active = self._store.rollouts.active()
        if len(active) >= MAX_ACTIVE:
            raise CommandError(f"{MAX_ACTIVE} rollouts are under way already")
        for other, _ in active:
            if shared := names & other.hosts.keys():
                raise CommandError(
                    f"{min(shared)} is part of the rollout {other.id}, which is not over. Wait "
                    "for that one, or abort it"
                )
        pins = {pin for name, pin in self._store.minions.facts(PIN).items() if name in names}
        pinning = {unpack(packed, Pin).rollout for packed in pins}
        return sorted(id_ for id_ in pinning if self._store.rollouts.find(id_))
