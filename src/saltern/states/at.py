"""Commands that run once, later."""

from typing import Any

from saltern.errors import ArgumentError
from saltern.modules.at import Conditions
from saltern.ops import Call
from saltern.registry import ArgumentGroup, Change, Plan, ReadContext, Step, reporter, state
from saltern.states._calls import ask, given, one_step
from saltern.states._readiness import once_ready


class Queued(ArgumentGroup, frozen=True, kw_only=True):
    timespec: str
    tag: str | None = None
    user: str | None = None
    job: str | None = None
    unique_tag: bool = False


@state("at.present", "at.mod_watch")
def present(ctx: ReadContext, name: str, queued: Queued) -> Plan:
    """Queue the command `job`, or else `name`: on every run, unless `unique_tag` finds its `tag`.

    Example:
        systemctl restart app:
          at.present:
            - timespec: '03:00 tomorrow'
            - tag: restart
            - unique_tag: true
    """
    if queued.unique_tag and not queued.tag:
        raise ArgumentError("no tag provided and unique_tag is set to True")
    command, as_user = queued.job or name, f" as {queued.user}" if queued.user else ""
    comment = f"job {command} added and will run{as_user} on {queued.timespec}"

    def plan() -> Plan:
        seen = None
        if queued.unique_tag:
            question = Call.of("at.jobcheck", tag=queued.tag)
            if (found := ask(ctx, question))["jobs"]:
                return Plan(comment=f"At least one job with tag {queued.tag} exists.")
            seen = question.answering(found)
        add = Call.of("at.at", queued.timespec, command, **given(tag=queued.tag, runas=queued.user))
        return Plan([Step(op=add, expect=seen, predicted=Change(comment), done=_added(comment))])

    return once_ready(plan, comment)


@reporter
def _added(ctx: ReadContext, answer: dict[str, Any], comment: str) -> Change:
    # A job that was due at once may have left the queue already.
    return Change(comment, next(iter(answer["jobs"]), {"job": "started"}))


@state("at.watch")
def watch(ctx: ReadContext, name: str, queued: Queued) -> Plan:
    """Do as `at.present`, only when a watched state has changed.

    Example:
        systemctl restart app:
          at.watch:
            - timespec: now + 5 minutes
            - watch: [file: /etc/app.conf]
    """
    return Plan()


@state("at.absent")
def absent(
    ctx: ReadContext, name: str, conditions: Conditions, jobid: int | None = None, **unknown: Any
) -> Plan:
    """Remove the job `jobid`, or those that meet the conditions. With neither, remove ALL jobs.

    Example:
        no-restart:
          at.absent:
            - tag: restart
    """
    wanted = conditions.given()
    if unknown:  # a mistyped condition, if it were ignored, would remove every job
        raise ArgumentError(f"at.absent cannot select jobs by {', '.join(sorted(unknown))}")

    def plan() -> Plan:
        question = Call.of("at.jobcheck", **wanted) if wanted else Call.of("at.atq")
        found = ask(ctx, question)
        jobs = [str(job["job"]) for job in found["jobs"] if jobid in (None, int(job["job"]))]
        done = f"removed {len(jobs)} job(s)"
        if not jobs:
            return Plan(comment=done)
        remove, predicted = Call.of("at.atrm", *jobs), f"{len(jobs)} job(s) would be removed"
        return one_step(remove, question.answering(found), predicted, done, {"removed": jobs})

    return once_ready(plan, "Matching jobs would be removed")
