"""A roster of the addresses in the target that accept a connection on an SSH port."""

import ipaddress
import socket
from concurrent.futures import ThreadPoolExecutor

from saltern.config import MasterConfig
from saltern.dialect.values import as_list
from saltern.errors import ConfigError, TargetError
from saltern.ssh.roster import Roster

_MOST_ADDRESSES = 2**16
_AT_ONCE = 128


def load(config: MasterConfig, target: str | list[str]) -> Roster:
    ports = _ports(config.ssh_scan_ports)
    addresses = [address for word in as_list(target) for address in _addresses(word)]

    def open_port(address: str) -> int | None:
        return next((p for p in ports if _is_open(address, p, config.ssh_scan_timeout)), None)

    with ThreadPoolExecutor(_AT_ONCE) as threads:
        found = zip(addresses, threads.map(open_port, addresses), strict=True)
        return Roster({address: {"port": port} for address, port in found if port})


def _ports(setting: object) -> list[int]:
    words = [word.strip() for each in as_list(setting) for word in str(each).split(",")]
    if not all(word.isdecimal() and 0 < int(word) < 2**16 for word in words):
        raise ConfigError(f"ssh_scan_ports: expected ports such as 22,2222, got {setting!r}")
    return list(map(int, words))


def _addresses(word: str) -> list[str]:
    try:
        network = ipaddress.ip_network(word, strict=False)
    except ValueError:
        raise TargetError(f"The scan roster takes an address or a subnet, not '{word}'") from None
    if network.num_addresses > _MOST_ADDRESSES:
        raise TargetError(f"{word} has more than {_MOST_ADDRESSES} addresses")
    return list(map(str, network.hosts()))


def _is_open(address: str, port: int, timeout: float) -> bool:
    try:
        with socket.create_connection((address, port), timeout):
            return True
    except OSError:
        return False
