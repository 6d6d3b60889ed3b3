"""Telling a reactor loop from a burst. No sockets, and no clock of its own.

Every reaction has a lineage: the reactor entries that led to it. A job's or a runner's events name
their cause, so that part is certain. A minion's event names none, so one that comes while a
reaction is at work on that minion is only suspected to stem from it. A suspect is tried by
experiment: its reactions are held, and a loop then falls silent while an honest source goes on.
"""

from collections import Counter
from typing import Literal

from msgspec import Struct, field

MAX_ROUNDS = 10  # times that one entry may appear in one lineage
MAX_REPEATS = 100  # times that one entry may follow from itself in one family
TRIALS = 2  # one silence can be an honest burst's end; one that resumes after it is not
AFTERMATH = 3.0  # seconds after a job in which a beacon or a restart may still be its doing

Verdict = Literal["go", "hold", "stop"]


class Family(Struct, eq=False):
    """All the reactions that descend from one event. The counts are by entry."""

    repeats: Counter[int] = field(default_factory=Counter)
    suspected_repeats: Counter[int] = field(default_factory=Counter)
    trials: Counter[int] = field(default_factory=Counter)
    reported: set[int] = set()
    heard: set[tuple[int, str]] = set()  # entries, and the places whose events they acted on
    busy: int = 0  # jobs under way
    last_ended: float = 0
    longest: float = 0  # of its jobs

    def silent_by(self, now: float) -> float:
        """When a source that is this slow, and is honest, would have spoken again."""
        return (now if self.busy else self.last_ended) + 2 * AFTERMATH + self.longest


class Lineage(Struct, frozen=True):
    family: Family
    entries: tuple[int, ...] = ()
    suspected: int = 0  # this many of them lie before the last link that is only suspected

    def then(self, entry: int) -> "Lineage":
        return Lineage(self.family, (*self.entries, entry), self.suspected)


def judge(lineage: Lineage, entry: int, place: str | None = None) -> Verdict:
    """Decide on a reaction that is about to act, and count it. `place` sent its event."""
    family = lineage.family
    if place is not None and (entry, place) not in family.heard:
        family.heard.add((entry, place))
        return "go"  # a loop comes back to a place; a rolling restart does not
    if rounds := lineage.entries[lineage.suspected :].count(entry):
        family.repeats[entry] += 1
        if rounds >= MAX_ROUNDS or family.repeats[entry] > MAX_REPEATS:
            return "stop"
    elif rounds := lineage.entries.count(entry):
        family.suspected_repeats[entry] += 1
        if rounds >= MAX_ROUNDS or family.suspected_repeats[entry] > MAX_REPEATS:
            return "stop" if family.trials[entry] >= TRIALS else "hold"
    return "go"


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
        return longest and Lineage(longest.family, longest.entries, len(longest.entries))

    def tidy(self, now: float) -> None:
        self._lately = {p: last for p, last in self._lately.items() if now - last[1] < AFTERMATH}
