"""Devices behind NAPALM's drivers."""

import contextlib
from typing import Any

from saltern.dialect.merging import copy_data
from saltern.errors import ConfigError
from saltern.proxy.settings import REFRESH_HINT, Settings, is_secret, wrong
from saltern.proxy.types.base import Connection, Connector, library, port_number
from saltern.proxy.types.netmiko import INDIRECT, NetmikoConnection

_GRAINS = {
    "vendor": "vendor",
    "model": "model",
    "serial": "serial_number",
    "version": "os_version",
    "interfaces": "interface_list",
    "hostname": "hostname",
}
# The others may go through an HTTP proxy, or through a jump host in ~/.ssh/config.
_DIRECT_DRIVERS = ("ios", "iosxr", "nxos_ssh")


class NapalmConnection(Connection):
    interface = "napalm"

    def __init__(self, driver: Any) -> None:
        super().__init__(driver)
        shell = getattr(driver, "_netmiko_device", None)
        self._shell = NetmikoConnection(shell) if shell else None

    def looks_open(self) -> bool:
        return self._shell.looks_open() if self._shell else True

    def is_alive(self) -> bool:
        if self._shell:
            return self._shell.is_alive()
        try:
            return bool(self.handle.is_alive()["is_alive"])
        except NotImplementedError:
            return True

    def grains(self) -> dict[str, Any]:
        facts = self.handle.get_facts()
        return {grain: facts.get(fact) for grain, fact in _GRAINS.items()}

    def close(self) -> None:
        self.handle.close()


def prepare(settings: Settings) -> Connector:
    name, given = settings.text("driver", "os"), settings.values.get("optional_args") or {}
    if not name:
        raise wrong("proxy:driver", "the name of a NAPALM driver, such as ios, eos or junos")
    if not settings.host:
        raise wrong("proxy:host", "the device's name or address")
    if not isinstance(given, dict):
        raise wrong("proxy:optional_args", "a mapping")
    options = {"config_lock": False} | ({"keepalive": 5} if settings.always_alive else {}) | given
    driver_class = _find_driver(name, settings.text("provider") or "napalm")

    def connect() -> Connection:
        credentials = settings.host, settings.username, settings.password
        try:
            driver = driver_class(
                *credentials, timeout=settings.timeout, optional_args=copy_data(options)
            )
        except (TypeError, ValueError) as error:
            raise ConfigError(f"The driver '{name}' refuses the settings: {error}") from None
        try:
            driver.open()
        except Exception:
            with contextlib.suppress(Exception):  # it may be partly open
                driver.close()
            raise
        return NapalmConnection(driver)

    shown = {k: v for k, v in options.items() if not is_secret(k) and not isinstance(v, dict)}
    grains = {"os": name, "host": settings.host, "username": settings.username}
    return Connector(
        connect, _endpoint(name, settings.host, options), grains | {"optional_args": shown}
    )


def _find_driver(name: str, provider: str) -> Any:
    missing = library("napalm").base.exceptions.ModuleImportError
    try:
        return library(provider).get_network_driver(name)
    except (missing, ImportError, AttributeError) as error:
        raise ConfigError(
            f"NAPALM cannot load the driver '{name}' ({error}). Install it on the proxy's host "
            f"and run proxy.reconnect, or correct 'proxy:driver', {REFRESH_HINT}"
        ) from None


def _endpoint(driver: str, host: str, options: dict[str, Any]) -> tuple[str, int] | None:
    port = options.get("port") and port_number(options["port"], "proxy:optional_args:port")
    if driver not in _DIRECT_DRIVERS or any(map(options.get, INDIRECT)):
        return None
    return host, port or (23 if options.get("transport") == "telnet" else 22)
