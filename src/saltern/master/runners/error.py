"""Failing on purpose, to try out what handles failures."""

from typing import Any

from saltern.errors import CommandError
from saltern.registry import Context, runner


@runner("error.error", effect="data")
def error(ctx: Context, name: str | None = None, message: str = "") -> dict[str, Any]:
    """Fail with this name and message; without a name, succeed.

    Example: salt-run error.error name=Exception message='It broke'
    """
    if name is not None:
        raise CommandError(f"{name}: {message}")
    return {}
