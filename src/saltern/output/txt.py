"""Each line of a result after its minion's id, for grep."""

from collections.abc import Mapping
from typing import Any

from saltern.output.style import Style
from saltern.output.values import as_text, shown, shown_inline


def render(data: Any, style: Style) -> str:
    if isinstance(data, str):
        return shown(data)
    if not isinstance(data, Mapping):
        from pprint import pformat

        return shown(pformat(data))
    return "\n".join(
        f"{shown_inline(key)}: {shown(line)}"
        for key, value in data.items()
        for line in as_text(value).splitlines()
    )
