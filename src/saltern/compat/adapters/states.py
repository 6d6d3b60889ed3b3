"""`salt.state` and `salt.utils.state`."""

from typing import Any

from saltern.compat.adapters.exceptions import CommandExecutionError
from saltern.engine.low import GLOBAL_ARGUMENTS

STATE_INTERNAL_KEYWORDS = frozenset(
    {*GLOBAL_ARGUMENTS, "fun", "state", "saltenv", "__id__", "__sls__", "__env__"}
)


class HighState:
    """Extensions import it for a few functions, and their others work without it."""

    def __init__(self, *_: Any, **__: Any) -> None:
        raise CommandExecutionError(
            "Saltern does not provide Salt's state compiler, salt.state.HighState; "
            "call state.show_highstate or state.apply instead"
        )


def check_result(running: Any) -> bool:
    """Whether a state run has results, and none of them failed."""
    if not running or not isinstance(running, dict):
        return False
    return all(
        isinstance(each, dict)
        and (each["result"] is not False if "result" in each else check_result(each))
        for each in running.values()
    )
