"""Which hosts have not converged, and why."""

import time
from collections import Counter
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from saltern.client.master import MasterDownError
from saltern.master.access.stores import VisibleFacts
from saltern.master.features.git_remotes import git_problems
from saltern.master.fleet.ssh_hosts import matches_contact
from saltern.master.runners._summaries import minions, summaries, utc
from saltern.master.runners.rollout._showing import describe_pin
from saltern.master.workers.node import master_config, open_store
from saltern.messages import health
from saltern.messages.approval import UNAPPROVED, Unapproved
from saltern.messages.health import Device, Highstate, KnownSchedules, SshContact
from saltern.messages.hierarchy import Member
from saltern.messages.pins import PIN, Pin
from saltern.registry import Context, runner
from saltern.schedule.convergence import always_changing_states
from saltern.schedule.problems import find_problems
from saltern.store.master import MasterStore
from saltern.targeting.expression import parse_target

_DEVICE_FAULTS = ("down", "auth_failed", "misconfigured")


class _Host(Struct):
    member: Member
    highstate: Highstate | None
    schedules: KnownSchedules | None
    device: Device | None
    pillar_error: list[str] | None
    faults: dict[str, list[str]] = {}
    refusal: Unapproved | None = None
    lacks_highstate: bool = False
    contact: SshContact | None = None  # for a host that only `salt-ssh` reaches


@runner("fleet.status", effect="reads", outputter="health")
def status(
    ctx: Context,
    tgt: Any = "*",
    tgt_type: str = "glob",
    unwell: bool = False,
    max_age: float | None = None,
) -> dict[str, Any]:
    """Tell which hosts have not converged, and why. Exits with 1 if any host is unwell.

    unwell: list only those hosts.
    max_age: a host with no highstate in this many seconds is unwell too.

    Example: salt-run fleet.status unwell=True max_age=86400
    """
    contacts = summaries(ctx, health.SSH_CONTACT, SshContact)
    members, over_ssh = _members(ctx, tgt, tgt_type, contacts)
    now, facts = time.time(), ctx.shared(open_store).minions
    highstate = summaries(ctx, health.HIGHSTATE, Highstate).get
    schedules = summaries(ctx, health.SCHEDULES, KnownSchedules).get
    device = summaries(ctx, health.DEVICE, Device).get
    pillar_error = summaries(ctx, health.PILLAR_ERROR, list[str]).get
    faults = summaries(ctx, health.FAULTS, dict[str, list[str]]).get
    refusal = summaries(ctx, UNAPPROVED, Unapproved).get
    unconverged = _covered(ctx, [member for member in members if not highstate(member.id)])
    hosts = {}
    for member in members:
        name = member.id
        host = _Host(member, highstate(name), schedules(name), device(name), pillar_error(name))
        host.faults, host.refusal = faults(name, {}), refusal(name)
        host.lacks_highstate = name in unconverged
        host.contact = contacts[name] if name in over_ssh else None
        hosts[name] = _describe(host, now, max_age)
        if isinstance(facts, VisibleFacts) and (hidden := facts.hidden_of(name)):
            hosts[name]["hidden"] = hidden
    pins = {name: pin for name, pin in summaries(ctx, PIN, Pin).items() if name in hosts}
    ended = ctx.shared(open_store).rollouts.ended()
    for name, pin in pins.items():
        hosts[name]["pin"] = describe_pin(pin)
        if pin.rollout in ended:
            cause = f"No change reaches it until: salt-run rollout.release {pin.rollout}"
            hosts[name]["problems"].append({"kind": "left_pinned", "cause": cause})
    with_problems = {name: host for name, host in hosts.items() if host["problems"]}
    kinds = Counter(
        k for host in with_problems.values() for k in {p["kind"] for p in host["problems"]}
    )
    is_unmatched = tgt != "*" and not hosts  # or a mistyped health check would pass for ever
    ctx.retcode = int(bool(with_problems) or is_unmatched)
    summary = {"minions": len(hosts), "unwell": len(with_problems), **dict(sorted(kinds.items()))}
    summary |= {"pinned": len(pins)} if pins else {}
    answer = {"minions": with_problems if unwell else hosts, "summary": summary}
    if not isinstance(facts, VisibleFacts) and (remotes := git_problems(ctx.config)):
        answer["git_remotes"] = remotes
    return answer


def _members(
    ctx: Context, tgt: Any, tgt_type: str, contacts: dict[str, SshContact]
) -> tuple[list[Member], set[str]]:
    """The matching minions and hosts of `salt-ssh`, and the ids of the latter."""
    if not contacts:
        return minions(ctx, tgt, tgt_type), set()
    try:
        members = minions(ctx, tgt, tgt_type)
        linked = {member.id for member in minions(ctx, "*", "glob")}
    except MasterDownError:
        if MasterStore.of(master_config(ctx)).minions.members():
            raise
        members, linked = [], set()  # a controller that has never been a master
    target = parse_target(tgt, tgt_type, ctx.config.nodegroups)
    hosts = [
        Member(name, connected=not contact.problem, since=contact.time, grains=contact.grains)
        for name, contact in sorted(contacts.items())
        if name not in linked and contact.time and matches_contact(target, name, contact)
    ]
    return members + hosts, {host.id for host in hosts}


def _covered(ctx: Context, members: list[Member]) -> set[str]:
    facts = ctx.shared(open_store).minions
    if isinstance(facts, VisibleFacts):  # a highstate that is hidden is not one that is missing
        members = [member for member in members if facts.shows(member.id, health.HIGHSTATE)]
    if not members:
        return set()
    from saltern.master.runners.fleet._coverage import covered_hosts

    return covered_hosts(ctx, members)


def _describe(host: _Host, now: float, max_age: float | None) -> dict[str, Any]:
    described: dict[str, Any] = {
        "connected": host.member.connected,
        "since": utc(host.member.since),
        "highstate": host.highstate and _highstate(host.highstate),
        "problems": [{"kind": k, "cause": cause} for k, cause in _problems(host, now, max_age)],
    }
    if host.contact:
        described["ssh"] = True
    if host.member.contested:
        described["contested"] = host.member.contested
    if device := host.device:
        described["device"] = {
            "state": device.state,
            "cause": device.cause,
            "since": utc(device.since),
            "next_attempt": utc(device.next_attempt),
        }
    return described


def _highstate(last: Highstate) -> dict[str, Any]:
    shown: dict[str, Any] = {"jid": last.jid, "finished": utc(last.finished), "result": last.ok}
    if last.states is not None:
        shown |= {"states": last.states, "changed": last.changed, "failed": last.failed}
    trees = {"tree": last.tree, "last_good": last.last_good, "first_bad": last.first_bad}
    shown |= {key: tree.shown() for key, tree in trees.items() if tree}
    if last.tree and last.tree.origin:
        shown |= {"origin": last.tree.origin, "changed_files": last.tree.files}
    return shown if last.ok else shown | {"last_success": utc(last.last_success)}


def _problems(host: _Host, now: float, max_age: float | None) -> Iterator[tuple[str, str]]:
    member, last = host.member, host.highstate
    if host.contact and host.contact.problem:
        yield "ssh", host.contact.problem
    elif not member.connected:
        since = utc(member.since)
        yield (
            "disconnected",
            f"Not connected since {since}." if since else "It has never connected.",
        )
    if member.contested:
        yield "contested", f"Two hosts use its key, at {' and at '.join(member.contested)}."
    if host.device and host.device.state in _DEVICE_FAULTS:
        yield "device", f"{host.device.state}: {host.device.cause}"
    for kind, causes in host.faults.items():
        yield from ((kind, cause) for cause in causes)
    refused = [host.refusal.problem] if host.refusal and not host.refusal.is_approved else []
    yield from (("unapproved_grains", problem) for problem in refused)
    if host.pillar_error and host.pillar_error != refused:
        yield "stale_pillar", "\n".join(host.pillar_error)
    if last and not last.ok:
        yield "highstate_failed", last.cause
    if host.lacks_highstate:
        yield "never_converged", "A top file covers it, and it has not run a whole highstate."
    if max_age is not None and not (last and now - last.finished <= max_age):
        yield "highstate_old", f"No highstate in the last {max_age:g} s."
    if last and (changing := always_changing_states(last)):
        yield "always_changing", f"Changed on every recent run: {', '.join(changing)}"
    for problem in find_problems(host.schedules, now, member.connected) if host.schedules else ():
        yield f"schedule_{problem.kind}", f"{problem.schedule}: {problem.cause}"
