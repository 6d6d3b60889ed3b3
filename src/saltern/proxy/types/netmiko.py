"""Devices behind Netmiko: a command line over SSH or Telnet."""

from typing import Any

from saltern.dialect.merging import copy_data
from saltern.errors import ConfigError, did_you_mean
from saltern.proxy.settings import REFRESH_HINT, Settings, wrong
from saltern.proxy.types.base import Connection, Connector, library, port_number

# With any of these, the TCP connection may not go to `host` itself.
INDIRECT = ("ssh_config_file", "sock", "sock_telnet", "serial_settings")

_NOT_FOR_NETMIKO = (
    *("proxytype", "always_alive", "multiprocessing", "parallel_startup"),
    *("hostname", "fqdn", "ip", "user", "passwd", "pass"),
)


class NetmikoConnection(Connection):
    interface = "netmiko"

    def looks_open(self) -> bool:
        channel = getattr(self.handle, "remote_conn", None)
        return channel is not None and not getattr(channel, "closed", False)

    def is_alive(self) -> bool:
        # Netmiko's own test only writes, which succeeds for long after a device has lost power.
        return self.looks_open() and bool(self.handle.find_prompt())

    def close(self) -> None:
        self.handle.disconnect()


def prepare(settings: Settings) -> Connector:
    netmiko, kind = library("netmiko"), settings.text("device_type")
    known = library("netmiko.ssh_dispatcher").CLASS_MAPPER
    if kind not in known:
        raise ConfigError(
            f"'proxy:device_type' must be one of Netmiko's, such as cisco_ios."
            f"{did_you_mean(kind, known)} Correct the pillar, {REFRESH_HINT}"
        )
    if not settings.host and not kind.endswith("_serial"):
        raise wrong("proxy:host", "the device's name or address")
    options: dict[str, Any] = {
        **{key: value for key, value in settings.values.items() if key not in _NOT_FOR_NETMIKO},
        "host": settings.host,
        "username": settings.username,
        "password": settings.password,
    }
    port = options.get("port") or (23 if "telnet" in kind else 22)
    options["port"] = port_number(port, "proxy:port")
    try:
        netmiko.ConnectHandler(**copy_data(options) | {"auto_connect": False})
    except (TypeError, ValueError) as error:
        raise ConfigError(f"Netmiko refuses the settings: {error}") from None
    return Connector(
        lambda: NetmikoConnection(netmiko.ConnectHandler(**copy_data(options))),
        None if any(map(options.get, INDIRECT)) else (settings.host, options["port"]),
        {"os": kind, "host": settings.host, "username": settings.username},
    )
