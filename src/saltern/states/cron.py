"""The states of users' crontabs."""

from typing import Any

from saltern.modules.cron.functions import read_crontab, write_crontab
from saltern.modules.cron.jobs import make_job, read_identifier
from saltern.modules.cron.table import make_variable
from saltern.modules.file.edits.text import diff_lines, split_lines, terminated
from saltern.modules.file.sourcetext import Templating, source_text
from saltern.registry import ArgumentGroup, Change, Context, state
from saltern.registry.legacy import Plan
from saltern.states.file.steps import Action

# By what becomes of an entry: the end of the prediction, and that of the report.
_FATES = {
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
    ctx: Context,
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
    return _plan("Cron", job.cmd, user, *read_crontab(user).with_job(job))


@state("cron.absent")
def absent(
    ctx: Context,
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
    name, table = name.strip(), read_crontab(user)
    known_as = read_identifier(name if identifier is False else identifier)
    job = table.find_job(name, known_as, lambda job: not special or job.when == (special,))
    found = [job] if job else []
    return _plan("Cron", name, user, table.without(found), "removed" if found else "absent")


@state("cron.env_present")
def env_present(ctx: Context, name: str, value: Any = None, user: str = "root") -> Plan:
    """Keep a variable set for the jobs in a user's crontab.

    Example:
        MAILTO:
          cron.env_present:
            - value: ops@example.com
    """
    variable = make_variable(name, value)
    return _plan("Cron env", name, user, *read_crontab(user).with_variable(variable))


@state("cron.env_absent")
def env_absent(ctx: Context, name: str, user: str = "root") -> Plan:
    """Keep a variable out of a user's crontab.

    Example:
        MAILTO:
          cron.env_absent: []
    """
    name, table = name.strip(), read_crontab(user)
    found = [each for each in table.variables() if each.name == name]
    return _plan("Cron env", name, user, table.without(found), "removed" if found else "absent")


@state("cron.file", unsupported=("backup",))
def file(
    ctx: Context,
    name: str,
    source_hash: str = "",
    source_hash_name: str | None = None,
    user: str = "root",
    template: str | None = None,
    replace: bool = True,
    *,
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

    old = read_crontab(user).text
    if old and not replace:
        return Plan(comment=f"User {user} already has a crontab. No changes made")
    source = fetch_source(ctx, name, source_hash, source_hash_name=source_hash_name)
    variables = {"user": user, "source": source.url} | templating.variables()
    new = terminated(source_text(ctx, source, template, variables))
    if new == old:
        return Plan(comment=f"Crontab for user {user} is in the correct state")
    changes = {"diff": diff_lines(split_lines(old), split_lines(new))}
    predicted = Change(f"Crontab for user {user} is set to be updated", changes)
    done = Change(f"Crontab for user {user} was updated", changes)
    return Plan([Action(predicted, done, lambda: write_crontab(user, new))])


def _plan(kind: str, name: str, user: str, text: str, status: str) -> Plan:
    if status not in _FATES:
        return Plan(comment=f"{kind} {name} already {status}")
    future, past = _FATES[status]
    predicted = Change(f"{kind} {name} is set to be {future}")
    done = Change(f"{kind} {name} {past.format(user)}", {user: name})
    return Plan([Action(predicted, done, lambda: write_crontab(user, text))])
