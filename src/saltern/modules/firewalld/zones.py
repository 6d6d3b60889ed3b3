"""What one zone allows, and whose traffic it gets. Where `zone` is optional, it is the default."""

from saltern.modules._guarding import guarded
from saltern.modules.firewalld.client import Zones, ask, change, option, parse_zones, unbinding
from saltern.registry import Context, execution

FORWARD_KEYS = {
    "port": "Source port",
    "proto": "Protocol",
    "toport": "Destination port",
    "toaddr": "Destination address",
}


@execution("firewalld.list_all", effect="reads")
def list_all(ctx: Context, zone: str | None = None, permanent: bool = True) -> Zones:
    """Give a zone's settings.

    Example: salt '*' firewalld.list_all public
    """
    return parse_zones(ask("--list-all", zone=zone, permanent=permanent))


@execution("firewalld.list_services", effect="reads")
def list_services(ctx: Context, zone: str | None = None, permanent: bool = True) -> list[str]:
    """List the services that a zone allows.

    Example: salt '*' firewalld.list_services public
    """
    return ask("--list-services", zone=zone, permanent=permanent).split()


@execution("firewalld.add_service", effect="writes")
def add_service(ctx: Context, service: str, zone: str | None = None, permanent: bool = True) -> str:
    """Allow a service in a zone.

    Example: salt '*' firewalld.add_service https public
    """
    return change(ctx, option("add-service", service), zone=zone, permanent=permanent)


@execution("firewalld.remove_service", effect="writes")
def remove_service(
    ctx: Context, service: str, zone: str | None = None, permanent: bool = True
) -> str:
    """Stop allowing a service in a zone.

    Example: salt '*' firewalld.remove_service https public
    """
    return change(ctx, option("remove-service", service), zone=zone, permanent=permanent)


@execution("firewalld.get_masquerade", effect="reads")
def get_masquerade(ctx: Context, zone: str | None = None, permanent: bool = True) -> bool:
    """Tell whether a zone masquerades.

    Example: salt '*' firewalld.get_masquerade external
    """
    (settings,) = list_all(ctx, zone, permanent).values()
    return settings["masquerade"] == ["yes"]


@execution("firewalld.add_masquerade", effect="writes")
def add_masquerade(ctx: Context, zone: str | None = None, permanent: bool = True) -> str:
    """Turn a zone's masquerading on.

    Example: salt '*' firewalld.add_masquerade external
    """
    return change(ctx, "--add-masquerade", zone=zone, permanent=permanent)


@execution("firewalld.remove_masquerade", effect="writes")
def remove_masquerade(ctx: Context, zone: str | None = None, permanent: bool = True) -> str:
    """Turn a zone's masquerading off.

    Example: salt '*' firewalld.remove_masquerade external
    """
    return change(ctx, "--remove-masquerade", zone=zone, permanent=permanent)


@execution("firewalld.list_ports", effect="reads")
def list_ports(ctx: Context, zone: str, permanent: bool = True) -> list[str]:
    """List the ports that a zone allows.

    Example: salt '*' firewalld.list_ports public
    """
    return ask("--list-ports", zone=zone, permanent=permanent).split()


@execution("firewalld.add_port", effect="writes")
def add_port(
    ctx: Context, zone: str, port: str, permanent: bool = True, force_masquerade: bool = False
) -> str:
    """Allow a port, or a range, in a zone.

    Example: salt '*' firewalld.add_port public 443/tcp
    """
    if force_masquerade:
        add_masquerade(ctx, zone, permanent)
    return change(ctx, option("add-port", port), zone=zone, permanent=permanent)


@execution("firewalld.remove_port", effect="writes")
def remove_port(ctx: Context, zone: str, port: str, permanent: bool = True) -> str:
    """Stop allowing a port in a zone.

    Example: salt '*' firewalld.remove_port public 443/tcp
    """
    return change(ctx, option("remove-port", port), zone=zone, permanent=permanent)


@execution("firewalld.list_port_fwd", effect="reads")
def list_port_fwd(ctx: Context, zone: str, permanent: bool = True) -> list[dict[str, str]]:
    """List the ports that a zone forwards.

    Example: salt '*' firewalld.list_port_fwd public
    """
    forwards = []
    for line in ask("--list-forward-ports", zone=zone, permanent=permanent).split():
        fields = (field.partition("=") for field in line.split(":", 3))  # IPv6 has colons too
        forwards.append({FORWARD_KEYS[key]: value for key, _, value in fields})
    return forwards


@execution("firewalld.add_port_fwd", effect="writes")
def add_port_fwd(
    ctx: Context,
    zone: str,
    src: str,
    dest: str,
    proto: str = "tcp",
    dstaddr: str = "",
    permanent: bool = True,
    force_masquerade: bool = False,
) -> str:
    """Forward a port to another, on this host or on `dstaddr`.

    Example: salt '*' firewalld.add_port_fwd public 80 8080
    """
    if force_masquerade:
        add_masquerade(ctx, zone, permanent)
    forward = f"port={src}:proto={proto}:toport={dest}:toaddr={dstaddr}"
    return change(ctx, option("add-forward-port", forward), zone=zone, permanent=permanent)


@execution("firewalld.remove_port_fwd", effect="writes")
def remove_port_fwd(
    ctx: Context,
    zone: str,
    src: str,
    dest: str,
    proto: str = "tcp",
    dstaddr: str = "",
    permanent: bool = True,
) -> str:
    """Stop forwarding a port.

    Example: salt '*' firewalld.remove_port_fwd public 80 8080
    """
    forward = f"port={src}:proto={proto}:toport={dest}:toaddr={dstaddr}"
    return change(ctx, option("remove-forward-port", forward), zone=zone, permanent=permanent)


@execution("firewalld.list_icmp_block", effect="reads")
def list_icmp_block(ctx: Context, zone: str, permanent: bool = True) -> list[str]:
    """List the ICMP types that a zone blocks.

    Example: salt '*' firewalld.list_icmp_block public
    """
    return ask("--list-icmp-blocks", zone=zone, permanent=permanent).split()


@execution("firewalld.block_icmp", effect="writes")
def block_icmp(ctx: Context, zone: str, icmp: str, permanent: bool = True) -> str:
    """Block an ICMP type in a zone.

    Example: salt '*' firewalld.block_icmp public echo-request
    """
    return change(ctx, option("add-icmp-block", icmp), zone=zone, permanent=permanent)


@execution("firewalld.allow_icmp", effect="writes")
def allow_icmp(ctx: Context, zone: str, icmp: str, permanent: bool = True) -> str:
    """Stop blocking an ICMP type in a zone.

    Example: salt '*' firewalld.allow_icmp public echo-request
    """
    return change(ctx, option("remove-icmp-block", icmp), zone=zone, permanent=permanent)


@execution("firewalld.get_interfaces", effect="reads")
def get_interfaces(ctx: Context, zone: str, permanent: bool = True) -> list[str]:
    """List a zone's interfaces.

    Example: salt '*' firewalld.get_interfaces internal
    """
    return ask("--list-interfaces", zone=zone, permanent=permanent).split()


@execution("firewalld.add_interface", effect="writes")
def add_interface(ctx: Context, zone: str, interface: str, permanent: bool = True) -> str:
    """Add an interface to a zone.

    Example: salt '*' firewalld.add_interface internal eth1
    """
    with guarded(ctx, f"the zone of {interface}", lambda: unbinding(interface)):
        return change(ctx, option("add-interface", interface), zone=zone, permanent=permanent)


@execution("firewalld.remove_interface", effect="writes")
def remove_interface(ctx: Context, zone: str, interface: str, permanent: bool = True) -> str:
    """Remove an interface from a zone.

    Example: salt '*' firewalld.remove_interface internal eth1
    """
    return change(ctx, option("remove-interface", interface), zone=zone, permanent=permanent)


@execution("firewalld.get_sources", effect="reads")
def get_sources(ctx: Context, zone: str, permanent: bool = True) -> list[str]:
    """List a zone's sources.

    Example: salt '*' firewalld.get_sources internal
    """
    return ask("--list-sources", zone=zone, permanent=permanent).split()


@execution("firewalld.add_source", effect="writes")
def add_source(ctx: Context, zone: str, source: str, permanent: bool = True) -> str:
    """Add a source address or network to a zone.

    Example: salt '*' firewalld.add_source internal 192.0.2.0/24
    """
    return change(ctx, option("add-source", source), zone=zone, permanent=permanent)


@execution("firewalld.remove_source", effect="writes")
def remove_source(ctx: Context, zone: str, source: str, permanent: bool = True) -> str:
    """Remove a source address or network from a zone.

    Example: salt '*' firewalld.remove_source internal 192.0.2.0/24
    """
    return change(ctx, option("remove-source", source), zone=zone, permanent=permanent)


@execution("firewalld.get_rich_rules", effect="reads")
def get_rich_rules(ctx: Context, zone: str, permanent: bool = True) -> list[str]:
    """List a zone's rich rules.

    Example: salt '*' firewalld.get_rich_rules public
    """
    return ask("--list-rich-rules", zone=zone, permanent=permanent).splitlines()


@execution("firewalld.add_rich_rule", effect="writes")
def add_rich_rule(ctx: Context, zone: str, rule: str, permanent: bool = True) -> str:
    """Add a rich rule to a zone.

    Example: salt '*' firewalld.add_rich_rule public 'rule protocol value=gre accept'
    """
    return change(ctx, option("add-rich-rule", rule), zone=zone, permanent=permanent)


@execution("firewalld.remove_rich_rule", effect="writes")
def remove_rich_rule(ctx: Context, zone: str, rule: str, permanent: bool = True) -> str:
    """Remove a rich rule from a zone.

    Example: salt '*' firewalld.remove_rich_rule public 'rule protocol value=gre accept'
    """
    return change(ctx, option("remove-rich-rule", rule), zone=zone, permanent=permanent)
