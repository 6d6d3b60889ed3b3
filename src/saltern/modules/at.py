"""Commands that run once, later, through atd."""

import os
import re
from datetime import datetime
from typing import Any

from saltern.errors import ArgumentError, CommandError
from saltern.host.inputs import one_line, one_word, operand
from saltern.host.process import Finished
from saltern.host.readiness import find_tool, require_user
from saltern.host.tools import run_tool
from saltern.registry import ArgumentGroup, Context, execution

Job = dict[str, Any]

_TAG_MARK = "### SALT: "
_DATE = r"\w{3} (?P<day>\w{3} +\d+) (?P<time>[\d:]+) (?:\S+ )?(?P<year>\d{4})"
_LINUX_ENTRY = re.compile(rf"(?P<job>\d+)\s+{_DATE} (?P<queue>\S) (?P<user>\S+)")
_FREEBSD_ENTRY = re.compile(rf"{_DATE}\s+(?P<user>\S+)\s+(?P<queue>\S)\S*\s+(?P<job>\d+)")


class Conditions(ArgumentGroup, frozen=True, kw_only=True):
    runas: str | None = None
    tag: str | None = None
    hour: int | None = None
    minute: int | None = None
    day: int | None = None
    month: int | None = None
    year: int | None = None

    def hold_for(self, job: Job) -> bool:
        due = datetime.fromisoformat(f"{job['date']} {job['time']}")
        facts = {part: getattr(due, part) for part in ("hour", "minute", "day", "month", "year")}
        facts |= {"runas": job["user"], "tag": job["tag"]}
        if self.year is not None and self.year < 100:
            facts["year"] %= 100
        return all(facts[key] == value for key, value in self.given().items())


@execution("at.atq", effect="reads")
def atq(ctx: Context, tag: str | None = None) -> dict[str, list[Job]]:
    """List the waiting jobs; with `tag`, those that have this tag or number.

    Example: salt '*' at.atq
    """
    jobs = _jobs()
    return {"jobs": [job for job in jobs if not tag or tag in (job["tag"], str(job["job"]))]}


@execution("at.jobcheck", effect="reads")
def jobcheck(ctx: Context, conditions: Conditions) -> dict[str, Any]:
    """List the waiting jobs that meet all of the given conditions.

    Example: salt '*' at.jobcheck runas=ada day=13
    """
    if not conditions.given():
        raise ArgumentError("at.jobcheck needs a condition, such as tag= or day=")
    return {"jobs": [job for job in _jobs() if conditions.hold_for(job)]}


@execution("at.at", effect="writes")
def at(
    ctx: Context, timespec: str, *command: str, tag: str | None = None, runas: str | None = None
) -> dict[str, list[Job]]:
    """Queue a command, and describe the new job.

    Example: salt '*' at.at 'now + 1 hour' 'systemctl restart app' tag=restart
    """
    if not command:
        raise ArgumentError("at.at needs a time and a command")
    require_user(runas)
    heading = f"{_TAG_MARK}{one_line(tag, 'the tag')}\n" if tag else ""
    script = f"{heading}{' '.join(command)}\n"
    # The job inherits this environment, so it gets none of the minion's secrets.
    env = {"PATH": os.environ.get("PATH", os.defpath)}
    done = _at(
        operand(timespec, "time"), stdin=script, runas=runas, cwd="/", env=env, clean_env=True
    )
    if not (number := re.search(r"(?mi)^job (\d+) ", done.stderr + done.stdout)):
        raise CommandError(f"at did not tell the job's number: {done.stderr.strip()}")
    return {"jobs": [job for job in _jobs() if job["job"] == int(number[1])]}


@execution("at.atc", effect="reads")
def atc(ctx: Context, jobid: str) -> str | dict[str, str]:
    """Give the script that a job will run.

    Example: salt web01 at.atc 12
    """
    return _script(one_word(jobid, "job")) or {"error": f"invalid job id '{jobid}'"}


@execution("at.atrm", effect="writes")
def atrm(ctx: Context, *args: str) -> dict[str, dict[str, Any]]:
    """Remove jobs: those with these numbers, `all`, or `all` followed by a tag.

    Example: salt '*' at.atrm all restart
    """
    words = [str(word) for word in args]
    is_all = words[:1] == ["all"]
    tag = words[1] if is_all and len(words) > 1 else None
    numbers = [str(job["job"]) for job in _jobs() if tag is None or job["tag"] == tag]
    removed = [number for number in numbers if is_all or number in words]
    if removed:
        run_tool("atrm", *removed)
    return {"jobs": {"removed": removed, "tag": tag}}


def parse_entry(line: str) -> Job:
    if not (entry := _LINUX_ENTRY.match(line) or _FREEBSD_ENTRY.match(line)):
        raise CommandError(f"Cannot read this line of atq: {line}")
    due = datetime.strptime(f"{entry['year']} {entry['day']}", "%Y %b %d")
    said = {key: entry[key] for key in ("time", "queue", "user")}
    return {"job": int(entry["job"]), "date": due.date().isoformat()} | said


def _jobs() -> list[Job]:
    lines = run_tool(find_tool("atq")).stdout.splitlines()
    jobs = [parse_entry(line) for line in lines if not line.startswith("Date")]
    for job in jobs:
        tags = re.findall(rf"(?m)^{_TAG_MARK}(.*)", _script(job["job"]))
        job["tag"] = tags[0] if tags else ""
    return sorted(jobs, key=lambda job: job["job"])


def _script(job: object) -> str:
    return _at("-c", job, check=False).stdout.rstrip()


def _at(*arguments: object, **options: Any) -> Finished:
    return run_tool(find_tool("at"), *arguments, **options)
