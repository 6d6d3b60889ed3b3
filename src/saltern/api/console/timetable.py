"""The fleet's schedules, summed over hosts, with whatever kept each from running."""

import time
from collections.abc import Iterator, Mapping
from typing import Any

Data = dict[str, Any]

# The worst first. A host counts under the worst that applies to it.
_STANDINGS = ("failing", "missed", "overdue", "skipped", "well", "disabled")
_MISS_SHOWN_FOR = 86_400  # seconds, if there has been a run since


def timetable(listed: Mapping[str, Data], status: Data, now: float) -> Data:
    """A row for each name and function in `schedule.list`. `status` is from `schedule.status`."""
    overdue = {
        (entry["id"], entry["schedule"]): group["cause"]
        for group in status["overdue"]
        for entry in group["schedules"]
    }
    rows: dict[tuple[str, str], Data] = {}
    causes: dict[tuple[str, str], Data] = {}
    present, yesterday = _utc(now), _utc(now - _MISS_SHOWN_FOR)
    for node, own in listed.items():
        for name, entry in own.items():
            function = entry.get("function", "")
            row = rows.setdefault((name, function), _new_row(name, function))
            troubles = list(_troubles(entry, overdue.get((node, name)), yesterday))
            row[troubles[0][0] if troubles else "well" if entry["enabled"] else "disabled"] += 1
            row["running"] += bool(entry.get("running"))
            # A host that has gone quiet has a due time in the past, which would hide the others'.
            times = filter(None, (row["next_due"], entry.get("next_due")))
            row["next_due"] = min(times, key=lambda due: (due < present, due), default=None)
            for kind, record in troubles:
                _add(causes, kind, f"{name}: {record.get('cause', '')}", node, record)
    return {
        "schedules": sorted(rows.values(), key=_rank),
        "causes": [causes[key] for key in sorted(causes, key=lambda k: _STANDINGS.index(k[0]))],
    }


def _troubles(entry: Data, overdue: str | None, yesterday: str) -> Iterator[tuple[str, Data]]:
    if "problem" in entry:
        yield "failing", {"cause": entry["problem"]}
    if not entry.get("enabled"):
        return
    last, missed = entry.get("last") or {}, entry.get("last_missed")
    if last.get("outcome") == "failed":
        yield "failing", last
    if last.get("outcome") == "missed":
        yield "missed", last
    elif missed and missed.get("until", missed["due"]) > yesterday:
        yield "missed", missed
    if overdue:
        yield "overdue", {"cause": overdue}
    if skipped := entry.get("skipped_since"):
        yield "skipped", skipped


def _add(
    causes: dict[tuple[str, str], Data], kind: str, cause: str, node: str, record: Data
) -> None:
    health = "failing" if kind == "failing" else "warning"
    new = {"kind": f"schedule_{kind}", "health": health, "cause": cause, "hosts": []}
    group = causes.setdefault((kind, cause), new)
    group["hosts"].append(node)
    if record.get("due", "") > group.get("due", ""):
        group |= {"due": record["due"], "jid": record.get("jid"), "host": node}


def _new_row(name: str, function: str) -> Data:
    counts = dict.fromkeys((*_STANDINGS, "running"), 0)
    return {"name": name, "function": function, "next_due": None} | counts


def _rank(row: Data) -> tuple[int, str]:
    worst = next(place for place, standing in enumerate(_STANDINGS) if row[standing])
    return min(worst, _STANDINGS.index("well")), row["name"]


def _utc(moment: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment))
