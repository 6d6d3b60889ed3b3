"""The answers of `fleet.status` and `schedule.status`, for people. What ails comes last."""

from collections.abc import Iterator
from typing import Any

from saltern.output import nested
from saltern.output.style import GREEN, LIGHT_YELLOW, RED, Style
from saltern.output.values import shown_inline

_HEADINGS = ("MINION", "LINK", "SINCE", "HIGHSTATE", "FINISHED", "DEVICE")
_NAMED_IN_A_GROUP = 10
_ORIGINS = {
    "tree": "changed in the tree: {}",
    "pillar": "its files are the same, but the pillar has changed",
    "other_files": "its files and pillar are the same; other states' files have changed: {}",
    "drift": "drift: the tree and the pillar are the same, so the host has changed",
}


def render(data: Any, style: Style) -> str:
    try:
        lines = _fleet(data["minions"], style) if "minions" in data else _causes(data, style)
        counts = (f"{count} {_words(name)}" for name, count in data["summary"].items())
        remotes = [style.paint(RED, shown_inline(p)) for p in data.get("git_remotes", {}).values()]
        return "\n".join([*lines, *remotes, ", ".join(counts)])
    except (KeyError, TypeError, AttributeError):  # it was chosen for some other value
        return nested.render(data, style)


def _fleet(hosts: dict[str, Any], style: Style) -> Iterator[str]:
    if not hosts:
        return
    ordered = sorted(hosts.items(), key=lambda item: bool(item[1]["problems"]))
    columns = len(_HEADINGS) - (not any("device" in host for host in hosts.values()))
    heading, rows = _HEADINGS[:columns], [_cells(*item)[:columns] for item in ordered]
    widths = [max(map(len, column)) for column in zip(heading, *rows, strict=True)]
    yield "  ".join(map(str.ljust, heading, widths)).rstrip()
    for row, (_, host) in zip(rows, ordered, strict=True):
        line = "  ".join(map(str.ljust, row, widths)).rstrip()
        yield style.paint(RED if host["problems"] else GREEN, line)
        if pin := host.get("pin"):
            how = "held" if pin["held"] else f"pinned to {pin['revision']}"
            yield "    " + shown_inline(f"{how} by the rollout {pin['rollout']}")
        for problem in host["problems"]:
            if problem["kind"] != "disconnected":  # the row says so
                yield from _text(f"{_words(problem['kind'])}: {problem['cause']}", "    ", "      ")
            if problem["kind"] == "highstate_failed":
                yield from (f"      {shown_inline(line)}" for line in _origin(host["highstate"]))
    yield ""


def _origin(last: dict[str, Any]) -> Iterator[str]:
    if trees := [f"{_words(k)} {_tree(last[k])}" for k in ("last_good", "first_bad") if k in last]:
        yield ", ".join(trees)
    if words := _ORIGINS.get(last.get("origin", "")):
        yield words.format(", ".join(last["changed_files"]))


def _tree(tree: dict[str, Any]) -> str:
    return f"{tree['digest']} (commit {tree['commit']})" if tree["commit"] else str(tree["digest"])


def _cells(name: str, host: dict[str, Any]) -> tuple[str, ...]:
    last = host["highstate"] or {}
    return (
        shown_inline(name),
        "up" if host["connected"] else "down",
        shown_inline(host["since"] or "-"),
        shown_inline(_outcome(last)),
        shown_inline(last.get("finished") or "-"),
        shown_inline(host["device"]["state"])[:20] if "device" in host else "",
    )


def _outcome(last: dict[str, Any]) -> str:
    if not last:
        return "never"
    if not last["result"]:
        return f"{last['failed']} of {last['states']} failed" if last.get("failed") else "failed"
    drift = " (drift)" if last.get("origin") == "drift" else ""
    return f"ok, {last['changed']} changed{drift}" if last.get("changed") else "ok"


def _causes(data: dict[str, Any], style: Style) -> Iterator[str]:
    for kind, colour in (("failing", RED), ("overdue", LIGHT_YELLOW)):
        for group in data[kind]:
            entries = group["schedules"]
            heading = f"{len(entries)} {kind}: {group['cause']}"
            yield from (style.paint(colour, line) for line in _text(heading, "", "  "))
            for entry in entries[:_NAMED_IN_A_GROUP]:
                details = (f"{key} {entry[key]}" for key in ("due", "jid") if entry.get(key))
                yield "    " + shown_inline("  ".join([entry["id"], entry["schedule"], *details]))
            if len(entries) > _NAMED_IN_A_GROUP:
                yield f"    and {len(entries) - _NAMED_IN_A_GROUP} more (--out=json lists them all)"
            yield ""


def _text(text: str, first_margin: str, margin: str) -> Iterator[str]:
    for number, line in enumerate(text.splitlines()):
        yield (margin if number else first_margin) + shown_inline(line)


def _words(name: str) -> str:
    return shown_inline(name).replace("_", " ")
