"""The result of `fleet.diff`, for a terminal. `markdown` lays out the same sections."""

import json
from collections.abc import Iterator
from typing import Any

from saltern.output import nested
from saltern.output.style import CYAN, GREEN, RED, Style
from saltern.output.values import as_text, plain, shown

MALFORMED = (AttributeError, KeyError, TypeError, ValueError)

_KINDS = ("changed", "unchanged", "failed", "uncertain")
_COLOURS = {"+": GREEN, "-": RED, "@": CYAN}
_HOSTS_NAMED = 20

Section = tuple[str, str, list[str]]  # a title, the hosts, and lines in the style of a diff


def render(data: Any, style: Style) -> str:
    try:
        blocks = [
            "\n".join([f"{title}: {hosts}", *(paint_diff(line, style) for line in lines)])
            for title, hosts, lines in sections(data)
        ]
        return "\n\n".join([*blocks, summary(data)])
    except MALFORMED:
        return nested.render(data, style)


def paint_diff(line: str, style: Style) -> str:
    return "  " + (style.paint(_COLOURS[line[0]], line) if line[:1] in _COLOURS else line)


def summary(data: Any) -> str:
    counts = {kind: len(data[kind]) for kind in _KINDS}
    counts["changed"] = sum(len(group["hosts"]) for group in data["changed"])
    return ", ".join(f"{count} {kind}" for kind, count in counts.items())


def sections(data: Any) -> Iterator[Section]:
    for group in data["changed"]:
        yield section("Changed", group["hosts"], "\n".join(_change(group)))
    for kind in ("failed", "uncertain"):
        by_reason: dict[str, list[str]] = {}
        for host, reason in data[kind].items():
            by_reason.setdefault(reason, []).append(host)
        yield from (section(kind.title(), hosts, why) for why, hosts in by_reason.items())
    if hosts := data.get("default_settings"):
        yield section("Assumed", hosts, "They have reported no settings, so the defaults are used.")


def section(title: str, hosts: list[str], text: str) -> Section:
    more = f" and {len(hosts) - _HOSTS_NAMED} more" if len(hosts) > _HOSTS_NAMED else ""
    names = shown(", ".join(hosts[:_HOSTS_NAMED])).replace("\n", "\\n") + more
    count = f"{len(hosts)} host{'s' * (len(hosts) != 1)}"
    return f"{title} ({count})", names, shown(text).rstrip("\n").split("\n")


def _change(group: dict[str, Any]) -> Iterator[str]:
    if "note" in group:
        yield group["note"]
    for label, arguments in group.get("added", {}).items():
        yield f"+ {label}"
        yield from (f"+     {key}: {_value(value)}" for key, value in arguments.items())
    yield from (f"- {label}" for label in group.get("removed", ()))
    for label, arguments in group.get("altered", {}).items():
        yield f"~ {label}"
        for key, change in arguments.items():
            if not isinstance(change, dict):
                yield f"~     {key}: {change}"
                continue
            signs = (("-", "old"), ("+", "new"))
            yield from (f"{s}     {key}: {_value(change[k])}" for s, k in signs if k in change)
    yield from (f"~ {label} no longer fails" for label in group.get("mended", ()))
    yield from (f"~ {label} runs at another point" for label in group.get("reordered", ()))
    yield from (f"~ {path} is synced anew" for path in group.get("modules", ()))
    for path, diff in group.get("files", {}).items():
        yield from (f"=== {path}", diff.rstrip("\n"))


def _value(value: Any) -> str:
    return json.dumps(plain(value), ensure_ascii=False, default=as_text)
