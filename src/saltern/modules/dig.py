"""DNS records, as the `dig` program finds them. A server that does not answer gives none."""

from typing import Any

from saltern.errors import ArgumentError
from saltern.host.process import run
from saltern.host.readiness import find_tool
from saltern.logs import Log
from saltern.registry import Context, execution

log = Log(__name__)


@execution("dig.A", "dig.a", effect="reads")
def ipv4_addresses(ctx: Context, host: str, nameserver: str | None = None) -> list[str]:
    """List a name's IPv4 addresses.

    Example: salt ns1 dig.A www.example.com nameserver=192.0.2.53
    """
    return [each for each in _records(host, "A", nameserver) if check_ip(ctx, each)]


@execution("dig.AAAA", "dig.aaaa", effect="reads")
def ipv6_addresses(ctx: Context, host: str, nameserver: str | None = None) -> list[str]:
    """List a name's IPv6 addresses.

    Example: salt ns1 dig.AAAA www.example.com
    """
    return [each for each in _records(host, "AAAA", nameserver) if check_ip(ctx, each)]


@execution("dig.CNAME", "dig.cname", effect="reads")
def canonical_name(ctx: Context, host: str, nameserver: str | None = None) -> str:
    """Give the name that an alias stands for; "" if it is not an alias.

    Example: salt ns1 dig.CNAME www.example.com
    """
    return "\n".join(_records(host, "CNAME", nameserver))


@execution("dig.PTR", "dig.ptr", effect="reads")
def names_of(ctx: Context, host: str, nameserver: str | None = None) -> list[str]:
    """List the names of an address.

    Example: salt ns1 dig.PTR 192.0.2.7
    """
    from ipaddress import ip_address

    try:
        return _records(ip_address(host).reverse_pointer, "PTR", nameserver)
    except ValueError:
        raise ArgumentError(f"'{host}' is not an IP address") from None


@execution("dig.TXT", "dig.txt", effect="reads")
def texts(ctx: Context, host: str, nameserver: str | None = None) -> list[str]:
    """List a name's text records, each in its quotes.

    Example: salt ns1 dig.TXT example.com
    """
    return _records(host, "TXT", nameserver)


@execution("dig.NS", "dig.ns", effect="reads")
def name_servers(
    ctx: Context, domain: str, resolve: bool = True, nameserver: str | None = None
) -> list[str]:
    """List the addresses of a domain's name servers or, with `resolve=False`, their names.

    Example: salt ns1 dig.NS example.com
    """
    names = _records(domain, "NS", nameserver)
    if not resolve:
        return names
    return [address for name in names for address in ipv4_addresses(ctx, name, nameserver)]


@execution("dig.MX", "dig.mx", effect="reads")
def mail_servers(
    ctx: Context, domain: str, resolve: bool = False, nameserver: str | None = None
) -> list[list[str]]:
    """List a domain's mail servers, as a preference and a name or, with `resolve`, an address.

    Example: salt ns1 dig.MX example.com
    """
    pairs = [line.split() for line in _records(domain, "MX", nameserver) if " " in line]
    if not resolve:
        return pairs
    return [[rank, a] for rank, name in pairs for a in ipv4_addresses(ctx, name, nameserver)[:1]]


@execution("dig.SPF", "dig.spf", effect="reads")
def senders(
    ctx: Context, domain: str, record: str = "SPF", nameserver: str | None = None
) -> list[str]:
    """List the networks in a domain's SPF policy, following its includes and redirects.

    Example: salt ns1 dig.SPF example.com
    """
    seen: set[str] = set()

    def networks(name: str) -> list[str]:
        if name in seen or "%" in name:  # a loop, or a macro that needs a message to expand
            return []
        seen.add(name)
        found = []
        for term in _policy(name, record, nameserver):
            mechanism, _, value = term.lstrip("+~").replace("=", ":", 1).partition(":")
            if mechanism in ("include", "redirect"):
                found += networks(value)
            elif mechanism in ("ip4", "ip6") and check_ip(ctx, value):
                found.append(value)
        return found

    return networks(domain)


@execution("dig.check_ip", effect="data")
def check_ip(ctx: Context, addr: Any) -> bool:
    """Tell whether this is an IP address, with or without a prefix length.

    Example: salt ns1 dig.check_ip 192.0.2.0/24
    """
    from ipaddress import ip_interface

    try:
        found = ip_interface(str(addr))
    except ValueError:
        return False
    return found.network.prefixlen >= (1 if found.version == 4 else 8)


def _policy(domain: str, kind: str, nameserver: str | None) -> list[str]:
    records = _records(domain, kind, nameserver)
    if not records and kind == "SPF":
        records = _records(domain, "TXT", nameserver)
    policies = (record.replace('" "', "").strip('"').split() for record in records)
    return next((terms[1:] for terms in policies if terms[:1] == ["v=spf1"]), [])


def _records(name: str, kind: str, nameserver: str | None) -> list[str]:
    for word in (name, kind, nameserver or "default"):
        if not word or word[0] in "-+@" or not word.isprintable() or " " in word:
            raise ArgumentError(f"{word!r} is not a name that DNS can have")
    server = [f"@{nameserver}"] if nameserver else []
    finished = run([find_tool("dig"), *server, "+short", "-q", name, "-t", kind])
    if finished.retcode:
        words = (finished.stderr or finished.stdout).strip()
        log.warning("dig cannot look up the %s records of %s: %s", kind, name, words)
        return []
    return [line for line in finished.stdout.splitlines() if line and not line.startswith(";")]
