"""One job in a crontab: checking it, choosing its random times, and writing it out."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from msgspec import Struct, structs

from saltern.errors import ArgumentError
from saltern.host.inputs import one_line

# These are Salt's marks, so that crontabs which it wrote stay under management.
IDENTIFIER_MARK = "SALT_CRON_IDENTIFIER"
DISABLED_MARK = "#DISABLED#"
NO_IDENTIFIER = "NO ID SET"

# What `random` chooses from. Every month has a 28th.
TIME_FIELDS = {
    "minute": range(60),
    "hour": range(24),
    "daymonth": range(1, 29),
    "month": range(1, 13),
    "dayweek": range(7),
}


class Job(Struct, frozen=True):
    when: tuple[str, ...]  # the five time fields, or one word such as "@reboot"
    cmd: str
    identifier: str | None = None
    comment: str | None = None
    commented: bool = False

    @property
    def is_special(self) -> bool:
        return len(self.when) == 1

    def text(self) -> str:
        notes = [self.comment.replace("\n", "\n# ")] if self.comment else []
        notes += [f"{IDENTIFIER_MARK}:{self.identifier}"] if self.identifier else []
        heading = f"# {' '.join(notes)}\n" if notes else ""
        mark = DISABLED_MARK if self.commented else ""
        return f"{heading}{mark}{' '.join(self.when)} {self.cmd}\n"

    def describe(self) -> dict[str, Any]:
        fields = structs.asdict(self)
        names = ["spec"] if self.is_special else TIME_FIELDS
        return dict(zip(names, fields.pop("when"), strict=True)) | fields

    def settled(self, old: "Job | None") -> "Job":
        """Fill in what was left open, from the job that this one replaces if there is one."""
        when = self.when
        if not self.is_special:
            held = old.when if old and not old.is_special else ("*",) * 5
            when = tuple(map(_choose, when, held, TIME_FIELDS.values()))
        comment = old.comment if old and self.comment is None else self.comment
        return structs.replace(self, when=when, comment=comment or None)


def make_job(
    when: tuple[Any, ...], cmd: str, identifier: Any, comment: Any, commented: bool
) -> Job:
    """A job from a user's arguments, none of which can add a line or a field."""
    fields = tuple(str(field).strip().lower() for field in when)
    pattern = r"@\w+" if len(fields) == 1 else r"[\w*][\w*/,~:-]*|~[\d/]*"
    for field in fields:
        if not re.fullmatch(pattern, field):
            raise ArgumentError(f"Invalid time for a cron job: {field!r}")
    if not (cmd := one_line(cmd.strip(), "the command")):
        raise ArgumentError("A cron job needs a command")
    if comment is not None:
        comment = "\n".join(line.lstrip("# ").rstrip() for line in str(comment).splitlines())
        if IDENTIFIER_MARK in comment:
            raise ArgumentError(f"A comment cannot hold {IDENTIFIER_MARK}")
        comment = comment.strip()
    return Job(fields, cmd, read_identifier(identifier), comment, commented)


def listed_jobs(listing: Mapping[str, Any]) -> list[Job]:
    """The jobs in an answer of `cron.list_tab`."""
    return [
        Job(
            (each["spec"],) if "spec" in each else tuple(str(each[key]) for key in TIME_FIELDS),
            each["cmd"],
            read_identifier(each.get("identifier")),
            each.get("comment") or None,
            bool(each.get("commented")),
        )
        for each in (*listing.get("crons", ()), *listing.get("special", ()))
    ]


def find_job(jobs: Iterable[Job], cmd: str, identifier: str | None) -> Job | None:
    """A job is known by its identifier or, if it has none, by its command."""
    candidates = list(jobs)
    named = [job for job in candidates if identifier and job.identifier == identifier]
    unnamed = [job for job in candidates if not job.identifier and job.cmd == cmd]
    return next(iter(named + unnamed), None)


def read_identifier(identifier: Any) -> str | None:
    if identifier in (None, False, NO_IDENTIFIER):
        return None
    return one_line(str(identifier).strip(), "the identifier") or None


def _choose(wanted: str, held: str, choices: range) -> str:
    """`random` and `low:high` are chosen once, and then stay."""
    if bounds := re.fullmatch(r"(\d+):(\d+)", wanted):
        low, high = sorted(map(int, bounds.groups()))
        choices = range(low, high + 1)
        if held.isdecimal() and int(held) in choices:
            return held
    elif wanted != "random":
        return wanted
    elif held != "*":
        return held
    import random

    return str(random.choice(choices))
