"""Choosing the platform's init system."""

import os
from collections.abc import Callable

from saltern.host.process import which
from saltern.host.providers import choose_provider
from saltern.host.tools import systemd_is_running
from saltern.modules.service.interface import ServiceManager
from saltern.modules.service.systemd import Systemd
from saltern.modules.service.sysv import DebianSysV, RedHatSysV
from saltern.registry import ReadContext
from saltern.registry.overrides import platform_providers

_PROVIDERS: dict[str, Callable[[], ServiceManager]] = {
    "systemd": Systemd,
    "systemd_service": Systemd,
    "debian_service": DebianSysV,
    "rh_service": RedHatSysV,
}


def open_services(ctx: ReadContext) -> ServiceManager:
    """Get it with `ctx.shared(open_services)`."""
    configured = platform_providers(ctx, "service", _PROVIDERS)
    return choose_provider("service", configured, _PROVIDERS, _detect)()


def provider_name(ctx: ReadContext) -> str:
    return ctx.config.providers.get("service") or _detect()


def _detect() -> str:
    sysv_runs = any(map(os.path.exists, ("/run/initctl", "/dev/initctl")))
    if systemd_is_running() or (which("systemctl") and not sysv_runs):
        return "systemd"
    if which("update-rc.d"):
        return "debian_service"
    return "rh_service" if which("chkconfig") else ""
