"""YAML."""

from typing import Any

from saltern.dialect.dumping import dump_yaml
from saltern.output.style import Style
from saltern.output.values import plain


def render(data: Any, style: Style) -> str:
    layout: dict[str, Any] = {"default_flow_style": False}
    if style.indent is not None:
        layout = {"default_flow_style": style.indent < 0, "indent": max(style.indent, 0)}
    data = plain(data)
    text = dump_yaml(data, **layout)
    # NEL is the one control character that YAML leaves as it is.
    return dump_yaml(data, allow_unicode=False, **layout) if "\x85" in text else text
