"""Which system of network configuration this host has."""

import os
from glob import glob

from saltern.host.process import which
from saltern.host.providers import choose_provider
from saltern.host.readiness import NotReadyError
from saltern.modules.ip.ifcfg import Ifcfg
from saltern.modules.ip.ifupdown import Ifupdown
from saltern.modules.ip.interface import Edits, Provider, etc
from saltern.modules.ip.netplan import Netplan
from saltern.modules.ip.network_manager import NetworkManager
from saltern.registry import Context

# By the names of Salt's modules.
_PROVIDERS: dict[str, type[Provider]] = {
    "netplan_ip": Netplan,
    "rh_ip": Ifcfg,
    "debian_ip": Ifupdown,
    "nm_ip": NetworkManager,
}


def provider(ctx: Context, pending: Edits | None = None) -> Provider:
    """Not kept for the job, since a state may install another system."""
    return choose_provider("ip", ctx.config.providers, _PROVIDERS, _detect)(pending)


def _detect() -> str:
    if which("netplan") and glob(etc("netplan/*.yaml")):
        return "netplan_ip"
    if which("ifup") and os.path.isdir(etc("sysconfig/network-scripts")):
        return "rh_ip"
    if which("ifup") and os.path.isdir(etc("network")):
        return "debian_ip"
    if which("nmcli"):
        return "nm_ip"
    if which("netplan"):
        return "netplan_ip"
    raise NotReadyError(
        "This system has no provider for ip. Looked for netplan, nmcli, and ifup with "
        f"{etc('sysconfig/network-scripts')} or {etc('network')}"
    )
