"""Looking names up, and serial numbers for zones."""

import time
from typing import Any

from saltern.errors import ArgumentError
from saltern.host.process import which
from saltern.modules import dig
from saltern.modules.file.edits.text import terminated
from saltern.modules.file.textfile import TextFile
from saltern.modules.hosts import text as hosts_text
from saltern.registry import Context, execution
from saltern.registry.types import Names

execution("dnsutil.NS", effect="reads")(dig.name_servers)
execution("dnsutil.MX", effect="reads")(dig.mail_servers)
execution("dnsutil.SPF", effect="reads")(dig.senders)


@execution("dnsutil.A", effect="reads")
def ipv4_addresses(ctx: Context, host: str, nameserver: str | None = None) -> list[str]:
    """List a name's IPv4 addresses: by `dig` if it is installed, or else by the system's resolver.

    Example: salt ns1 dnsutil.A www.example.com
    """
    if nameserver or which("dig"):
        return dig.ipv4_addresses(ctx, host, nameserver)
    return _resolve(host, ipv6=False)


@execution("dnsutil.AAAA", effect="reads")
def ipv6_addresses(ctx: Context, host: str, nameserver: str | None = None) -> list[str]:
    """Do as `dnsutil.A`, for IPv6.

    Example: salt ns1 dnsutil.AAAA www.example.com
    """
    if nameserver or which("dig"):
        return dig.ipv6_addresses(ctx, host, nameserver)
    return _resolve(host, ipv6=True)


@execution("dnsutil.check_ip", effect="data")
def check_ip(ctx: Context, ip_addr: Any) -> bool:
    """Tell whether this is an IP address, with or without a prefix length.

    Example: salt ns1 dnsutil.check_ip 192.0.2.7
    """
    return dig.check_ip(ctx, ip_addr)


@execution("dnsutil.parse_hosts", effect="reads")
def parse_hosts(
    ctx: Context, hostsfile: str = "/etc/hosts", hosts: str | None = None
) -> dict[str, list[str]]:
    """Give the names of each address in a hosts file, or in the text `hosts`.

    Example: salt '*' dnsutil.parse_hosts
    """
    if not hosts:
        with open(hostsfile, encoding="utf-8", errors="replace") as file:
            hosts = file.read()
    names: dict[str, list[str]] = {}
    for line in hosts.splitlines():
        if words := line.partition("#")[0].split():
            names.setdefault(words[0], []).extend(words[1:])
    return names


@execution("dnsutil.hosts_append", effect="writes")
def hosts_append(
    ctx: Context, hostsfile: str = "/etc/hosts", ip_addr: str = "", entries: Names = ()
) -> str:
    """Add a line to a hosts file, with those of the names that the address lacks.

    Example: salt '*' dnsutil.hosts_append /etc/hosts 192.0.2.7 db,db.example.com
    """
    address, names = hosts_text.read_address(ip_addr), hosts_text.split_names(entries)
    if not names:
        raise ArgumentError("dnsutil.hosts_append needs 'entries'")
    with TextFile.locked(ctx, hostsfile) as file:
        if not (new := [n for n in names if n not in hosts_text.names_of(file.text, address)]):
            return f"No additional hosts were added to {hostsfile}"
        line = " ".join([address, *new])
        file.write(ctx, f"{terminated(file.text)}{line}\n")
    return f"The following line was added to {hostsfile}:\n{line}"


@execution("dnsutil.hosts_remove", effect="writes")
def hosts_remove(ctx: Context, hostsfile: str = "/etc/hosts", entries: Names = ()) -> None:
    """Remove names from a hosts file, and any line that is left without one.

    Example: salt '*' dnsutil.hosts_remove /etc/hosts db,db.example.com
    """
    with TextFile.locked(ctx, hostsfile) as file:
        text = file.require_text().text
        for name in entries:
            for address in hosts_text.addresses_of(text, name):
                text = hosts_text.without_name(text, address, name)
        if file.differs(text):
            file.write(ctx, text)


@execution("dnsutil.serial", effect="writes")
def serial(ctx: Context, zone: str = "", update: bool = False) -> str:
    """Give a zone's serial number, as YYYYMMDDnn. `update` advances it, and keeps it in a grain.

    Example: salt ns1 dnsutil.serial example.com update=True
    """
    grain = f"dnsserial_{zone}" if zone else "dnsserial"
    stored, today = str(ctx.grains.get(grain) or ""), time.strftime("%Y%m%d01")
    if not update:
        return stored or today
    advanced = str(max(int(stored) + 1 if stored.isdecimal() else 0, int(today)))
    ctx.call("grains.setval", grain, advanced)
    return advanced


def _resolve(host: str, ipv6: bool) -> list[str]:
    import socket

    family = socket.AF_INET6 if ipv6 else socket.AF_INET
    try:
        found = socket.getaddrinfo(host, None, family, socket.SOCK_STREAM)
    except (socket.gaierror, UnicodeError):
        return []
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))
