"""Which function a name means, given users' modules, `providers` and the `disable_*` settings."""

from importlib import import_module
from typing import TYPE_CHECKING

from saltern.config.disabling import allowed_names, disabled_names
from saltern.errors import UnknownFunctionError
from saltern.registry.functions import Function, Kind, built_in_modules, find_built_in
from saltern.registry.salt_names import OTHER_SYSTEMS_PROVIDERS, PLATFORM_PROVIDERS, module_in_file

if TYPE_CHECKING:
    from saltern.registry.context import Context

# Their providers have names of Saltern's own, which they check themselves.
_CHECK_OWN_PROVIDER = ("ip", "pkg", "service", "locale", "alternatives")


def look_up(ctx: "Context", name: str, kind: Kind, internal: bool = False) -> Function | None:
    """Raises UnknownFunctionError if there is more to say than that it does not exist."""
    require_enabled(ctx, name, kind, internal)
    module, _, function = name.partition(".")
    provider = ctx.config.providers.get(module) if kind == "modules" else None
    if not provider:
        return _users_or_built_in(ctx, name, kind)
    if provider in ctx.extensions.sources(kind):
        # As in Salt, the usual module supplies the functions that the provider lacks.
        return ctx.extensions.find(kind, name) or find_built_in(kind, name)
    target = built_in_for(provider)
    if target and target != module:
        other = f"{target}.{function}"
        require_enabled(ctx, other, kind)
        return _users_or_built_in(ctx, other, kind) or _users_or_built_in(ctx, name, kind)
    if not target and module not in _CHECK_OWN_PROVIDER:
        raise UnknownFunctionError(
            f"'{name}' is not available: its provider '{provider}' is neither built in "
            "nor synced from a _modules folder."
        )
    return _users_or_built_in(ctx, name, kind)


def built_in_for(provider: str) -> str | None:
    """The built-in execution module that a provider's name stands for."""
    module = (PLATFORM_PROVIDERS | OTHER_SYSTEMS_PROVIDERS).get(provider) or module_in_file(
        "modules", provider
    )
    return module if module in built_in_modules("modules") else None


def require_enabled(ctx: "Context", name: str, kind: Kind, internal: bool = False) -> None:
    if not is_enabled(ctx, name, kind, internal):
        raise UnknownFunctionError(f"'{name}' is not available: the config disables it.")


def is_enabled(ctx: "Context", name: str, kind: Kind, internal: bool = False) -> bool:
    module = name.partition(".")[0]
    allowed = allowed_names(ctx.config, kind)
    if allowed and module not in allowed and not internal:
        return False
    return not any(
        entry == name or module_in_file(kind, entry) == module or _provides(ctx, entry, module)
        for entry in disabled_names(ctx.config, kind)
    )


def _provides(ctx: "Context", provider: str, module: str) -> bool:
    """Disabling `yumpkg` must leave `pkg` alone on Debian."""
    if PLATFORM_PROVIDERS.get(provider) != module:
        return False
    in_use: str = import_module(f"saltern.modules.{module}.provider").provider_name(ctx)
    return in_use.removesuffix("_service") == provider.removesuffix("_service")


def _users_or_built_in(ctx: "Context", name: str, kind: Kind) -> Function | None:
    try:
        return ctx.extensions.find(kind, name) or find_built_in(kind, name)
    except UnknownFunctionError:
        # A user's module that declined to load leaves Saltern's own in place.
        if built_in := find_built_in(kind, name):
            return built_in
        raise
