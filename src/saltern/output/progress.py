"""A bar that shows how many of a job's targets have ended. Other data is laid out as usual."""

from typing import Any, NamedTuple

from saltern.output import nested
from saltern.output.style import GREEN, Style

_WIDTH = 40


class Count(NamedTuple):
    returned: int
    total: int


def render(data: Any, style: Style) -> str:
    if not isinstance(data, Count):
        return nested.render(data, style)
    share = data.returned / max(data.total, 1)
    bar = style.paint(GREEN, ("#" * int(share * _WIDTH)).ljust(_WIDTH))
    return f"{int(share * 100):3}% |{bar}| Returns: [{data.returned}/{data.total}]"
