"""The environment that later states' commands inherit."""

import os
from typing import Any

from saltern.errors import ArgumentError
from saltern.modules import environ
from saltern.registry import Context, Outcome, state
from saltern.registry.legacy import Opaque, Plan


@state("environ.setenv")
def setenv(
    ctx: Context,
    name: str,
    value: Any,
    false_unsets: bool = False,
    clear_all: bool = False,
    update_minion: bool = False,
    permanent: Any = False,
) -> Plan | Opaque:
    """Set the variable `name` to `value`, or each variable of a mapping, for the rest of the run.

    The other arguments are those of the `environ.setenv` function.

    Example:
        DEBIAN_FRONTEND:
          environ.setenv:
            - value: noninteractive
    """
    if not (isinstance(value, str | dict) or value is False):
        raise ArgumentError("Environ value must be string, dict or False")
    given = value if isinstance(value, dict) else {name: value}
    wanted = environ.wanted_values(given, false_unsets, clear_all)
    differing = {key: text for key, text in wanted.items() if os.environ.get(key) != text}
    if not differing:
        return Plan(comment="Environ values were already set with the correct values")

    # Not a step, since Salt's dry run counts this as a success: the host itself does not change.
    def run(dry_run: bool) -> Outcome:
        if dry_run:
            return Outcome(True, "Environ values will be changed", differing)
        values = environ.setenv(ctx, given, false_unsets, clear_all, update_minion)
        return Outcome(True, "Environ values were set", values)

    return Opaque(run)
