"""Sorting a state's keywords into the function's own, the engine's and the unknown."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from saltern.engine.guards import COMMAND_OPTIONS
from saltern.engine.low import GLOBAL_ARGUMENTS, is_reserved
from saltern.errors import did_you_mean
from saltern.registry.functions import BuiltIn, Function

_UNSUPPORTED_GLOBALS = ("beacon",)


class Arguments(Struct, frozen=True):
    own: dict[str, Any] = {}
    unknown: list[str] = []
    unsupported: list[str] = []  # Salt would act on these


def sort_arguments(keywords: Mapping[str, Any], function: Function) -> Arguments:
    found = Arguments()
    named = function.keywords()
    for key, value in keywords.items():
        if key in named:
            found.own[key] = value
        elif key in GLOBAL_ARGUMENTS or is_reserved(key):
            continue
        elif key == "provider" and isinstance(function, BuiltIn):
            continue  # a built-in state passes its other keywords on, and this one is the engine's
        elif function.lacks(key) or (key in _UNSUPPORTED_GLOBALS and not function.accepts(key)):
            if value:
                found.unsupported.append(key)
        elif isinstance(key, str) and function.accepts(key):
            found.own[key] = value
        elif not _is_for_engine(key, keywords):
            found.unknown.append(str(key))
    return found


def _is_for_engine(key: str, keywords: Mapping[str, Any]) -> bool:
    if key in COMMAND_OPTIONS:
        return "onlyif" in keywords or "unless" in keywords
    return key in ("name", "sfun", "provider")


def describe_unknown(key: str, function: Function) -> str:
    hint = did_you_mean(key, [*function.keywords(), *sorted(GLOBAL_ARGUMENTS)])
    return f"'{key}' is not an argument of {function.name}.{hint}"


def describe_unsupported(keys: list[str], function: Function) -> str:
    return f"{function.name}: Saltern does not support {', '.join(map(repr, keys))}"
