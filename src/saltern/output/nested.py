"""The default outputter: an indented outline."""

from collections.abc import Iterator, Mapping
from typing import Any

from saltern.output.style import CYAN, GREEN, LIGHT_YELLOW, RED, Style
from saltern.output.values import COLLECTIONS, as_text, in_order, members, shown, shown_inline


def render(data: Any, style: Style, indent: int = 0) -> str:
    return "\n".join(_lines(data, style, " " * indent))


def _lines(value: Any, style: Style, margin: str, bullet: str = "") -> Iterator[str]:
    if value is None or isinstance(value, int | float):
        yield margin + style.paint(LIGHT_YELLOW, f"{bullet}{value}")
    elif isinstance(value, Mapping):
        colour = RED if style.failed else CYAN
        if margin:
            yield margin + style.paint(colour, "----------")
        for key in in_order(value):
            yield f"{margin}{style.paint(colour, shown_inline(key))}:"
            yield from _lines(value[key], style, margin + "    ")
    elif isinstance(value, COLLECTIONS):
        for item in members(value):
            if isinstance(item, (Mapping, *COLLECTIONS)):
                yield margin + style.paint(RED if style.failed else GREEN, "|_")
                yield from _lines(item, style, margin + "  ")
            else:
                yield from _lines(item, style, margin, "- ")
    else:
        for line in as_text(value).splitlines():
            yield margin + style.paint(GREEN, bullet + shown(line))
            bullet = " " * len(bullet)
