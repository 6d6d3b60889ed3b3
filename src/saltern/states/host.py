"""The states of names in the hosts file."""

from typing import Any

from saltern.dialect.values import as_list
from saltern.modules.hosts import text as hosts
from saltern.modules.hosts.functions import hosts_file
from saltern.registry import Change, Context, state
from saltern.registry.legacy import Plan
from saltern.states.file.steps import Action


@state("host.present")
def present(ctx: Context, name: str, ip: Any, comment: str = "", clean: bool = False) -> Plan:
    """Keep a name at an address, or at a list of them. `clean` takes it from all others.

    Example:
        db1.example.com:
          host.present:
            - ip: 10.0.0.5
    """
    file = hosts_file(ctx)
    text, names = file.text, hosts.split_names(name)
    wanted = [str(each) for each in as_list(ip)]
    notes: list[tuple[str, str]] = []  # each as a prediction, and as a report
    changes: dict[str, Any] = {}
    for address in wanted:
        subject, before = f"{name} ({address})", text
        for each in names:
            text = hosts.with_name(text, address, each)
        if text != before:
            notes.append((f"Host {subject} would be added", f"Added host {subject}"))
            changes.setdefault("added", {})[address] = [name]
        if comment and (commented := hosts.with_comment(text, address, comment)) != text:
            text, about = commented, f"{address} ({comment})"
            notes.append((f"Comment for {about} would be added", f"Set comment for host {about}"))
            changes.setdefault("comment_added", {})[address] = [comment]
        if text == before:
            notes.append((f"Host {subject} already present",) * 2)
    strays = [(a, n) for n in names for a in hosts.addresses_of(text, n) if a not in wanted]
    warnings = []
    for address, each in strays:
        subject = f"{each} ({address})"
        if clean:
            text = hosts.without_name(text, address, each)
            notes.append((f"Host {subject} would be removed", f"Removed host {subject}"))
            changes.setdefault("removed", {}).setdefault(address, []).append(each)
        else:
            warnings.append(f"Host {each} is also at {address}: add that to 'ip', or set 'clean'.")
    predicted, done = (
        Change("\n".join(note[tense] for note in notes), changes) for tense in (0, 1)
    )
    steps = [Action(predicted, done, lambda: file.update(text))] if changes else []
    return Plan(steps, done.comment, warnings)


@state("host.absent")
def absent(ctx: Context, name: str, ip: Any) -> Plan:
    """Keep a name from an address, or from a list of them.

    Example:
        db0.example.com:
          host.absent:
            - ip: 10.0.0.4
    """
    file = hosts_file(ctx)
    text, predictions, reports = file.text, [], []
    for address in map(str, as_list(ip)):
        subject, before = f"{name} ({address})", text
        for each in hosts.split_names(name):
            text = hosts.without_name(text, address, each)
        unchanged = f"Host {subject} already absent" if text == before else ""
        predictions.append(unchanged or f"Host {subject} needs to be removed")
        reports.append(unchanged or f"Removed host {subject}")
    predicted, done = Change("\n".join(predictions)), Change("\n".join(reports), {"host": name})
    steps = [Action(predicted, done, lambda: file.update(text))] if text != file.text else []
    return Plan(steps, done.comment)


@state("host.only")
def only(ctx: Context, name: str, hostnames: Any) -> Plan:
    """Keep the address `name` with exactly these names, in this order. With none, remove it.

    Example:
        127.0.1.1:
          host.only:
            - hostnames: [web01.example.com, web01]
    """
    file, names = hosts_file(ctx), hosts.split_names(hostnames)
    old, new = " ".join(hosts.names_of(file.text, name)), " ".join(names)
    if old == new:
        return Plan(comment=f'IP address {name} already set to "{new}"')
    text, change = hosts.with_only(file.text, name, names), f'{name} from "{old}" to "{new}"'
    done = Change(f"successfully changed {change}", {name: {"old": old, "new": new}})
    return Plan([Action(Change(f"Would change {change}"), done, lambda: file.update(text))])
