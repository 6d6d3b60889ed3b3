"""A master's store as one limited user sees it. A method that is not here is not available."""

from collections.abc import Collection, Iterator
from functools import lru_cache

from msgspec.structs import replace

from saltern.messages import health
from saltern.messages.codec import pack, unpack
from saltern.messages.jobs import Result, State
from saltern.messages.pins import PIN
from saltern.store.jobs import JobRecord, JobStore, Target
from saltern.store.minions import MinionStore
from saltern.targeting.scope import Scope

# For each fact, the functions whose results reveal the same.
_REVEALED_BY = {
    health.HIGHSTATE: ("state.apply", "state.highstate"),
    PIN: ("state.apply", "state.highstate"),
    health.PILLAR_ERROR: ("pillar.items",),
    health.FAULTS: ("grains.items",),
}


class VisibleJobs:
    """A job is hidden if the user may see none of its targets."""

    def __init__(self, jobs: JobStore, scope: Scope) -> None:
        self._jobs, self._scope = jobs, scope
        self.states = lru_cache(1)(self._states)  # `result` asks for each minion

    def job(self, jid: str) -> JobRecord | None:
        record = self._jobs.job(jid)
        return record and self._trimmed(record)

    def search(
        self,
        before: str | None = None,
        function: str | None = None,
        minion: str | None = None,
        states: Collection[str] = (),
        fragments: Collection[bytes] = (),
        hosts: str = "",
    ) -> Iterator[str]:
        """Hidden parts of a job may have matched, so the caller must match what it reads again."""
        found = self._jobs.search(before, function, minion, states, fragments, hosts)
        return (jid for jid in found if self.states(jid))

    def _states(self, jid: str) -> dict[str, State]:
        record, states = self._jobs.job(jid), self._jobs.states(jid)
        seen = self._scope.seen_targets(record.job, states) if record else []
        return {minion: states[minion] for minion in seen}

    def minions_in(self, jid: str, state: State) -> list[str]:
        return [minion for minion, each in self.states(jid).items() if each == state]

    def result(self, jid: str, minion: str) -> Result | None:
        return self._jobs.result(jid, minion) if minion in self.states(jid) else None

    def timeline(self, jid: str) -> list[tuple[Target, Result, float, float]]:
        seen = self.states(jid)
        return [row for row in self._jobs.timeline(jid) if row[0].minion in seen]

    def open_targets(self, minion: str | None = None) -> list[Target]:
        targets = self._jobs.open_targets(minion)
        seen = {jid: self.states(jid) for jid in {target.jid for target in targets}}
        return [target for target in targets if target.minion in seen[target.jid]]

    def _trimmed(self, record: JobRecord) -> JobRecord | None:
        targets = self._jobs.states(record.job.jid)
        if not (seen := self._scope.seen_targets(record.job, targets)):
            return None
        if len(seen) == len(targets):
            return record
        # The target expression could name the others.
        return replace(record, job=replace(record.job, target=seen, target_type="list"))


class VisibleFacts:
    def __init__(self, minions: MinionStore, scope: Scope) -> None:
        self._minions, self._scope = minions, scope

    def fact(self, minion: str, name: str) -> bytes | None:
        packed = self._minions.fact(minion, name)
        return packed and self._trimmed(minion, name, packed)

    def facts(self, name: str) -> dict[str, bytes]:
        return {
            minion: seen
            for minion, packed in self._minions.facts(name).items()
            if (seen := self._trimmed(minion, name, packed))
        }

    def shows(self, minion: str, name: str) -> bool:
        """Whether the user would see all of this fact about a minion that they see."""
        if name in (health.DEVICE, health.SSH_CONTACT) or self._scope.sees_all_of(minion):
            return True
        return any(self._scope.sees_result(each, minion) for each in _REVEALED_BY.get(name, ()))

    def hidden_of(self, minion: str) -> list[str]:
        """The facts that could make a minion unwell, and that the user may not see."""
        return [name for name in (*_REVEALED_BY, health.SCHEDULES) if not self.shows(minion, name)]

    def _trimmed(self, minion: str, name: str, packed: bytes) -> bytes | None:
        scope = self._scope
        if minion == health.THE_MASTER or not scope.sees_minion(minion):
            return None
        if self.shows(minion, name):
            return packed
        if name != health.SCHEDULES:
            return None
        known: health.KnownSchedules = unpack(packed, health.KnownSchedules)
        schedules = {
            name: standing
            for name, standing in known.report.schedules.items()
            if scope.sees_result(standing.function, minion)
        }
        return pack(replace(known, report=replace(known.report, schedules=schedules)))
