"""Keys under the heading of their standing, as `salt-key` lists them."""

from typing import Any

from saltern.output import nested
from saltern.output import style as colours
from saltern.output.style import Style
from saltern.output.values import in_order, shown, shown_inline

# The heading, its colour, and the colour of the keys.
_SECTIONS = {
    "local": ("Local Keys:", colours.LIGHT_MAGENTA, colours.MAGENTA),
    "minions": ("Accepted Keys:", colours.LIGHT_GREEN, colours.GREEN),
    "minions_denied": ("Denied Keys:", colours.LIGHT_MAGENTA, colours.MAGENTA),
    "minions_pre": ("Unaccepted Keys:", colours.LIGHT_RED, colours.RED),
    "minions_rejected": ("Rejected Keys:", colours.LIGHT_BLUE, colours.BLUE),
}


def render(data: Any, style: Style) -> str:
    if not _is_key_listing(data):
        return nested.render(data, style)
    lines = []
    for standing, keys in sorted(data.items()):
        heading, heading_colour, colour = _SECTIONS[standing]
        lines.append(style.paint(heading_colour, heading))
        for name in in_order(keys):
            detail = f":  {shown(keys[name])}" if isinstance(keys, dict) else ""
            lines.append(style.paint(colour, shown_inline(name) + detail))
    return "\n".join(lines)


def _is_key_listing(data: Any) -> bool:
    return isinstance(data, dict) and all(
        standing in _SECTIONS and isinstance(keys, list | tuple | dict)
        for standing, keys in data.items()
    )
