"""Where a master is."""

from msgspec import Struct

from saltern.errors import ConfigError

DEFAULT_PUBLISH_PORT = 4505


class Address(Struct, frozen=True):
    host: str
    port: int  # of the door
    link_port: int | None = None  # None: use the one that the door names

    def __str__(self) -> str:
        return endpoint(self.host, self.port)


def endpoint(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def peer_ip(address: str) -> str:
    """A listener on `::` sees an IPv4 peer as ::ffff:192.0.2.1."""
    return address.removeprefix("::ffff:") if "." in address else address


def parse_addresses(
    masters: str | list[str], port: int, publish_port: int = DEFAULT_PUBLISH_PORT
) -> list[Address]:
    """Read Salt's `master` setting: `host`, `host:port`, `[ipv6]:port`, or a list of them."""
    link_port = None if publish_port == DEFAULT_PUBLISH_PORT else publish_port
    entries = [masters] if isinstance(masters, str) else masters
    if not entries:
        raise ConfigError("master: expected at least one host")
    return list(dict.fromkeys(Address(*_split(entry, port), link_port) for entry in entries))


def _split(entry: str, default_port: int) -> tuple[str, int]:
    host, port = entry.strip(), ""
    if host.startswith("["):
        host, _, port = host[1:].partition("]")
        port = port.removeprefix(":")
    elif host.count(":") == 1:
        host, port = host.split(":")
    if not host or (port and not (port.isdecimal() and 0 < int(port) < 65536)):
        raise ConfigError(f"master: expected a host or host:port, got {entry!r}")
    return host, int(port or default_port)
