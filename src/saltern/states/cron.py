"""The states of users' crontabs."""

from typing import Any

from saltern.modules.cron.jobs import TIME_FIELDS, find_job, listed_jobs, make_job, read_identifier
from saltern.modules.cron.table import make_variable
from saltern.modules.file.edits.text import diff_lines, split_lines, terminated
from saltern.modules.file.sourcetext import Templating, source_text
from saltern.ops import Call
from saltern.registry import ArgumentGroup, Change, Plan, ReadContext, Step, state
from saltern.states._calls import done_if, given
from saltern.states.file.showing import Showing

# By what becomes of an entry: the end of the prediction, and that of the report.
_WORDS = {
    "new": ("added", "added to {}'s crontab"),
    "updated": ("updated", "updated"),
    "removed": ("removed", "removed from {}'s crontab"),
}


class Timing(ArgumentGroup, frozen=True, kw_only=True):
    minute: str = "*"
    hour: str = "*"
    daymonth: str = "*"
    month: str = "*"
    dayweek: str = "*"
    special: str | None = None

    def fields(self) -> tuple[str, ...]:
        if self.special:
            return (self.special,)
        return self.minute, self.hour, self.daymonth, self.month, self.dayweek


@state("cron.present")
def present(
    ctx: ReadContext,
    name: str,
    user: str = "root",
    *,
    timing: Timing,
    comment: str | None = None,
    commented: bool = False,
    identifier: Any = False,
) -> Plan:
    """Keep the command `name` in a user's crontab.

    A job is known by its `identifier`, by default the command: give one, and the command can
    change. A time of `random` or `low:high` is chosen once. `special` is a time such as @reboot,
    and `commented` keeps the job but stops it from running.

    Example:
        /usr/local/bin/backup:
          cron.present:
            - identifier: backup
            - minute: random
            - hour: 2
    """
    known_as = name if identifier is False else identifier
    job = make_job(timing.fields(), name, known_as, comment, commented)
    listing = ctx.call("cron.list_tab", user)
    old = find_job(listed_jobs(listing), job.cmd, job.identifier)
    if old and job.settled(old) == old:
        return Plan(comment=f"Cron {job.cmd} already present")
    function = "cron.set_special" if job.is_special else "cron.set_job"
    times = dict(zip(["special"] if job.is_special else TIME_FIELDS, job.when, strict=True))
    notes = given(identifier=job.identifier, commented=commented or None)
    notes |= {} if job.comment is None else {"comment": job.comment}  # "" removes the old one
    call = Call.of(function, user, **times, cmd=job.cmd, **notes)
    return _plan("Cron", job.cmd, user, listing, call, "updated" if old else "new")


@state("cron.absent")
def absent(
    ctx: ReadContext,
    name: str,
    user: str = "root",
    identifier: Any = False,
    special: str | None = None,
    **others: Any,
) -> Plan:
    """Keep a job out of a user's crontab. cron.present's other arguments may stay, and are ignored.

    Example:
        /usr/local/bin/backup:
          cron.absent:
            - identifier: backup
    """
    name, listing = name.strip(), ctx.call("cron.list_tab", user)
    known_as = read_identifier(name if identifier is False else identifier)
    jobs = (job for job in listed_jobs(listing) if not special or job.when == (special,))
    if not (job := find_job(jobs, name, known_as)):
        return Plan(comment=f"Cron {name} already absent")
    function = "cron.rm_special" if job.is_special else "cron.rm_job"
    which = given(special=job.when[0] if job.is_special else None, identifier=job.identifier)
    return _plan("Cron", name, user, listing, Call.of(function, user, name, **which), "removed")


@state("cron.env_present")
def env_present(ctx: ReadContext, name: str, value: Any = None, user: str = "root") -> Plan:
    """Keep a variable set for the jobs in a user's crontab.

    Example:
        MAILTO:
          cron.env_present:
            - value: ops@example.com
    """
    variable = make_variable(name, value)
    listing = ctx.call("cron.list_tab", user)
    held = [each["value"] for each in listing.get("env", ()) if each["name"] == name]
    if held[:1] == [variable.value]:
        return Plan(comment=f"Cron env {name} already present")
    call = Call.of("cron.set_env", user, name).with_secrets(ctx.contents, value=variable.value)
    return _plan("Cron env", name, user, listing, call, "updated" if held else "new")


@state("cron.env_absent")
def env_absent(ctx: ReadContext, name: str, user: str = "root") -> Plan:
    """Keep a variable out of a user's crontab.

    Example:
        MAILTO:
          cron.env_absent: []
    """
    name, listing = name.strip(), ctx.call("cron.list_tab", user)
    if not any(each["name"] == name for each in listing.get("env", ())):
        return Plan(comment=f"Cron env {name} already absent")
    return _plan("Cron env", name, user, listing, Call.of("cron.rm_env", user, name), "removed")


@state("cron.file", unsupported=("backup",))
def file(
    ctx: ReadContext,
    name: str,
    source_hash: str = "",
    source_hash_name: str | None = None,
    user: str = "root",
    replace: bool = True,
    *,
    showing: Showing,
    templating: Templating,
) -> Plan:
    """Keep a user's whole crontab equal to the file at the URL `name`.

    With `replace` off, a user who has a crontab keeps it.

    Example:
        salt://app/crontab:
          cron.file:
            - user: deploy
            - template: jinja
    """
    from saltern.modules.file.sources import fetch_source

    old = ctx.call("cron.raw_cron", user)
    if old and not replace:
        return Plan(comment=f"User {user} already has a crontab. No changes made")
    source = fetch_source(ctx, name, source_hash, source_hash_name=source_hash_name)
    variables = templating.variables({"user": user, "source": source.url})
    with showing.errors():
        text = source_text(ctx, source, templating.template, variables)
    new = terminated(text.removeprefix("\ufeff").replace("\r\n", "\n"))  # cron would run the "\r"
    if new == old:
        return Plan(comment=f"Crontab for user {user} is in the correct state")
    changes = {"diff": diff_lines(split_lines(old), split_lines(new))}
    step = Step(
        op=Call.of("cron.set_crontab", user).with_secrets(ctx.contents, text=new),
        expect=Call.of("cron.raw_cron", user).answering(old),
        predicted=showing.report(Change(f"Crontab for user {user} is set to be updated", changes)),
        done=showing.report(Change(f"Crontab for user {user} was updated", changes)),
    )
    return Plan([step])


def _plan(kind: str, name: str, user: str, listing: Any, call: Call, status: str) -> Plan:
    future, past = _WORDS[status]
    step = Step(
        op=call,
        expect=Call.of("cron.list_tab", user).answering(listing),
        predicted=Change(f"{kind} {name} is set to be {future}"),
        done=done_if(list(_WORDS), Change(f"{kind} {name} {past.format(user)}", {user: name})),
    )
    return Plan([step])
