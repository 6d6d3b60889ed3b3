"""A master's syndics and minions, drawn as a tree."""

import time
from collections.abc import Iterator
from typing import Any

from saltern.output import nested
from saltern.output.style import GREEN, RED, Style
from saltern.output.values import shown_inline


def render(data: Any, style: Style) -> str:
    try:
        heading = shown_inline(f"{data['id']} (master, {data['version']})")
        return "\n".join([heading, *_branches(data, "", style)])
    except (AttributeError, KeyError, TypeError, ValueError, OverflowError, OSError):
        return nested.render(data, style)


def _branches(site: dict[str, Any], indent: str, style: Style) -> Iterator[str]:
    nodes = [*site["syndics"].items(), *site["minions"].items()]
    for place, (name, node) in enumerate(nodes, 1):
        branch, below = ("`-- ", "    ") if place == len(nodes) else ("|-- ", "|   ")
        label = style.paint(GREEN if node.get("connected") else RED, shown_inline(name))
        yield f"{indent}{branch}{label} ({shown_inline(', '.join(_facts(node)))})"
        if "minions" in node:
            yield from _branches(node, indent + below, style)


def _facts(node: dict[str, Any]) -> Iterator[str]:
    if "minions" in node:
        yield "syndic"
    if node.get("connected"):
        yield "up"
        if node["round_trip_ms"] is not None:
            yield f"{node['round_trip_ms']:g} ms"
    elif node.get("since"):
        yield time.strftime("down since %Y-%m-%d %H:%M:%S", time.localtime(node["since"]))
    else:
        yield "never connected"
    if node.get("version"):
        yield node["version"]
    if node.get("cause"):
        yield node["cause"]
