"""Choosing the platform's package manager."""

from pkgutil import resolve_name

from msgspec import Struct

from saltern.errors import CommandError
from saltern.host.process import which
from saltern.host.providers import choose_provider, providers_for
from saltern.modules.pkg.interface import PackageManager, Repositories
from saltern.registry import ReadContext
from saltern.registry.overrides import is_overridden, platform_providers


class _Provider(Struct, frozen=True):
    """The classes are named, not imported, so that a host loads only its own."""

    programs: tuple[str, ...]
    manager: str
    repositories: str


_PROVIDERS = {
    "aptpkg": _Provider(("apt-get",), "apt.manager:Apt", "apt.repositories:AptRepositories"),
    "zypperpkg": _Provider(("zypper",), "rpm.zypper:Zypper", "rpm.repositories:ZypperRepositories"),
    "yumpkg": _Provider(("dnf", "dnf5", "yum"), "rpm.dnf:Dnf", "rpm.repositories:DnfRepositories"),
    "pacmanpkg": _Provider(
        ("pacman",), "pacman.manager:Pacman", "pacman.config:PacmanRepositories"
    ),
    "apkpkg": _Provider(("apk",), "apk.manager:Apk", "apk.repositories:ApkRepositories"),
    "pkgng": _Provider(
        ("pkg-static",), "freebsd.manager:Pkg", "freebsd.repositories:PkgRepositories"
    ),
}


def provider_name(ctx: ReadContext) -> str:
    return ctx.config.providers.get("pkg") or _detect(ctx)


def open_manager(ctx: ReadContext) -> PackageManager:
    manager: PackageManager = resolve_name(f"{__package__}.{_chosen(ctx).manager}")()
    return manager


def open_repositories(ctx: ReadContext, function: str) -> Repositories:
    require_platform(ctx, function)
    repositories: Repositories = resolve_name(f"{__package__}.{_chosen(ctx).repositories}")(ctx)
    return repositories


def is_replaced(ctx: ReadContext) -> bool:
    """Whether a user's module has packages of its own, of which the platform knows nothing."""
    return provider_name(ctx) not in _PROVIDERS and is_overridden(ctx, "pkg.list_pkgs")


def require_platform(ctx: ReadContext, function: str) -> None:
    if is_replaced(ctx):
        raise CommandError(f"Your own pkg module has no function '{function}'")


def _chosen(ctx: ReadContext) -> _Provider:
    configured = platform_providers(ctx, "pkg", _PROVIDERS)
    programs = ", ".join(program for each in _PROVIDERS.values() for program in each.programs)
    looked_for = f"a known os_family (it is {ctx.grains.get('os_family')!r}), and for {programs}"
    return choose_provider("pkg", configured, _PROVIDERS, lambda: _detect(ctx), looked_for)


def _detect(ctx: ReadContext) -> str:
    """The family comes first, as a host may have another's tools for building images."""
    if usual := providers_for(ctx.grains)["pkg"]:
        return usual
    if is_overridden(ctx, "pkg.list_pkgs"):
        return ""
    return next((name for name, each in _PROVIDERS.items() if any(map(which, each.programs))), "")
