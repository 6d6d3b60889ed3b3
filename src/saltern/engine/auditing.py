"""Finding, without running anything, what a compiled state needs and Saltern lacks."""

from collections.abc import Iterator, Mapping
from typing import Any

from saltern.dialect.values import as_list
from saltern.engine.arguments import describe_unknown, describe_unsupported, sort_arguments
from saltern.engine.declarations import UNKNOWN_FUNCTION
from saltern.engine.misspellings import find_misspellings
from saltern.engine.problems import Problems
from saltern.engine.slots import find_slots, parse_slot
from saltern.engine.templates import stray_arguments
from saltern.errors import ArgumentError, UnknownFunctionError
from saltern.registry import Context
from saltern.registry.chunk import Chunk
from saltern.registry.functions import BuiltIn


def audit(ctx: Context, chunk: Chunk, errors: Problems, warnings: Problems) -> None:
    name = chunk.full_name
    if chunk.function == UNKNOWN_FUNCTION:  # reported when it was compiled
        return
    try:
        function = ctx.function(name, "states")
    except UnknownFunctionError as error:
        errors.add_for(chunk, f"cannot run: {error}", name)
        return
    arguments = sort_arguments(chunk.as_low(), function)
    misspelt = dict(find_misspellings(ctx, chunk, function))
    for key, cause in misspelt.items():
        errors.add_for(chunk, f"cannot run: {cause}", key)
    for key in stray_arguments(ctx, chunk, [k for k in arguments.unknown if k not in misspelt]):
        warnings.add_for(chunk, f"has a stray argument: {describe_unknown(key, function)}", key)
    for key in arguments.unsupported:
        errors.add_for(chunk, f"cannot run: {describe_unsupported([key], function)}", key)
    try:
        slots = [
            parse_slot(text).function
            for text in find_slots({"name": chunk.name, **chunk.arguments})
        ]
        if isinstance(function, BuiltIn) and not slots:
            function.signature.bind((), arguments.own)
    except ArgumentError as error:
        errors.add_for(chunk, f"cannot run: {name}: {error}", name)
        return
    for called in (*slots, *functions_called_by(chunk.as_low())):
        try:
            ctx.function(called)
        except UnknownFunctionError as error:
            errors.add_for(chunk, f"cannot run: {error}", called)


def functions_called_by(low: Mapping[str, Any]) -> Iterator[str]:
    """The execution functions that a state names, in guards or for `module.run`."""
    for guard in (*as_list(low.get("onlyif") or []), *as_list(low.get("unless") or [])):
        if isinstance(guard, dict) and "fun" in guard:
            yield str(guard["fun"])
    if low["state"] == "module":
        yield from [key.partition(":")[0] for key in map(str, low) if "." in key] or [low["name"]]
