"""Schedules: what jobs ask of their minion's scheduler, and what a scheduler tells its masters."""

from typing import Annotated, Any, ClassVar, Literal

from msgspec import Meta, Struct

from saltern.messages.base import Request

Instant = Annotated[float, Meta(ge=0, le=2**38)]  # as far as a date can be printed


class Record(Struct, frozen=True, omit_defaults=True):
    """What became of a due time, or of `count` of them from `at` to `last`."""

    at: Instant
    outcome: Literal["ran", "failed", "skipped", "missed"]
    cause: str = ""
    jid: str = ""
    count: int = 1
    last: Instant | None = None


class Standing(Struct, omit_defaults=True):
    """How one schedule is doing. Times are on the clock of the node that runs it."""

    function: str = ""
    enabled: bool = True
    problem: str = ""  # why it cannot be used
    next_due: Instant | None = None
    awaited: Instant | None = None  # the due time whose record must come first
    report_by: Instant | None = None  # with no report by this time, it is overdue
    running: int = 0
    verdict: Record | None = None  # the latest record that is not a skip
    skipped: Record | None = None  # the latest record, if it is a skip
    failures: int = 0  # in a row
    last_success: Instant | None = None
    missed: Record | None = None  # the latest miss, whatever has run since


class Report(Struct, omit_defaults=True):
    """All of a node's schedules: the data of the event `salt/schedule/ID/report`."""

    epoch: str
    serial: int
    sent: Instant
    schedules: dict[str, Standing] = {}


class PillarSchedules(Struct, omit_defaults=True):
    """The keys of a pillar that concern the scheduler."""

    schedule: Any = None
    whens: Any = None


class Listing(Struct, omit_defaults=True):
    """A minion's schedules as they were written, by where they come from."""

    pillar: dict[str, Any] = {}
    config: dict[str, Any] = {}
    saved: dict[str, Any] = {}  # in `_schedule.conf`
    unsaved: dict[str, Any] = {}  # edits that end with the daemon; None hides a name
    whens: dict[str, Any] = {}


class ListSchedules(Request):
    """Answer: a Listing."""


class EditSchedules(Request):
    """Set these entries; None removes one. Answer: None."""

    entries: dict[str, Any]
    persist: bool = True


class ReloadSchedules(Request):
    """Read the config files again. Answer: by name, the error of each broken schedule."""

    pillar: PillarSchedules | None = None  # from a masterless job: its daemon renders no pillar


class DescribeSchedule(Request):
    """Answer: an Account."""

    name: str


class Account(Struct):
    standing: Standing
    records: list[Record] = []  # the latest, oldest first


class RunSchedule(Request):
    """Run it now, if its `maxrunning` allows. Answer: the job's id, or None."""

    is_repeatable: ClassVar[bool] = False

    name: str
