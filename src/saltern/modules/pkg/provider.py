"""Choosing the platform's package manager."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from saltern.errors import CommandError
from saltern.host.providers import choose_provider
from saltern.modules.pkg.apt.manager import Apt
from saltern.modules.pkg.interface import PackageManager
from saltern.modules.pkg.rpm.manager import Dnf
from saltern.registry import ReadContext
from saltern.registry.overrides import is_overridden, platform_providers

T = TypeVar("T")

_MANAGERS: dict[str, Callable[[], PackageManager]] = {"aptpkg": Apt, "yumpkg": Dnf}
_FAMILIES = {"Debian": "aptpkg", "RedHat": "yumpkg"}


def provider_name(ctx: ReadContext) -> str:
    return ctx.config.providers.get("pkg") or _usual(ctx)


def open_manager(ctx: ReadContext) -> PackageManager:
    return for_platform(ctx, _MANAGERS)()


def for_platform(ctx: ReadContext, choices: Mapping[str, T]) -> T:
    configured = platform_providers(ctx, "pkg", choices)
    return choose_provider("pkg", configured, choices, lambda: _usual(ctx))


def is_replaced(ctx: ReadContext) -> bool:
    """Whether a user's module has packages of its own, of which apt and dnf know nothing."""
    return provider_name(ctx) not in _MANAGERS and is_overridden(ctx, "pkg.list_pkgs")


def require_platform(ctx: ReadContext, function: str) -> None:
    if is_replaced(ctx):
        raise CommandError(f"Your own pkg module has no function '{function}'")


def _usual(ctx: ReadContext) -> str:
    return _FAMILIES.get(ctx.grains.get("os_family", ""), "")
