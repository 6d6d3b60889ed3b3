"""Keys, and texts in red: the layout of a notice that a minion did not return."""

from collections.abc import Iterator, Mapping
from typing import Any

from saltern.output.style import CYAN, RED, Style
from saltern.output.values import in_order, shown, shown_inline


def render(data: Any, style: Style) -> str:
    return "\n".join(_lines(data, style, ""))


def _lines(value: Any, style: Style, margin: str) -> Iterator[str]:
    if isinstance(value, str):
        yield from (style.paint(RED, margin + shown(line)) for line in value.splitlines())
    elif isinstance(value, Mapping):
        for key in in_order(value):
            yield f"{style.paint(CYAN, margin + shown_inline(key))}:"
            yield from _lines(value[key], style, margin + "    ")
