"""The state of FreeBSD's own package repository."""

from saltern.registry import Plan, ReadContext, state
from saltern.states.pkgrepo import managed


@state("pkgng.update_packaging_site")
def update_packaging_site(ctx: ReadContext, name: str) -> Plan:
    """Keep the repository called FreeBSD at this address.

    Example:
        https://pkg.example.com/FreeBSD:14:amd64/latest:
          pkgng.update_packaging_site
    """
    # Only an address that starts with pkg+ is looked up in the DNS's SRV records.
    mirror_type = "srv" if name.startswith("pkg+") else "none"
    return managed(ctx, "FreeBSD", url=name, mirror_type=mirror_type)
