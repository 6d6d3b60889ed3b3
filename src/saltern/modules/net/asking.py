"""Reading a device's state."""

from typing import Any

from saltern.errors import ArgumentError
from saltern.modules.proxy.access import Reply, device_of, napalm_call, reshaped
from saltern.registry import Context, execution


@execution("net.connected", effect="reads", on="device")
def connected(ctx: Context) -> Reply:
    """Tell whether the session with the device is up.

    Example: salt 'edge*' net.connected
    """
    return {"out": device_of(ctx).ping()}


@execution("net.facts", effect="reads", on="device")
def facts(ctx: Context) -> Reply:
    """Give the device's vendor, model, serial number, version, uptime and interface names.

    Example: salt 'edge*' net.facts
    """
    return napalm_call(ctx, "get_facts")


@execution("net.environment", effect="reads", on="device")
def environment(ctx: Context) -> Reply:
    """Give the readings for fans, power, temperature, processors and memory.

    Example: salt 'edge*' net.environment
    """
    return napalm_call(ctx, "get_environment")


@execution("net.optics", effect="reads", on="device")
def optics(ctx: Context) -> Reply:
    """Give the power levels and the laser current of each optical interface.

    Example: salt 'edge*' net.optics
    """
    return napalm_call(ctx, "get_optics")


@execution("net.interfaces", effect="reads", on="device")
def interfaces(ctx: Context) -> Reply:
    """Give each interface's status, speed, MTU, MAC address and description.

    Example: salt 'edge*' net.interfaces
    """
    return napalm_call(ctx, "get_interfaces")


@execution("net.ipaddrs", effect="reads", on="device")
def ipaddrs(ctx: Context) -> Reply:
    """Give each interface's IPv4 and IPv6 addresses, with their prefix lengths.

    Example: salt 'edge*' net.ipaddrs
    """
    return napalm_call(ctx, "get_interfaces_ip")


@execution("net.arp", effect="reads", on="device")
def arp(ctx: Context, interface: str = "", ipaddr: str = "", macaddr: str = "") -> Reply:
    """List the ARP entries that fit every filter given.

    Example: salt 'edge*' net.arp interface=Ethernet1
    """
    return _filtered(napalm_call(ctx, "get_arp_table"), interface=interface, ip=ipaddr, mac=macaddr)


@execution("net.mac", effect="reads", on="device")
def mac(ctx: Context, address: str = "", interface: str = "", vlan: int = 0) -> Reply:
    """List the entries of the MAC address table that fit every filter given.

    Example: salt 'switch*' net.mac vlan=10
    """
    table = napalm_call(ctx, "get_mac_address_table")
    return _filtered(table, mac=address, interface=interface, vlan=vlan)


@execution("net.lldp", effect="reads", on="device")
def lldp(ctx: Context, interface: str = "") -> Reply:
    """Give the LLDP neighbours of each interface, or of one.

    Example: salt 'edge*' net.lldp interface=Ethernet1
    """
    reply = napalm_call(ctx, "get_lldp_neighbors_detail")
    return reshaped(reply, lambda out: {interface: out.get(interface)} if interface else out)


@execution(
    "net.cli",
    effect="writes",
    on="device",
    unsupported=("textfsm_parse", "textfsm_template", "textfsm_path"),
)
def cli(ctx: Context, *commands: Any, cli_kwargs: Any = None) -> Reply:
    """Run commands, and give the output of each. `cli_kwargs` go to the driver.

    Example: salt 'edge*' net.cli 'show version' 'show clock'
    """
    if not commands or not isinstance(cli_kwargs or {}, dict):
        raise ArgumentError("net.cli needs one command or more, and 'cli_kwargs' as a mapping")
    return napalm_call(ctx, "cli", **{"commands": list(map(str, commands)), **(cli_kwargs or {})})


@execution("net.ping", effect="reads", on="device")
def ping(
    ctx: Context,
    destination: str,
    source: str | None = None,
    ttl: int | None = None,
    timeout: int | None = None,
    size: int | None = None,
    count: int | None = None,
    vrf: str | None = None,
) -> Reply:
    """Ping from the device.

    Example: salt edge1 net.ping 192.0.2.7 count=3
    """
    options = {"source": source, "ttl": ttl, "timeout": timeout, "size": size, "count": count}
    return napalm_call(ctx, "ping", destination=destination, vrf=vrf, **options)


@execution("net.traceroute", effect="reads", on="device")
def traceroute(
    ctx: Context,
    destination: str,
    source: str | None = None,
    ttl: int | None = None,
    timeout: int | None = None,
    vrf: str | None = None,
) -> Reply:
    """Trace the route from the device.

    Example: salt edge1 net.traceroute 192.0.2.7 vrf=mgmt
    """
    options = {"source": source, "ttl": ttl, "timeout": timeout, "vrf": vrf}
    return napalm_call(ctx, "traceroute", destination=destination, **options)


@execution("net.config", effect="reads", on="device")
def config(ctx: Context, source: str | None = None) -> Reply:
    """Give the running, startup and candidate configurations, or the one that `source` names.

    Example: salt edge1 net.config source=running
    """
    if source not in (None, "all", "running", "startup", "candidate"):
        raise ArgumentError(f"'source' must be running, startup or candidate, not {source!r}")
    return napalm_call(ctx, "get_config", retrieve=source)


def _filtered(reply: Reply, **wanted: Any) -> Reply:
    filters = [(key, value) for key, value in wanted.items() if value]
    return reshaped(reply, lambda rows: [r for r in rows if all(r.get(k) == v for k, v in filters)])
