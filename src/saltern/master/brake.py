"""Telling a reactor loop from a burst. No sockets, and no clock of its own.

Every reaction has a lineage: the reactor entries that led to it. A job's or a runner's events name
their cause, so that part is certain. A minion's event names none, so one that comes while a
reaction is at work on that minion is only suspected to stem from it. A suspect is tried by
experiment: its reactions are held, and a loop then falls silent while an honest source goes on.
"""

from typing import Literal

from msgspec import Struct

MAX_ROUNDS = 10  # times that one entry may appear in one lineage
MAX_REPEATS = 100  # reactions of one family whose entry is in their own lineage
TRIALS = 2  # one silence can be an honest burst's end; one that resumes after it is not
AFTERMATH = 3.0  # seconds after a job in which a beacon or a restart may still be its doing

Verdict = Literal["go", "hold", "stop"]


class Family(Struct, eq=False):
    """All the reactions that descend from one event."""

    repeats: int = 0
    trials: int = 0
    busy: int = 0  # jobs under way
    last_ended: float = 0
    longest: float = 0  # of its jobs
    is_reported: bool = False

    def silent_by(self, now: float) -> float:
        """When a source that is this slow, and is honest, would have spoken again."""
        return (now if self.busy else self.last_ended) + 2 * AFTERMATH + self.longest


class Lineage(Struct, frozen=True):
    family: Family
    entries: tuple[int, ...] = ()
    is_certain: bool = True

    def then(self, entry: int) -> "Lineage":
        return Lineage(self.family, (*self.entries, entry), self.is_certain)


def judge(lineage: Lineage, entry: int) -> Verdict:
    """Decide on a reaction that is about to act, and count it."""
    family, rounds = lineage.family, lineage.entries.count(entry)
    family.repeats += bool(rounds)
    if not rounds or (rounds < MAX_ROUNDS and family.repeats <= MAX_REPEATS):
        return "go"
    return "stop" if lineage.is_certain or family.trials >= TRIALS else "hold"


class _Work(Struct):
    lineage: Lineage
    began: float


class Workplaces:
    """Where reactions are at work, or were a moment ago. A place is a minion, or "" for here."""

    def __init__(self) -> None:
        self._open: dict[str, dict[str, _Work]] = {}
        self._lately: dict[str, tuple[Lineage, float]] = {}

    def begin(self, place: str, jid: str, lineage: Lineage, now: float) -> None:
        if jid not in (jobs := self._open.setdefault(place, {})):
            jobs[jid] = _Work(lineage, now)
            lineage.family.busy += 1

    def end(self, place: str, jid: str, now: float) -> None:
        if not (work := self._open.get(place, {}).pop(jid, None)):
            return
        if not self._open[place]:
            del self._open[place]
        family = work.lineage.family
        family.busy, family.last_ended = family.busy - 1, now
        family.longest = max(family.longest, now - work.began)
        self._lately[place] = work.lineage, now

    def suspect(self, place: str, now: float) -> Lineage | None:
        """The lineage that an event from this place may belong to."""
        lineages = [work.lineage for work in self._open.get(place, {}).values()]
        if (latest := self._lately.get(place)) and now - latest[1] < AFTERMATH:
            lineages.append(latest[0])
        longest = max(lineages, key=lambda each: len(each.entries), default=None)
        return longest and Lineage(longest.family, longest.entries, is_certain=False)

    def tidy(self, now: float) -> None:
        self._lately = {p: last for p, last in self._lately.items() if now - last[1] < AFTERMATH}
