"""Allowing for a user's function that may stand in for a built-in one."""

from collections.abc import Mapping
from typing import Any

from saltern.registry.functions import BuiltIn, built_in_names
from saltern.registry.reading import ReadContext


def is_overridden(ctx: ReadContext, function: str) -> bool:
    found = ctx.find(function, internal=True)
    return found is not None and not isinstance(found, BuiltIn)


def accepted(ctx: ReadContext, function: str, /, **hints: Any) -> dict[str, Any]:
    """Those of these keywords that the function takes."""
    found = ctx.find(function, internal=True)
    return {key: value for key, value in hints.items() if found and found.accepts(key)}


def declared(ctx: ReadContext, function: str, /, **values: Any) -> dict[str, Any]:
    """Those of these keywords that the function names. It may require what Salt always passes."""
    found = ctx.find(function, internal=True)
    return {key: value for key, value in values.items() if found and key in found.keywords()}


def platform_providers(ctx: ReadContext, module: str, known: Mapping[str, Any]) -> dict[str, str]:
    """The config's `providers` for `module`, unless that names a user's module.

    As in Salt, the platform's usual provider then supplies the functions that it lacks.
    """
    name = ctx.config.providers.get(module)
    if not name:
        return {}
    if name not in known:
        functions = (ctx.find(each, internal=True) for each in built_in_names("modules", module))
        if any(getattr(function, "provider", None) == name for function in functions):
            return {}
    return {module: name}
