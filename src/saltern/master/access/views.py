"""Rewriting a limited user's read-only runner job, so that it shows only what they may see."""

from functools import partial
from typing import Any

from msgspec.structs import replace

from saltern.dialect.cpu_limit import filter_within_limit
from saltern.errors import ArgumentError
from saltern.master.fleet.directory import Directory
from saltern.messages.jobs import Job
from saltern.messages.operator import Resolve
from saltern.targeting.scope import Scope

VIEWER = "fleet.view"


def target_of(job: Job) -> Resolve | None:
    """The job's target. Except in `jobs.*`, the first arguments are `tgt` and `tgt_type`."""
    if job.function.startswith("jobs."):
        return None
    given: dict[str, Any] = dict(zip(("tgt", "tgt_type"), job.args, strict=False)) | job.kwargs
    target, kind = given.get("tgt", "*"), given.get("tgt_type", "glob")
    if len(job.args) > 2 or not isinstance(kind, str):
        raise ArgumentError(f"{job.function}: give all but tgt and tgt_type by name")
    return Resolve(list(map(str, target)) if isinstance(target, list) else str(target), kind)


def with_targets(job: Job, minions: list[str], scope: Scope) -> Job:
    if job.function == "cache.grains":
        minions = [minion for minion in minions if scope.sees_result("grains.items", minion)]
    # A list may not be empty, so "." stands for no minions: no id starts with a dot.
    target = {"tgt": minions, "tgt_type": "list"} if minions else {"tgt": ".", "tgt_type": "glob"}
    return replace(job, args=[], kwargs=job.kwargs | target)


def restricted(job: Job, scope: Scope, directory: Directory) -> Job:
    """The runner has no directory, so it is told which minions each of the rules' targets means."""
    names = directory.names()
    matches = {
        target: filter_within_limit(f"'{target}'", partial(scope.matches, target), names)
        for target, _ in scope.targeted
    }
    kwargs = {"perms": scope.rules, "matches": matches, "arg": job.args, "kwarg": job.kwargs}
    return replace(job, function=VIEWER, args=[job.function], kwargs=kwargs)
