"""Outputters: results as text, laid out as Salt lays them out.

The data comes from minions, so no outputter trusts its shape or passes its control characters on.
Each is a module of its own name, with a function `render(data, style)`.
"""

from importlib import import_module
from typing import Any

from saltern.errors import ArgumentError
from saltern.output.style import Style

__all__ = ["OUTPUTTERS", "STATE_OUTPUTS", "Style", "render"]

OUTPUTTERS = (
    "health",
    "highstate",
    "json",
    "key",
    "markdown",
    "nested",
    "newline_values_only",
    "no_return",
    "plan",
    "pprint",
    "preview",
    "progress",
    "quiet",
    "raw",
    "rollout",
    "table",
    "topology",
    "txt",
    "yaml",
)
STATE_OUTPUTS = ("full", "terse", "mixed", "changes", "filter")


def render(data: Any, outputter: str, style: Style) -> str:
    """Lay out `{minion_id: value}`, or a runner's value, without a final newline."""
    name = "txt" if outputter == "text" else outputter
    if name not in OUTPUTTERS:
        raise ArgumentError(f"Unknown outputter '{outputter}'. Choose from {', '.join(OUTPUTTERS)}")
    if name == "quiet":
        return ""
    module = import_module(f"{__name__}.{name}")
    try:
        text: str = module.render(data, style)
    except RecursionError:
        from saltern.output.values import plain

        text = module.render(plain(data), style)
    return text.rstrip()
