"""The states of names in the hosts file."""

from typing import Any

from msgspec.structs import replace

from saltern.modules.file.edits.text import HIDDEN
from saltern.modules.hosts.text import read_address, read_comment, split_names
from saltern.ops import Answer, Call
from saltern.registry import Change, Plan, ReadContext, Step, state
from saltern.registry.types import Texts
from saltern.states.file.showing import Showing


@state("host.present")
def present(
    ctx: ReadContext, name: str, ip: Texts, showing: Showing, comment: str = "", clean: bool = False
) -> Plan:
    """Keep a name at an address, or at a list of them. `clean` takes it from all others.

    Example:
        db1.example.com:
          host.present:
            - ip: 10.0.0.5
    """
    names, comment = split_names([name]), read_comment(comment)
    listing = ctx.call("hosts.list_hosts")
    known = {address: entry for address, entry in listing.items() if isinstance(entry, dict)}
    steps = []
    for address in dict.fromkeys(ip):
        steps += _add(name, address, comment, known.get(address, {}))
    strays = [(a, n) for n in names for a in known if a not in ip and n in known[a]["aliases"]]
    warnings = []
    for address, each in strays:
        subject = f"{each} ({address})"
        if clean:
            changes = {"removed": {address: [each]}}
            reports = f"Host {subject} would be removed", f"Removed host {subject}"
            steps.append(_step(Call.of("hosts.rm_host", address, each), *reports, changes))
        else:
            where = address if showing.shows_diff else "another address"
            warnings.append(f"Host {each} is also at {where}: add that to 'ip', or set 'clean'.")
    plan = _plan(steps, Call.of("hosts.list_hosts").answering(listing), showing)
    return replace(plan, warnings=warnings)


def _add(name: str, address: str, comment: str, entry: dict[str, Any]) -> list[Step]:
    subject = f"{name} ({address})"
    calls = [
        Call.of("hosts.add_host", read_address(address), each)
        for each in split_names([name])
        if each not in entry.get("aliases", ())
    ]
    steps = [Step(op=call) for call in calls[:-1]]
    if calls:
        reports = f"Host {subject} would be added", f"Added host {subject}"
        steps.append(_step(calls[-1], *reports, {"added": {address: [name]}}))
    if comment and comment != entry.get("comment"):
        call, about = Call.of("hosts.set_comment", address, comment), f"{address} ({comment})"
        reports = f"Comment for {about} would be added", f"Set comment for host {about}"
        steps.append(_step(call, *reports, {"comment_added": {address: [comment]}}))
    return steps or [_note(f"Host {subject} already present")]


@state("host.absent")
def absent(ctx: ReadContext, name: str, ip: Texts, showing: Showing) -> Plan:
    """Keep a name from an address, or from a list of them.

    Example:
        db0.example.com:
          host.absent:
            - ip: 10.0.0.4
    """
    expect = Call.of("hosts.list_hosts").answering(ctx.call("hosts.list_hosts"))
    steps = []
    for address in dict.fromkeys(ip):
        subject = f"{name} ({address})"
        predicted = Change(f"Host {subject} needs to be removed")
        done = Change(f"Removed host {subject}", {"host": name})
        steps += [
            Step(op=Call.of("hosts.rm_host", address, each), predicted=predicted, done=done)
            for each in split_names([name])
            if ctx.call("hosts.has_pair", address, each)
        ] or [_note(f"Host {subject} already absent")]
    return _plan(steps, expect, showing)


@state("host.only")
def only(ctx: ReadContext, name: str, hostnames: Texts, showing: Showing) -> Plan:
    """Keep the address `name` with exactly these names, in this order. With none, remove it.

    Example:
        127.0.1.1:
          host.only:
            - hostnames: [web01.example.com, web01]
    """
    before = ctx.call("hosts.get_alias", name)
    old, new = " ".join(before), " ".join(split_names(hostnames))
    if old == new:
        step = _note(f'IP address {name} already set to "{new}"')
    else:
        change = f'{name} from "{old}" to "{new}"'
        step = Step(
            op=Call.of("hosts.set_host", read_address(name), new),
            predicted=Change(f"Would change {change}"),
            done=Change(f"successfully changed {change}", {name: {"old": old, "new": new}}),
        )
    return _plan([step], Call.of("hosts.get_alias", name).answering(before), showing)


def _step(call: Call, prediction: str, report: str, changes: dict[str, Any]) -> Step:
    return Step(op=call, predicted=Change(prediction, changes), done=Change(report, changes))


def _note(comment: str) -> Step:
    return Step(predicted=Change(comment), done=Change(comment))


def _plan(steps: list[Step], expect: Answer, showing: Showing) -> Plan:
    if not any(step.op for step in steps):
        notes = (step.done.comment for step in steps if isinstance(step.done, Change))
        return Plan(comment="\n".join(notes) if showing.shows_diff else "The hosts file is correct")
    if not showing.shows_diff:
        changes = {"diff": HIDDEN}
        reports = "The hosts file would be changed", "The hosts file was changed"
        steps = [_step(step.op, *reports, changes) for step in steps if isinstance(step.op, Call)]
    first = next(n for n, step in enumerate(steps) if step.op)
    return Plan([*steps[:first], replace(steps[first], expect=expect), *steps[first + 1 :]])
