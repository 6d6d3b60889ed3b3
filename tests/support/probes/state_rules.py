"""What `state_probe` requires of a state. Each function yields the faults that it finds."""

import re

from msgspec import msgpack
from predictions import agree, is_one_of

from saltern.host.paths import is_below
from saltern.registry import Opaque, Plan

# Beside users' own states. The others run users' code, or jobs on other machines.
MAY_BE_OPAQUE = ("module.*", "cmd.call", "cmd.wait_call", "cmd.mod_watch", "salt.*")


def _always(_chunk):
    return True


def _given(argument):
    return lambda chunk: bool(chunk.arguments.get(argument))


def _names_a_position(chunk):
    return any("position" in rule for rule in [chunk.arguments, *chunk.arguments.get("rules", ())])


def _names_a_tag(chunk):
    return re.search(r"\w@[a-z]", f"{chunk.name} {chunk.arguments.get('pkgs')}")


# The states that act on every run: which, when, and why.
ACTS_EVERY_TIME = [
    ("*.mod_watch", _always, "it reacts to another state's change"),
    ("cmd.*", _always, "a command runs unless a guard stops it"),
    ("event.send", _always, "an event is sent, not kept"),
    ("http.*", _always, "it asks, and changes nothing"),
    ("loop.*", _always, "it waits, and changes nothing"),
    ("saltutil.*", _always, "it learns what differs only by copying"),
    ("test.*", _always, "it reports what it is told to"),
    ("at.present", lambda chunk: not chunk.arguments.get("unique_tag"), "it queues another job"),
    ("supervisord.running", _given("restart"), "it is asked to restart"),
    ("file.touch", _always, "the time moves on"),
    ("file.line", _given("location"), "a line goes at the start or the end, whatever is there"),
    ("file.replace", _given("count"), "it replaces that many more matches"),
    ("file.copy", _given("force"), "it is asked to copy again"),
    ("archive.extracted", _given("overwrite"), "it is asked to unpack again"),
    ("pkg.installed", _given("reinstall"), "it is asked to install again"),
    ("virtualenv.managed", _given("clear"), "it is asked to start afresh"),
    ("iptables.delete", _names_a_position, "another rule moves up into that position"),
    ("npm.installed", _names_a_tag, "only npm knows which version a tag stands for today"),
]
# What these report is known only once they have run.
_REPORTS_ITS_RUN = ("*.mod_watch", "cmd.*", "http.*", "loop.*", "saltutil.*", "test.*")
# The one step that reports no change on purpose: a change would keep `watch` from restarting.
_REREADS_A_UNIT = "systemd is set to read the changed unit"


def faults_of_plan(ctx, plan):
    if isinstance(plan, Opaque):
        name = ctx.state.chunk.full_name
        if not is_one_of(name, MAY_BE_OPAQUE) and name not in ctx.extensions.names("states"):
            yield "only users' code and orchestration may be Opaque"
    else:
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
        if not (_acts_every_time(chunk) or predicted.comment.startswith(_REREADS_A_UNIT)):
            yield f"the dry run predicted {predicted.comment!r}, but the real run changed nothing"
    elif not agree(chunk.full_name, predicted, done.changes):
        yield f"the dry run predicted {predicted.changes!r}, but the real run {done.changes!r}"


def faults_of_second_run(chunk, run_again):
    if not _acts_every_time(chunk):
        again = run_again()
        if again.result is not True or again.changes:
            yield f"a second run is not clean: {again.result} {again.comment!r} {again.changes!r}"


def _acts_every_time(chunk):
    return any(is_one_of(chunk.full_name, [name]) and on(chunk) for name, on, _ in ACTS_EVERY_TIME)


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
