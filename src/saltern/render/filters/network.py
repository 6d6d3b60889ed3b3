"""Filters for IP and MAC addresses. Most take one address, or a list and keep what fits."""

import os
from collections.abc import Callable, Iterable, Mapping
from ipaddress import ip_address, ip_interface, ip_network
from types import GeneratorType
from typing import Any

from saltern.errors import ArgumentError, CommandError

MAX_HOSTS = 1 << 20
_MANY = (list, tuple, GeneratorType)

# The words of `options`, and the attribute of an address that each one asks for.
_TRAITS = {
    word: attribute
    for attribute, words in {
        "is_link_local": "link-local linklocal ll link_local",
        "is_loopback": "loopback lo",
        "is_multicast": "multicast",
        "is_private": "private",
        "is_reserved": "reserved",
        "is_site_local": "site-local sl site_local",
        "is_unspecified": "unspecified",
    }.items()
    for word in words.split()
}


def _has(address: Any, option: str) -> bool:
    if option in ("global", "public"):
        return not address.is_private
    return option not in _TRAITS or getattr(address, _TRAITS[option], False)


def _normal(value: Any, options: str | None, version: int | None) -> str | None:
    """The usual spelling of an address, with or without a prefix, if it is of the kind asked."""
    for parse in (ip_address, ip_interface):
        try:
            address = parse(value)
        except ValueError:
            continue
        fits = all(_has(address, option.strip()) for option in (options or "").split(","))
        return str(address) if fits and version in (None, address.version) else None
    return None


def _select(value: Any, options: str | None, version: int | None) -> Any:
    if not isinstance(value, _MANY):
        return _normal(value, options, version) if isinstance(value, str | bytes) else None
    kept = [normal for item in value if (normal := _normal(item, options, version))]
    return sorted(kept, key=lambda address: ":" in address)  # IPv4 first, as in Salt


def _for_each(convert: Callable[[str], Any]) -> Callable[..., Any]:
    def apply(value: Any, options: str | None = None, version: int | None = None) -> Any:
        if not (kept := _select(value, options, version)):
            return None
        return [convert(each) for each in kept] if isinstance(kept, list) else convert(kept)

    return apply


def is_ip(value: Any, options: str | None = None) -> bool:
    return _normal(value, options, None) is not None


def is_ipv4(value: Any, options: str | None = None) -> bool:
    return _normal(value, options, 4) is not None


def is_ipv6(value: Any, options: str | None = None) -> bool:
    return _normal(value, options, 6) is not None


def ipaddr(value: Any, options: str | None = None) -> Any:
    return _select(value, options, None)


def ipv4(value: Any, options: str | None = None) -> Any:
    return _select(value, options, 4)


def ipv6(value: Any, options: str | None = None) -> Any:
    return _select(value, options, 6)


def _size(network: str) -> int:
    return ip_network(network, strict=False).num_addresses


def _hosts(network: str) -> list[str]:
    if _size(network) > MAX_HOSTS:
        raise ArgumentError(f"{network} has more than {MAX_HOSTS:,} addresses, too many to list")
    return [str(host) for host in ip_network(network, strict=False).hosts()]


ip_host = _for_each(lambda address: str(ip_interface(address)))
network_hosts = _for_each(_hosts)
network_size = _for_each(_size)


def ipwrap(value: Any) -> Any:
    """Put IPv6 addresses in brackets."""
    if isinstance(value, list | tuple):
        return [ipwrap(item) for item in value]
    if not isinstance(value, str) or not is_ipv6(value):
        return value
    address, slash, prefix = value.partition("/")
    return f"[{ip_address(address)}]{slash}{prefix}"


def filter_by_networks(values: Any, networks: Iterable[str] | None) -> Any:
    if networks is None:
        return values
    if isinstance(values, Mapping):
        return {name: filter_by_networks(each, networks) for name, each in values.items()}
    parsed = [ip_network(network) for network in networks]
    return [value for value in values if any(ip_address(value) in network for network in parsed)]


def gen_mac(prefix: str = "AC:DE:48") -> str:
    return f"{prefix}:{os.urandom(3).hex(':').upper()}"


def mac_str_to_bytes(mac: str) -> bytes:
    digits = mac.replace(mac[2], "") if len(mac) == 17 else mac
    if len(digits) != 12:
        raise ArgumentError(f"'{mac}' is not a MAC address")
    return bytes.fromhex(digits)


def dns_check(addr: str, port: int = 80, safe: bool = False, ipv6: bool | None = None) -> Any:
    """Resolve a name, preferring an address that accepts a connection on `port`."""
    import socket

    family = {True: socket.AF_INET6, False: socket.AF_INET, None: socket.AF_UNSPEC}[ipv6]
    try:
        answers = socket.getaddrinfo(addr, port, family, socket.SOCK_STREAM)
    except OSError as error:
        raise CommandError(f"Cannot resolve '{addr}': {error.strerror}") from None
    addresses = [str(answer[4][0]) for answer in answers]
    for address in addresses:
        try:
            socket.create_connection((address, port), timeout=2).close()
        except OSError:
            continue
        return ipwrap(address)
    return ipwrap(addresses[0])
