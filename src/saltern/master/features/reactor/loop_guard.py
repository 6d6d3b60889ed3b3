"""Telling a reactor loop from a burst of events. The caller passes the time; there is no I/O.

An entry is one item of the `reactor` setting. Every reaction has a chain: the entries that led to
it, in order. An entry that keeps appearing in its own chain is a loop.

The events of a job or a runner name the reaction that caused them, so those steps of a chain are
certain. A minion's own event names no cause. If it arrives while a reaction's job runs on that
minion, the step is only a guess. To tell a loop from a busy source, its reactions are paused: a
loop then stops sending events, and a busy source goes on. Such a pause is called a probe.
"""

from collections import Counter
from typing import Literal

from msgspec import Struct, field

MAX_ROUNDS = 10  # times that one entry may appear in one chain
MAX_REPEATS = 100  # times that one entry may follow from itself in one cascade
PROBES = 2  # a burst may happen to end during one probe, but would not resume and end again
GRACE_SECONDS = 3.0  # after a job ends, it may still be the cause of a beacon or a restart

Decision = Literal["run", "pause", "stop"]


class Cascade(Struct, eq=False):
    """All the reactions that follow from one event. The counters are by entry."""

    repeats: Counter[int] = field(default_factory=Counter)
    guessed_repeats: Counter[int] = field(default_factory=Counter)
    silent_probes: Counter[int] = field(default_factory=Counter)
    reported: set[int] = set()  # the entries whose loop has been logged
    seen: set[tuple[int, str]] = set()  # each entry, with each source that has triggered it
    running_jobs: int = 0
    last_job_ended: float = 0
    longest_job: float = 0  # seconds

    def probe_deadline(self, now: float) -> float:
        """The time by which a source that is not looping would have sent another event."""
        since = now if self.running_jobs else self.last_job_ended
        return since + 2 * GRACE_SECONDS + self.longest_job


class Chain(Struct, frozen=True):
    cascade: Cascade
    entries: tuple[int, ...] = ()
    guessed: int = 0  # how many of the entries come before the last step that is a guess

    def then(self, entry: int) -> "Chain":
        return Chain(self.cascade, (*self.entries, entry), self.guessed)


def decide(chain: Chain, entry: int, source: str | None = None) -> Decision:
    """Decide whether a reaction may run, and count it. `source` is the sender of its event."""
    cascade = chain.cascade
    if source is not None and (entry, source) not in cascade.seen:
        cascade.seen.add((entry, source))
        return "run"  # a loop returns to the same minion; a rolling restart does not
    if rounds := chain.entries[chain.guessed :].count(entry):
        cascade.repeats[entry] += 1
        if rounds >= MAX_ROUNDS or cascade.repeats[entry] > MAX_REPEATS:
            return "stop"
    elif rounds := chain.entries.count(entry):
        cascade.guessed_repeats[entry] += 1
        if rounds >= MAX_ROUNDS or cascade.guessed_repeats[entry] > MAX_REPEATS:
            return "stop" if cascade.silent_probes[entry] >= PROBES else "pause"
    return "run"


class _RunningJob(Struct):
    chain: Chain
    started: float


class RecentJobs:
    """The reactions' jobs that are running or have just ended, by host ("" is the master)."""

    def __init__(self) -> None:
        self._running: dict[str, dict[str, _RunningJob]] = {}
        self._ended: dict[str, tuple[Chain, float]] = {}

    def begin(self, host: str, jid: str, chain: Chain, now: float) -> None:
        if jid not in (jobs := self._running.setdefault(host, {})):
            jobs[jid] = _RunningJob(chain, now)
            chain.cascade.running_jobs += 1

    def end(self, host: str, jid: str, now: float) -> None:
        if not (job := self._running.get(host, {}).pop(jid, None)):
            return
        if not self._running[host]:
            del self._running[host]
        cascade = job.chain.cascade
        cascade.running_jobs -= 1
        cascade.last_job_ended = now
        cascade.longest_job = max(cascade.longest_job, now - job.started)
        self._ended[host] = job.chain, now

    def guess_chain(self, host: str, now: float) -> Chain | None:
        """The longest chain that may have caused an event from this host."""
        chains = [job.chain for job in self._running.get(host, {}).values()]
        if (last := self._ended.get(host)) and now - last[1] < GRACE_SECONDS:
            chains.append(last[0])
        longest = max(chains, key=lambda chain: len(chain.entries), default=None)
        return longest and Chain(longest.cascade, longest.entries, len(longest.entries))

    def prune(self, now: float) -> None:
        self._ended = {h: last for h, last in self._ended.items() if now - last[1] < GRACE_SECONDS}
