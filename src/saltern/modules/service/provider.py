"""Choosing the platform's init system."""

import os
from collections.abc import Callable, Iterator

from saltern.host.process import which
from saltern.host.providers import choose_provider, is_freebsd
from saltern.host.tools import systemd_is_running
from saltern.modules.service.freebsd import FreeBsdRc
from saltern.modules.service.interface import ServiceManager
from saltern.modules.service.openrc import OpenRC
from saltern.modules.service.systemd import Systemd
from saltern.modules.service.sysv import DebianSysV, RedHatSysV
from saltern.registry import ReadContext
from saltern.registry.overrides import platform_providers

_PROVIDERS: dict[str, Callable[[], ServiceManager]] = {
    "systemd": Systemd,
    "systemd_service": Systemd,
    "debian_service": DebianSysV,
    "rh_service": RedHatSysV,
    "openrc": OpenRC,
    "gentoo_service": OpenRC,
    "freebsdservice": FreeBsdRc,
}
_LOOKED_FOR = "FreeBSD's rc, systemctl, rc-service (OpenRC), update-rc.d and chkconfig"


def open_services(ctx: ReadContext) -> ServiceManager:
    """Get it with `ctx.shared(open_services)`."""
    configured = platform_providers(ctx, "service", _PROVIDERS)
    make = choose_provider("service", configured, _PROVIDERS, lambda: _detect(ctx), _LOOKED_FOR)
    if isinstance(manager := make(), Systemd):
        manager.later = lambda: _later_services(ctx)
    return manager


def provider_name(ctx: ReadContext) -> str:
    return ctx.config.providers.get("service") or _detect(ctx)


def _later_services(ctx: ReadContext) -> Iterator[str]:
    if run := ctx.state and ctx.state.run:
        for chunk in run.chunks:
            if chunk.module == "service" and chunk.tag not in run.results:
                yield str(chunk.name)


def _detect(ctx: ReadContext) -> str:
    """What runs comes before what is only installed."""
    if is_freebsd(ctx.grains):
        return "freebsdservice"
    if os.path.exists("/run/openrc/softlevel") and not systemd_is_running():
        return "openrc"
    sysv_runs = any(map(os.path.exists, ("/run/initctl", "/dev/initctl")))
    if systemd_is_running() or (which("systemctl") and not sysv_runs):
        return "systemd"
    if which("update-rc.d"):
        return "debian_service"
    if which("chkconfig"):
        return "rh_service"
    return "openrc" if which("rc-service") else ""
