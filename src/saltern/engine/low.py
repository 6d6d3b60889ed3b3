"""Salt's high data, and the keywords that belong to the engine.

High data maps each ID to its modules, and each module to a list of one function name and its
arguments.
"""

from collections.abc import Iterator, Mapping
from typing import Any

High = dict[str, Any]
Result = dict[str, Any]

# In the order in which Salt links them, which can decide between states that are otherwise tied.
REQUISITES = (
    "require",
    "require_any",
    "watch",
    "watch_any",
    "prereq",
    "onfail",
    "onfail_any",
    "onfail_all",
    "onchanges",
    "onchanges_any",
)
REVERSED_REQUISITES = ("require_in", "watch_in", "prereq_in", "onfail_in", "onchanges_in")
# Extending a state adds to these lists. It replaces any other argument.
CUMULATIVE = frozenset((*REQUISITES, "listen"))
# The keywords whose values refer to other states.
REFERRING = CUMULATIVE | {*REVERSED_REQUISITES, "listen_in", "use", "use_in"}

# A state function gets one of these only if it has a parameter of that name.
GLOBAL_ARGUMENTS = REFERRING | {
    "aggregate",
    "check_cmd",
    "cmd_opts_exclude",
    "creates",
    "failhard",
    "fire_event",
    "force_reload_modules",
    "fun",
    "no_log",
    "onfail_stop",
    "onlyif",
    "order",
    "parallel",
    "reload_grains",
    "reload_modules",
    "reload_pillar",
    "retry",
    "runas",
    "runas_password",
    "saltenv",
    "state",
    "umask",
    "unless",
}


def is_reserved(key: object) -> bool:
    return isinstance(key, str) and key.startswith("__")


def is_glob(text: str) -> bool:
    return "*" in text or "?" in text or "[" in text


def modules_of(body: Mapping[str, Any]) -> list[tuple[str, list[Any]]]:
    """The modules that one ID of high data declares, with their lists."""
    return [entry for entry in body.items() if entry[0][:2] != "__"]


def states_of(high: High) -> list[tuple[str, dict[str, Any]]]:
    return [entry for entry in high.items() if entry[0][:2] != "__"]


def keyword_of(item: object) -> Any:
    """The name of an argument in a module's list; None for the function."""
    return next(iter(item), None) if isinstance(item, dict) else None


def references(value: object) -> Iterator[tuple[str, Any]]:
    """Read a requisite's targets as (module, ID or name). A bare target has the module "id"."""
    for entry in value if isinstance(value, list) else [value]:
        if isinstance(entry, str):
            yield "id", entry
        elif isinstance(entry, dict):
            yield from ((str(key), target) for key, target in entry.items() if target is not None)
