"""What a master keeps of each minion for `fleet.status`. These are stored, as facts."""

from typing import Any, Literal

from msgspec import Struct

from saltern.messages.jobs import TreeUsed
from saltern.messages.schedule import Report

HIGHSTATE, SCHEDULES, DEVICE, PILLAR_ERROR = "highstate", "schedules", "device", "pillar_error"
SSH_CONTACT = "ssh_contact"
THE_MASTER = ""  # in place of a minion's id, for the master's own schedules

# A minion's own faults: an event whose data, like the fact, lists the causes of each kind.
FAULTS, FAULTS_TAG = "faults", "salt/minion/{}/faults"
FaultKind = Literal["grains_incomplete", "grain_failed", "broken_file", "engine_failed"]
MAX_FAULTS, MAX_FAULT_LENGTH = 20, 1000  # of each kind


class Highstate(Struct, omit_defaults=True):
    """The last one that was not a dry run."""

    jid: str
    finished: float
    ok: bool
    cause: str = ""
    states: int | None = None  # None if the result did not list them
    changed: int = 0
    failed: int = 0
    streaks: dict[str, int] = {}  # by state ID: in how many runs in a row it has changed
    last_success: float | None = None
    saltenv: str = ""  # the one environment to which the failure is confined, if there is one
    tree: TreeUsed | None = None
    last_good: TreeUsed | None = None  # these two while it fails
    first_bad: TreeUsed | None = None


class KnownSchedules(Struct, omit_defaults=True):
    report: Report
    lag: float = 0  # add it to the report's times for this master's
    noticed: list[str] = []  # the overdue ones that have been announced

    def deadlines(self) -> dict[str, float]:
        """When each schedule becomes overdue."""
        return {
            name: standing.report_by + self.lag
            for name, standing in self.report.schedules.items()
            if standing.report_by is not None
        }


class SshContact(Struct, omit_defaults=True):
    """The last run of `salt-ssh` on a host."""

    time: float | None = None
    problem: str = ""  # why it got no result
    grains: bytes = b""  # from the last run that needed pillar
    mine_asked: float = 0


class Device(Struct, omit_defaults=True):
    """A proxy's latest report on its device."""

    state: str
    cause: str | None = None
    since: Any = None
    next_attempt: Any = None
    stamp: str = ""  # of the event
