"""What `state_probe` requires of a state. Each function yields the faults that it finds."""

from msgspec import msgpack
from predictions import agree, is_one_of

from saltern.host.paths import is_below
from saltern.registry import Opaque, Plan

# Beside users' own states. The others run users' code, or jobs on other machines.
MAY_BE_OPAQUE = ("module.*", "cmd.call", "cmd.wait_call", "cmd.mod_watch", "salt.*")

# States that act on every run. One with an argument does so only when that is set.
ACTS_EVERY_TIME = {
    "*.mod_watch": "it reacts to another state's change",
    "cmd.*": "a command runs unless a guard stops it",
    "event.send": "an event is sent, not kept",
    "loop.*": "it waits, and changes nothing",
    "http.*": "it asks, and changes nothing",
    "saltutil.*": "it copies whatever differs, which it learns only by copying",
    "test.*": "it reports what it is told to",
    "file.touch": "the time moves on",
    "archive.extracted overwrite": "it is asked to unpack again",
    "file.line location": "a line goes at the start or the end, whatever is there",
    "file.replace count": "it replaces that many more matches",
    "pkg.installed reinstall": "it is asked to install again",
    "file.copy force": "it is asked to copy again",
}
# What these report is known only once they have run.
_REPORTS_ITS_RUN = ("*.mod_watch", "cmd.*", "http.*", "loop.*", "saltutil.*", "test.*")


def faults_of_plan(ctx, plan):
    if isinstance(plan, Opaque):
        name = ctx.state.chunk.full_name
        if not is_one_of(name, MAY_BE_OPAQUE) and name not in ctx.extensions.names("states"):
            yield "only users' code and orchestration may be Opaque"
    elif isinstance(plan, Plan):
        yield from _faults_of_round_trip(plan)
        yield from _faults_of_expectations(plan, ctx.config.cachedir)


def faults_of_prediction(chunk, predicted, done):
    if predicted.result is False:
        yield f"the dry run fails, and the real run does not: {predicted.comment!r}"
    elif done.changes and predicted.result and not predicted.changes:
        yield f"the dry run predicted nothing, but the real run changed {done.changes!r}"
    elif is_one_of(chunk.full_name, _REPORTS_ITS_RUN):
        return
    elif predicted.result is None and not done.changes:
        yield f"the dry run predicted {predicted.comment!r}, but the real run changed nothing"
    elif not agree(chunk.full_name, predicted, done.changes):
        yield f"the dry run predicted {predicted.changes!r}, but the real run {done.changes!r}"


def faults_of_second_run(chunk, run_again):
    if not _acts_every_time(chunk):
        again = run_again()
        if again.result is not True or again.changes:
            yield f"a second run is not clean: {again.result} {again.comment!r} {again.changes!r}"


def _acts_every_time(chunk):
    return any(
        is_one_of(chunk.full_name, [pattern]) and all(map(chunk.arguments.get, arguments))
        for pattern, *arguments in map(str.split, ACTS_EVERY_TIME)
    )


def _faults_of_round_trip(plan):
    try:
        copy = msgpack.decode(msgpack.encode(plan), type=Plan)
    except UnicodeEncodeError:  # a file name that is not UTF-8
        return
    except (TypeError, ValueError) as error:
        yield f"the plan is not plain data: {error}"
    else:
        if copy != plan:
            yield f"the plan does not survive a round trip: {plan!r} became {copy!r}"


def _faults_of_expectations(plan, cache):
    """Planning cannot know what a step will find where an earlier step has been."""
    changed = []
    for step in plan.steps:
        paths = [path for path in (step.op.paths() if step.op else ()) if not is_below(path, cache)]
        follows = any(is_below(a, b) or is_below(b, a) for a in paths for b in changed)
        if paths and not step.expect and not follows:
            yield f"a step on a path has no `expect`: {step.op!r}"
        changed += paths
