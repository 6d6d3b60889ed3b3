"""Finding, without running anything, what a compiled state needs and Saltern lacks."""

from collections.abc import Iterator

from saltern.engine.arguments import describe_lacking, describe_stray, sort_arguments
from saltern.engine.declarations import UNKNOWN_FUNCTION
from saltern.engine.low import Low, as_list, function_of
from saltern.engine.problems import Problems
from saltern.engine.slots import find_slots, parse_slot
from saltern.errors import ArgumentError, UnknownFunctionError
from saltern.registry import Context
from saltern.registry.functions import BuiltIn


def audit(ctx: Context, low: Low, errors: Problems, warnings: Problems) -> None:
    state_id, name = low["__id__"], function_of(low)
    if low["fun"] == UNKNOWN_FUNCTION:  # reported when it was compiled
        return
    try:
        function = ctx.function(name, "states")
    except UnknownFunctionError as error:
        errors.add(low, state_id, f"cannot run: {error}", name)
        return
    arguments = sort_arguments(low, function)
    for key in arguments.stray:
        warnings.add(low, state_id, f"has a stray argument: {describe_stray(key, function)}", key)
    for key in arguments.lacking:
        errors.add(low, state_id, f"cannot run: {describe_lacking([key], function)}", key)
    try:
        slots = [parse_slot(text).function for text in find_slots(low)]
        if isinstance(function, BuiltIn) and not slots:
            function.signature.bind((), arguments.own)
    except ArgumentError as error:
        errors.add(low, state_id, f"cannot run: {name}: {error}", name)
        return
    for called in (*slots, *_calls(low)):
        try:
            ctx.function(called)
        except UnknownFunctionError as error:
            errors.add(low, state_id, f"cannot run: {error}", called)


def _calls(low: Low) -> Iterator[str]:
    """The execution functions that a state names, in guards or for `module.run`."""
    for guard in (*as_list(low.get("onlyif")), *as_list(low.get("unless"))):
        if isinstance(guard, dict) and "fun" in guard:
            yield str(guard["fun"])
    if low["state"] == "module":
        yield from [key.partition(":")[0] for key in map(str, low) if "." in key] or [low["name"]]
