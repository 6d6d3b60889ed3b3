"""From the runners' answers to what the pages draw. Nothing here decides who may see what."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from saltern.schedule.causes import state_id

Data = dict[str, Any]

HEALTHS = ("failing", "offline", "warning", "healthy")
_HEALTH_OF = {
    "disconnected": "offline",
    "always_changing": "warning",
    "highstate_old": "warning",
    "never_converged": "warning",
    "schedule_overdue": "warning",
}


def problems_of(host: Data) -> list[Data]:
    return [each | {"health": _HEALTH_OF.get(each["kind"], "failing")} for each in host["problems"]]


def health_of(host: Data) -> str:
    """Being offline comes first, since all else that is known of such a host may be old."""
    if not host["connected"]:
        return "offline"
    return min((each["health"] for each in problems_of(host)), key=HEALTHS.index, default="healthy")


def overview(hosts: Mapping[str, Data]) -> Data:
    """`hosts` is from `fleet.status`."""
    causes: dict[tuple[str, str, str], Data] = {}
    for name, host in sorted(hosts.items()):
        for problem in problems_of(host):
            kind = problem["kind"]
            # Each has its own time of leaving, which would make each a cause of its own.
            cause = "" if kind == "disconnected" else problem["cause"]
            group = causes.setdefault(
                (problem["health"], kind, cause), problem | {"cause": cause, "hosts": []}
            )
            group["hosts"].append(name)
            if kind == "highstate_failed" and host["highstate"]:
                group["jid"] = max(group.get("jid", ""), host["highstate"]["jid"])
    return {
        "hosts": _by_health(hosts, hosts),
        "converged": sum(bool((host["highstate"] or {}).get("result")) for host in hosts.values()),
        "causes": sorted(
            causes.values(),
            key=lambda group: (HEALTHS.index(group["health"]), -len(group["hosts"])),
        ),
    }


def site(tree: Data, hosts: Mapping[str, Data]) -> Data:
    """A tree from `fleet.topology`, with each site's minions and devices grouped by health."""
    names = [name for name in tree["minions"] if name in hosts]
    return tree | {
        "minions": _by_health((name for name in names if "device" not in hosts[name]), hosts),
        "devices": _by_health((name for name in names if "device" in hosts[name]), hosts),
        "syndics": [{"id": name} | site(below, hosts) for name, below in tree["syndics"].items()],
    }


def _by_health(names: Iterable[str], hosts: Mapping[str, Data]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {health: [] for health in HEALTHS}
    for name in sorted(names):
        groups[health_of(hosts[name])].append(name)
    return groups


def schedules(listed: Mapping[str, Data], status: Data, now: str) -> Data:
    """A row for each name and function in `schedule.list`, and the causes in `schedule.status`."""
    causes, troubles = [], {}
    for kind, health in (("failing", "failing"), ("overdue", "warning")):
        for group in status[kind]:
            by_name = defaultdict(list)
            for entry in group["schedules"]:
                by_name[entry["schedule"]].append(entry["id"])
                troubles[entry["id"], entry["schedule"]] = kind
            causes += [
                {"kind": f"schedule_{kind}", "health": health}
                | {"cause": f"{name}: {group['cause']}", "hosts": hosts}
                for name, hosts in by_name.items()
            ]
    rows: dict[tuple[str, str], Data] = {}
    for node, own in listed.items():
        for name, entry in own.items():
            function = entry.get("function", "")
            row = rows.setdefault((name, function), _new_row(name, function))
            standing = troubles.get((node, name), "well" if entry.get("enabled") else "disabled")
            row[standing] += 1
            # A host that has gone quiet has a due time in the past, which would hide the others'.
            times = filter(None, (row["next_due"], entry.get("next_due")))
            row["next_due"] = min(times, key=lambda due: (due < now, due), default=None)
    ordered = sorted(rows.values(), key=lambda r: (not r["failing"], not r["overdue"], r["name"]))
    return {"schedules": ordered, "causes": causes}


def _new_row(name: str, function: str) -> Data:
    counts = dict.fromkeys(("failing", "overdue", "well", "disabled"), 0)
    return {"name": name, "function": function, "next_due": None} | counts


def result(value: Any) -> Data:
    """A state run as a list in the order of running; any other value as it is."""
    if isinstance(value, dict) and value and all(map(_is_state, value.items())):
        states = list(value.items())
        with contextlib.suppress(TypeError):
            states = sorted(states, key=lambda item: item[1].get("__run_num__", 0))
        return {"states": [_state(tag, state) for tag, state in states]}
    return {"value": value}


def _is_state(item: tuple[Any, Any]) -> bool:
    tag, state = item
    return isinstance(tag, str) and "_|-" in tag and isinstance(state, dict) and "result" in state


def _state(tag: str, state: Data) -> Data:
    parts, taken = tag.split("_|-"), state.get("duration")
    if state["result"]:
        verdict = "changed" if state.get("changes") else "unchanged"
    else:
        verdict = "pending" if state["result"] is None else "failed"
    return {
        "id": state_id(tag),
        "function": f"{parts[0]}.{parts[-1]}",
        "verdict": verdict,
        "comment": str(state.get("comment") or ""),
        "changes": state.get("changes"),
        "seconds": taken / 1000 if isinstance(taken, int | float) else 0,
    }
