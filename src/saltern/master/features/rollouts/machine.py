"""A rollout's decisions. There are no sockets here, and the time is an argument.

Each step is one job. The caller stores the rollout in the transaction that records that job, so
after a crash no step is repeated or skipped.

    pin -> (enter -> apply -> check -> soak -> recheck -> settle) for each wave -> release
    after a halt or an abort: hold -> undo -> restore

Only "enter" lets a host have the new tree, only "apply" changes it, and neither is sent unless the
rollout is running.
"""

from typing import Any, Protocol

import msgspec

from saltern.master.features.rollouts.outcomes import Outcome
from saltern.messages.jobs import Job
from saltern.messages.pins import PIN_FUNCTION, PinOrder
from saltern.messages.rollouts import Host, HostState, Rollout, State, Step

_NAMED_IN_A_CAUSE = 3

_NEXT: dict[Step, Step | None] = {
    "pin": "enter",
    "enter": "apply",
    "apply": "check",
    "check": "soak",
    "soak": "recheck",
    "recheck": "settle",
    "settle": "enter",
    "hold": "undo",
    "undo": "restore",
    "restore": None,
    "release": None,
    "cancel": None,
}
_PIN_ACTIONS: dict[Step, Any] = {
    "pin": "begin",
    "enter": "during",
    "settle": "after",
    "hold": "undoing",
    "restore": "before",
    "release": "release",
    "cancel": "cancel",
}
_FAILURES: dict[Step, str] = {
    "enter": "Its pin could not be moved",
    "apply": "The change failed",
    "check": "The check failed",
    "recheck": "The check after the change failed",
    "settle": "Its pin could not be moved",
}
FORWARD = ("pin", "soak", *_FAILURES)


class Fleet(Protocol):
    def send(self, rollout: Rollout, job: Job, hosts: list[str]) -> str:
        """Start a job, and give its id."""

    def outcomes(self, rollout: Rollout) -> dict[str, Outcome] | None:
        """Of the job that was sent last, once every host has ended it or gone silent."""

    def announce(self, rollout: Rollout, what: str, data: dict[str, Any]) -> None: ...


def advance(rollout: Rollout, fleet: Fleet, now: float) -> None:
    """Go on as far as is possible now."""
    while step := rollout.step:
        if rollout.jid:
            if (outcomes := fleet.outcomes(rollout)) is None:
                return
            _record(rollout, step, outcomes, fleet)
            rollout.jid, rollout.sent_to = "", []
            _finish_step(rollout, step, fleet, now)
        elif step in FORWARD and rollout.state not in ("running", "paused"):
            rollout.step = "hold" if rollout.is_undoing else None
        elif step in ("enter", "apply") and rollout.state == "paused":
            return
        elif step == "soak" and now < rollout.soak_until:
            # min(): a clock that is set back must not stall it.
            rollout.soak_until = min(rollout.soak_until, now + rollout.settings.soak)
            return
        elif hosts := _hosts_for(rollout, step):
            rollout.jid, rollout.sent_to = _send(rollout, step, hosts, fleet), hosts
            return
        else:
            _finish_step(rollout, step, fleet, now)


def change_state(rollout: Rollout, state: State, cause: str, fleet: Fleet) -> None:
    rollout.state, rollout.cause = state, cause
    fleet.announce(rollout, "resumed" if state == "running" else state, {"cause": cause})


def hosts_in(rollout: Rollout, *states: HostState) -> list[str]:
    return [name for name, host in rollout.hosts.items() if host.state in states]


def _hosts_for(rollout: Rollout, step: Step) -> list[str]:
    settings = rollout.settings
    match step:
        case "pin" | "cancel":
            return list(rollout.hosts)
        case "enter":
            wave = rollout.waves[rollout.wave]
            return [name for name in wave if rollout.hosts[name].state == "waiting"]
        case "apply":
            return hosts_in(rollout, "applying")
        case "check" if settings.check:
            return hosts_in(rollout, "applied")
        case "recheck" if settings.soak or not settings.check:
            return hosts_in(rollout, "applied", "healthy")  # harm can take time to show
        case "settle":
            return hosts_in(rollout, "applied")
        case "hold" | "restore":
            return [name for name, host in rollout.hosts.items() if host.state != "waiting"]
        case "undo":
            due = {name: host.to_undo[-1] for name, host in rollout.hosts.items() if _is_due(host)}
            newest = max(due.values(), default="")
            return [name for name, jid in due.items() if jid == newest]
        case "release":
            return rollout.to_release
    return []


def _is_due(host: Host) -> bool:
    return bool(host.to_undo) and host.state != "undo_failed"


def _send(rollout: Rollout, step: Step, hosts: list[str], fleet: Fleet) -> str:
    if step == "enter":
        fleet.announce(rollout, f"wave/{rollout.wave + 1}/start", {"minions": hosts})
    return fleet.send(rollout, _job_for(rollout, step, hosts), hosts)


def _job_for(rollout: Rollout, step: Step, hosts: list[str]) -> Job:
    settings = rollout.settings
    if step in _PIN_ACTIONS:
        order = PinOrder(rollout.id, _PIN_ACTIONS[step])
        if step == "pin":
            order.replaces, order.saltenv = rollout.replaces, settings.saltenv or "base"
            order.states, order.pillar = settings.states, settings.pillar
            order.needs = [*settings.mods, *settings.check]
        return Job(PIN_FUNCTION, kwargs=msgspec.to_builtins(order))
    if step == "undo":  # on a host that is in test mode by now, a dry run would pass for an undo
        jid = rollout.hosts[hosts[0]].to_undo[-1]
        return Job("state.undo", [jid], {"queue": True, "test": False})
    if step == "recheck" and not settings.check:
        return Job("test.ping")
    mods = settings.mods if step == "apply" else settings.check
    options: dict[str, Any] = {"rollout": rollout.id, "queue": True}
    if settings.saltenv:
        options["saltenv"] = settings.saltenv
    return Job("state.apply", [",".join(mods)] if mods else [], options)


def _record(rollout: Rollout, step: Step, outcomes: dict[str, Outcome], fleet: Fleet) -> None:
    problems = {name: outcome.problem for name, outcome in outcomes.items() if outcome.problem}
    if step in _FAILURES:
        for name, outcome in outcomes.items():
            _record_in_wave(rollout.hosts[name], step, outcome, rollout.jid)
    elif step in ("hold", "undo"):
        for name, outcome in outcomes.items():
            _record_undoing(rollout.hosts[name], step, outcome, rollout.jid)
    elif step == "pin" and problems:
        cause = f"It could not be pinned, and nothing was changed. {_describe(problems)}"
        change_state(rollout, "refused", cause, fleet)
    else:
        rollout.problems = problems


def _record_in_wave(host: Host, step: Step, outcome: Outcome, jid: str) -> None:
    if step == "apply" and outcome.may_have_changed:
        host.to_undo = [*host.to_undo, jid]
    if outcome.problem:
        host.state, host.cause, host.jid = "failed", f"{_FAILURES[step]}: {outcome.problem}", jid
    elif step == "enter":
        host.state = "applying"
    elif step == "apply":
        host.state, host.jid = "applied", jid
    elif step == "settle":
        host.state = "healthy"


def _record_undoing(host: Host, step: Step, outcome: Outcome, jid: str) -> None:
    if outcome.problem and host.to_undo:
        host.state, host.cause, host.jid = "undo_failed", f"Not undone: {outcome.problem}", jid
    elif step == "undo":
        host.to_undo = host.to_undo[:-1]
        host.state = host.state if host.to_undo else "undone"


def _finish_step(rollout: Rollout, step: Step, fleet: Fleet, now: float) -> None:
    rollout.step = _NEXT[step]
    failed = {name: rollout.hosts[name].cause for name in hosts_in(rollout, "failed")}
    if rollout.state == "refused" and step == "pin":
        rollout.step = "cancel"
    elif step == "undo" and any(map(_is_due, rollout.hosts.values())):
        rollout.step = "undo"  # each wave was a job of its own
    elif step == "restore":
        rollout.is_undoing = False
        for name in hosts_in(rollout, "applying"):  # it was never sent the change
            rollout.hosts[name].state = "waiting"
        fleet.announce(rollout, "undo", {"failed": hosts_in(rollout, "undo_failed")})
    elif rollout.state not in ("running", "paused"):
        return
    elif len(failed) > rollout.settings.budget:
        rollout.is_undoing = rollout.settings.undo
        fleet.announce(rollout, f"wave/{rollout.wave + 1}/failed", {"failed": list(failed)})
        change_state(rollout, "halted", f"Wave {rollout.wave + 1}: {_describe(failed)}", fleet)
    elif step == "check":
        rollout.soak_until = now + rollout.settings.soak
    elif step == "settle":
        _finish_wave(rollout, list(failed), fleet)


def _finish_wave(rollout: Rollout, failed: list[str], fleet: Fleet) -> None:
    fleet.announce(rollout, f"wave/{rollout.wave + 1}/done", {"failed": failed})
    if rollout.wave + 1 < len(rollout.waves):
        rollout.wave += 1
        return
    change_state(rollout, "done", "", fleet)
    # A proposal is not the master's tree yet, so a host that was released would go back.
    is_proposal = rollout.settings.states or rollout.settings.pillar
    rollout.step, rollout.to_release = "release", [] if is_proposal else list(rollout.hosts)


def _describe(problems: dict[str, str]) -> str:
    named = [f"{name}: {cause}" for name, cause in list(problems.items())[:_NAMED_IN_A_CAUSE]]
    more = len(problems) - len(named)
    return "\n".join([*named, f"And {more} more."] if more else named)
