"""From the runners' answers to what the pages draw. Nothing here decides who may see what."""

import contextlib
from collections.abc import Iterable, Mapping
from typing import Any

from saltern.dialect.values import as_list
from saltern.schedule.causes import state_id
from saltern.store.keys import SECTIONS

Data = dict[str, Any]

HEALTHS = ("failing", "offline", "warning", "unchecked", "healthy")
_HEALTH_OF = {
    "disconnected": "offline",
    "always_changing": "warning",
    "highstate_old": "warning",
    "left_pinned": "warning",
    "never_converged": "warning",
    "schedule_overdue": "warning",
}


def problems_of(host: Data) -> list[Data]:
    return [each | {"health": _HEALTH_OF.get(each["kind"], "failing")} for each in host["problems"]]


def health_of(host: Data) -> str:
    """Being offline comes first, since all else that is known of such a host may be old."""
    if not host["connected"]:
        return "offline"
    at_best = "unchecked" if host.get("hidden") else "healthy"
    return min((each["health"] for each in problems_of(host)), key=HEALTHS.index, default=at_best)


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
            last = host["highstate"] if kind == "highstate_failed" else None
            if last and last["jid"] > group.get("jid", ""):
                group |= {"jid": last["jid"], "host": name}
    return {
        "hosts": _by_health(hosts, hosts),
        "converged": sum(bool((host["highstate"] or {}).get("result")) for host in hosts.values()),
        "hidden": sorted({fact for host in hosts.values() for fact in host.get("hidden", ())}),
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


def keys(prints: Mapping[str, Mapping[str, str]]) -> Data:
    """From `key.finger`. A denied key comes with the one that its id has now."""
    listed: dict[str, list[Data]] = {
        standing: [
            {"id": name, "fingerprint": each} for name, each in prints.get(section, {}).items()
        ]
        for standing, section in SECTIONS.items()
    }
    denied = listed.pop("denied")
    current = {key["id"]: key | {"standing": name} for name in listed for key in listed[name]}
    listed["denied"] = [
        key | {"fingerprint": each, "current": current.get(key["id"])}
        for key in denied
        for each in key["fingerprint"].split()  # several hosts may claim one id
    ]
    return listed


def is_real_run(job: Data) -> bool:
    """Not a dry run, nor one of the `state.*` functions that only show something."""
    applies = "states" in job["result"] or job["function"] in ("state.apply", "state.highstate")
    return applies and not job["dry_run"]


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
        "warnings": list(map(str, as_list(state.get("warnings") or []))),
        "seconds": taken / 1000 if isinstance(taken, int | float) else 0,
    }
