"""Lists as ruled tables, under the keys that lead to them. Other values are not shown."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

from saltern.output.style import DARK_GRAY, LIGHT_GRAY, WHITE, Style
from saltern.output.values import in_order, shown, shown_inline

_CELL_WIDTH = 50


def render(data: Any, style: Style) -> str:
    return "\n".join(_lines(data, style, ""))


def _lines(value: Any, style: Style, margin: str) -> Iterator[str]:
    if isinstance(value, dict):
        for key in in_order(value):
            yield f"{margin}{style.paint(DARK_GRAY, shown_inline(key))}:"
            yield margin + style.paint(DARK_GRAY, "----------")
            deeper = "    " if isinstance(value[key], dict) else ""
            yield from _lines(value[key], style, margin + deeper)
    elif isinstance(value, list | tuple) and value:
        yield from _table(_rows(value), style, margin + "    ")


def _rows(items: Sequence[Any]) -> list[Sequence[Any]]:
    if not all(isinstance(item, dict) for item in items):
        return [item if isinstance(item, list | tuple) else [item] for item in items]
    columns = in_order({key for item in items for key in item})
    labels = [shown(column).replace("_", " ").title() for column in columns]
    return [labels, *([item.get(column, "") for column in columns] for item in items)]


def _table(rows: list[Sequence[Any]], style: Style, margin: str) -> Iterator[str]:
    cells = [[_wrap(shown(cell)) for cell in row] for row in rows]
    widths = [
        max(len(line) for cell in column for line in cell)
        for column in zip_longest(*cells, fillvalue=[""])
    ]
    rule = margin + style.paint(LIGHT_GRAY, "-" * (sum(widths) + 3 * len(widths) + 1))
    yield rule
    for row in cells:
        padded = row + [[""]] * (len(widths) - len(row))
        for parts in zip_longest(*padded, fillvalue=""):
            line = " | ".join(map(str.center, parts, widths))
            yield margin + style.paint(WHITE, f"| {line} |")
        yield rule


def _wrap(text: str) -> list[str]:
    lines = []
    for paragraph in text.split("\n"):
        first, *words = paragraph.split(" ")
        lines.append(first)
        for word in words:
            if len(lines[-1]) + len(word) >= _CELL_WIDTH:
                lines.append(word)
            else:
                lines[-1] += f" {word}"
    return lines
