"""The alternatives functions."""

import os
from typing import Literal

from saltern.registry import Context, execution


@execution("alternatives.show_current")
def show_current(ctx: Context, name: str) -> str | Literal[False]:
    """Tell which path is chosen for `name`; False if there is no such alternative.

    Example: salt '*' alternatives.show_current editor
    """
    try:
        return os.readlink(f"/etc/alternatives/{name}")
    except (OSError, ValueError):
        return False
