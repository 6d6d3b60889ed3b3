"""Python's own notation, wrapped."""

from pprint import pformat
from typing import Any

from saltern.output.style import Style
from saltern.output.values import shown


def render(data: Any, style: Style) -> str:
    indent = 1 if style.indent is None or style.indent < 0 else style.indent
    return shown(pformat(data, indent=indent))
