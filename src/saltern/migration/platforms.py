"""Whether Saltern has the providers that a host's states need, judged by its grains."""

from collections.abc import Collection, Iterator

from msgspec.structs import replace

from saltern.errors import SalternError
from saltern.migration.findings import Finding
from saltern.registry import Context
from saltern.registry.overrides import is_overridden

_UNSUPPORTED_KERNELS = ("Windows", "Darwin", "SunOS", "AIX")
# Salt's providers of `service`, by `os_family` or `init`. A minion detects the others itself.
_SERVICE_PROVIDERS = {
    "FreeBSD": "freebsdservice",
    "NetBSD": "netbsdservice",
    "OpenBSD": "openbsdrcctl",
    "Alpine": "gentoo_service",
    "Gentoo": "gentoo_service",
    "runit": "runit",
    "upstart": "upstart_service",
}


def missing_providers(ctx: Context, state_modules: Collection[str]) -> Iterator[Finding]:
    grains = ctx.grains
    family = str(grains.get("os_family") or grains.get("os") or "a host with no os_family grain")
    if (kernel := grains.get("kernel")) in _UNSUPPORTED_KERNELS:
        yield Finding("provider", f"for {kernel}", "Saltern does not run on this system.")
        return
    if {"pkg", "pkgrepo"} & set(state_modules) and not _has_packages(ctx):
        yield Finding("provider", f"of pkg for {family}")
    if "service" in state_modules and not _has_services(ctx):
        yield Finding("provider", f"of service for {family}")


def _has_packages(ctx: Context) -> bool:
    try:
        if not is_overridden(ctx, "pkg.list_pkgs"):
            from saltern.modules.pkg.provider import open_manager

            open_manager(ctx.read_only)
        return ctx.find("pkg.install", internal=True) is not None
    except (SalternError, ImportError):
        return False


def _has_services(ctx: Context) -> bool:
    init, family = (str(ctx.grains.get(key)) for key in ("init", "os_family"))
    usual = _SERVICE_PROVIDERS.get(init) or _SERVICE_PROVIDERS.get(family)
    providers = {"service": usual if usual and init != "systemd" else "systemd"}
    chosen = Context(replace(ctx.config, providers=providers | ctx.config.providers), ctx.node)
    chosen.grains = ctx.grains
    try:
        if not is_overridden(ctx, "service.start"):
            from saltern.modules.service.provider import open_services

            open_services(chosen.read_only)
        return ctx.find("service.start", internal=True) is not None
    except (SalternError, ImportError):
        return False
