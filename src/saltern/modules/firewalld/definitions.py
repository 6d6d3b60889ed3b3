"""The daemon as a whole, and the zones and services that it knows."""

from saltern.modules.firewalld.client import Zones, ask, change, option, parse_zones
from saltern.registry import Context, execution


@execution("firewalld.version", effect="reads")
def version(ctx: Context) -> str:
    """Give the version of firewalld.

    Example: salt '*' firewalld.version
    """
    return ask("--version")


@execution("firewalld.reload_rules", effect="writes")
def reload_rules(ctx: Context) -> str:
    """Load the permanent settings, and drop those that were set only at run time.

    Example: salt '*' firewalld.reload_rules
    """
    return change(ctx, "--reload")


@execution("firewalld.make_permanent", effect="writes")
def make_permanent(ctx: Context) -> str:
    """Store the running settings as the permanent ones.

    Example: salt '*' firewalld.make_permanent
    """
    return change(ctx, "--runtime-to-permanent")


@execution("firewalld.default_zone", effect="reads")
def default_zone(ctx: Context) -> str:
    """Give the zone of the interfaces that are in no other.

    Example: salt '*' firewalld.default_zone
    """
    return ask("--get-default-zone")


@execution("firewalld.set_default_zone", effect="writes")
def set_default_zone(ctx: Context, zone: str) -> str:
    """Make a zone the default, now and permanently.

    Example: salt '*' firewalld.set_default_zone dmz
    """
    return change(ctx, option("set-default-zone", zone))


@execution("firewalld.list_zones", effect="reads")
def list_zones(ctx: Context, permanent: bool = True) -> Zones:
    """Give the settings of every zone.

    Example: salt '*' firewalld.list_zones
    """
    return parse_zones(ask("--list-all-zones", permanent=permanent))


@execution("firewalld.get_zones", effect="reads")
def get_zones(ctx: Context, permanent: bool = True) -> list[str]:
    """List the zones.

    Example: salt '*' firewalld.get_zones
    """
    return ask("--get-zones", permanent=permanent).split()


@execution("firewalld.get_services", effect="reads")
def get_services(ctx: Context, permanent: bool = True) -> list[str]:
    """List the services that a zone can allow.

    Example: salt '*' firewalld.get_services
    """
    return ask("--get-services", permanent=permanent).split()


@execution("firewalld.get_icmp_types", effect="reads")
def get_icmp_types(ctx: Context, permanent: bool = True) -> list[str]:
    """List the ICMP types that a zone can block.

    Example: salt '*' firewalld.get_icmp_types
    """
    return ask("--get-icmptypes", permanent=permanent).split()


@execution("firewalld.new_zone", effect="writes")
def new_zone(ctx: Context, zone: str, restart: bool = True) -> str:
    """Create a zone, and with `restart` reload.

    Example: salt '*' firewalld.new_zone backend
    """
    return _define(ctx, option("new-zone", zone), restart)


@execution("firewalld.delete_zone", effect="writes")
def delete_zone(ctx: Context, zone: str, restart: bool = True) -> str:
    """Delete a zone, and with `restart` reload.

    Example: salt '*' firewalld.delete_zone backend
    """
    return _define(ctx, option("delete-zone", zone), restart)


@execution("firewalld.new_service", effect="writes")
def new_service(ctx: Context, name: str, restart: bool = True) -> str:
    """Create a service, and with `restart` reload.

    Example: salt '*' firewalld.new_service webapp
    """
    return _define(ctx, option("new-service", name), restart)


@execution("firewalld.delete_service", effect="writes")
def delete_service(ctx: Context, name: str, restart: bool = True) -> str:
    """Delete a service, and with `restart` reload.

    Example: salt '*' firewalld.delete_service webapp
    """
    return _define(ctx, option("delete-service", name), restart)


@execution("firewalld.get_service_ports", effect="reads")
def get_service_ports(ctx: Context, service: str) -> list[str]:
    """List a service's ports.

    Example: salt '*' firewalld.get_service_ports webapp
    """
    return ask(option("service", service), "--get-ports", permanent=True).split()


@execution("firewalld.add_service_port", effect="writes")
def add_service_port(ctx: Context, service: str, port: str) -> str:
    """Add a port to a service.

    Example: salt '*' firewalld.add_service_port webapp 8080/tcp
    """
    return change(ctx, option("service", service), option("add-port", port), permanent=True)


@execution("firewalld.remove_service_port", effect="writes")
def remove_service_port(ctx: Context, service: str, port: str) -> str:
    """Remove a port from a service.

    Example: salt '*' firewalld.remove_service_port webapp 8080/tcp
    """
    return change(ctx, option("service", service), option("remove-port", port), permanent=True)


@execution("firewalld.get_service_protocols", effect="reads")
def get_service_protocols(ctx: Context, service: str) -> list[str]:
    """List a service's protocols.

    Example: salt '*' firewalld.get_service_protocols webapp
    """
    return ask(option("service", service), "--get-protocols", permanent=True).split()


@execution("firewalld.add_service_protocol", effect="writes")
def add_service_protocol(ctx: Context, service: str, protocol: str) -> str:
    """Add a protocol to a service.

    Example: salt '*' firewalld.add_service_protocol webapp gre
    """
    return change(ctx, option("service", service), option("add-protocol", protocol), permanent=True)


@execution("firewalld.remove_service_protocol", effect="writes")
def remove_service_protocol(ctx: Context, service: str, protocol: str) -> str:
    """Remove a protocol from a service.

    Example: salt '*' firewalld.remove_service_protocol webapp gre
    """
    return change(
        ctx, option("service", service), option("remove-protocol", protocol), permanent=True
    )


def _define(ctx: Context, action: str, reload: bool) -> str:
    said = change(ctx, action, permanent=True)
    return reload_rules(ctx) if reload else said
