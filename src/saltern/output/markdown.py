"""Markdown for a pull request: the result of `fleet.diff`, or any other as a block of text."""

import re
from typing import Any

from saltern.output import nested, preview
from saltern.output.style import Style


def render(data: Any, style: Style) -> str:
    try:
        parts = [f"**{preview.summary(data)}**"]
        for title, hosts, lines in preview.sections(data):
            parts += [f"### {title}", _fenced(hosts), _fenced("\n".join(lines), "diff")]
    except preview.MALFORMED:
        return _fenced(nested.render(data, Style()))
    return "\n\n".join(parts)


def _fenced(text: str, language: str = "") -> str:
    """The fence is longer than any in the text, so that the text cannot end it."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"
