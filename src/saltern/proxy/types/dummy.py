"""A simulated router, for trying things out. It has NAPALM's methods and needs no library."""

import difflib
from typing import Any

from saltern.proxy.settings import Settings
from saltern.proxy.types.base import Connection, Connector
from saltern.proxy.types.napalm import NapalmConnection

_ADDRESSES = {"Ethernet1": "192.0.2.1", "Ethernet2": "198.51.100.1"}
_NEIGHBOUR = {"interface": "Ethernet1", "mac": "00:00:5E:00:53:FE"}


class DummyRouter:
    """Its configuration is a list of lines, which lasts until the proxy stops."""

    def __init__(self, hostname: str) -> None:
        self._hostname = hostname
        self._running = self._previous = [f"hostname {hostname}"]
        self._candidate: list[str] | None = None

    def close(self) -> None:
        self._candidate = None

    def is_alive(self) -> dict[str, bool]:
        return {"is_alive": True}

    def get_facts(self) -> dict[str, Any]:
        return {
            "hostname": self._hostname,
            "fqdn": self._hostname,
            "vendor": "Saltern",
            "model": "Dummy",
            "serial_number": f"DUMMY-{self._hostname}",
            "os_version": "1.0",
            "uptime": -1.0,
            "interface_list": list(_ADDRESSES),
        }

    def get_interfaces(self) -> dict[str, Any]:
        port = {"is_up": True, "is_enabled": True, "description": "", "last_flapped": -1.0}
        return {
            name: port | {"speed": 1000.0, "mtu": 1500, "mac_address": f"00:00:5E:00:53:0{number}"}
            for number, name in enumerate(_ADDRESSES, 1)
        }

    def get_interfaces_ip(self) -> dict[str, Any]:
        return {name: {"ipv4": {ip: {"prefix_length": 24}}} for name, ip in _ADDRESSES.items()}

    def get_arp_table(self) -> list[dict[str, Any]]:
        return [_NEIGHBOUR | {"ip": "192.0.2.254", "age": 0.0}]

    def get_mac_address_table(self) -> list[dict[str, Any]]:
        history = {"static": False, "active": True, "moves": 0, "last_move": -1.0}
        return [{**_NEIGHBOUR, "vlan": 1, **history}]

    def get_ntp_servers(self) -> dict[str, Any]:
        return self._named("ntp server ")

    def get_ntp_peers(self) -> dict[str, Any]:
        return self._named("ntp peer ")

    def get_config(self, retrieve: str = "all") -> dict[str, str]:
        parts = {"running": self._running, "candidate": self._candidate or [], "startup": []}
        return {k: _text(lines) if retrieve in ("all", k) else "" for k, lines in parts.items()}

    def cli(self, commands: list[str]) -> dict[str, str]:
        known = {"show running-config": _text(self._running), "show version": "Saltern Dummy 1.0"}
        return {command: known.get(command, "% Unknown command") for command in commands}

    def load_merge_candidate(self, config: str) -> None:
        lines = list(self._running if self._candidate is None else self._candidate)
        for line in filter(str.strip, config.splitlines()):
            if line.startswith("no "):
                lines = [kept for kept in lines if kept != line[3:]]
            elif line not in lines:
                lines.append(line)
        self._candidate = lines

    def load_replace_candidate(self, config: str) -> None:
        self._candidate = list(filter(str.strip, config.splitlines()))

    def compare_config(self) -> str:
        wanted = self._running if self._candidate is None else self._candidate
        changes = list(difflib.unified_diff(self._running, wanted, n=0, lineterm=""))[2:]
        return "\n".join(line for line in changes if not line.startswith("@@"))

    def commit_config(self, revert_in: int | None = None) -> None:
        if revert_in:
            raise NotImplementedError("the dummy has no confirmed commit")
        if self._candidate is not None:
            self._previous, self._running, self._candidate = self._running, self._candidate, None

    def discard_config(self) -> None:
        self._candidate = None

    def rollback(self) -> None:
        self._running = self._previous

    def _named(self, prefix: str) -> dict[str, Any]:
        return {line.removeprefix(prefix): {} for line in self._running if line.startswith(prefix)}


def prepare(settings: Settings) -> Connector:
    router = DummyRouter(settings.host or "dummy")

    def connect() -> Connection:
        if not settings.values.get("powered", True):
            raise ConnectionError("the dummy is switched off (powered: False)")
        return NapalmConnection(router)

    as_in_salt = {"dummy_grain_1": "one", "dummy_grain_2": "two", "dummy_grain_3": "three"}
    return Connector(connect, grains={"os": "dummy", **as_in_salt})


def _text(lines: list[str]) -> str:
    return "".join(f"{line}\n" for line in lines)
