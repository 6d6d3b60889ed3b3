"""Python's own notation, on one line."""

from typing import Any

from saltern.output.style import Style
from saltern.output.values import shown


def render(data: Any, style: Style) -> str:
    return shown(str(data))
