"""Values without their minions' ids, one to a line, for a shell loop."""

from collections.abc import Mapping
from typing import Any

from saltern.output.style import Style
from saltern.output.values import COLLECTIONS, members, shown


def render(data: Any, style: Style) -> str:
    values = data.values() if isinstance(data, Mapping) else [data]
    return "\n".join(
        shown(item)
        for value in values
        for item in (members(value) if isinstance(value, COLLECTIONS) else [value])
    )
