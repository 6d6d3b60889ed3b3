"""The grains that every minion has."""

import os
import sys
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import saltern
from saltern.config import Config
from saltern.grains.interfaces import read_interfaces
from saltern.grains.names import name_grains, reverse_names
from saltern.grains.network import (
    address_grains,
    gateway_grains,
    outward_addresses,
    parse_resolv_conf,
)
from saltern.grains.routes import read_routes
from saltern.grains.sysroot import Sysroot


def core_grains(config: Config, begin: Callable[[str], object]) -> dict[str, Any]:
    host = Sysroot()
    begin("The core grains of the system and its hardware")
    grains = _system(host)
    begin("The core grains of the network")
    grains |= _network(host, config)
    begin("The core grains of the minion's user and folder")
    return grains | _process() | _software() | _settings(config)


def proxy_grains(config: Config) -> dict[str, Any]:
    """A device has none of its proxy's host's facts, so no target for hosts catches it."""
    unknown = ("kernel", "kernelrelease", "kernelversion", "os", "os_family", "osrelease", "osarch")
    return dict.fromkeys((*unknown, "osfullname"), "proxy") | _software() | _settings(config)


def _system(host: Sysroot) -> dict[str, Any]:
    uname = os.uname()
    grains = {
        "kernel": uname.sysname,
        "kernelrelease": uname.release,
        "kernelversion": uname.version,
        "nodename": uname.nodename,
        "cpuarch": uname.machine,
    }
    if machine_id := host.text("/etc/machine-id") or host.text("/var/lib/dbus/machine-id"):
        grains["machine_id"] = machine_id
    if uname.sysname == "Linux":
        from saltern.grains.linux import linux_grains

        return grains | linux_grains(host, uname.machine)
    from saltern.grains.bsd import bsd_grains

    return grains | bsd_grains(host, uname)


def _network(host: Sysroot, config: Config) -> dict[str, Any]:
    interfaces = read_interfaces()
    # With systemd-resolved, /etc/resolv.conf names only its local stub.
    resolv_conf = host.text("/run/systemd/resolve/resolv.conf") or host.text("/etc/resolv.conf")
    own = address_grains(interfaces)
    return {
        **name_grains(os.uname().nodename, recall=partial(_last_name, config)),
        **own,
        # As in Salt, a host that has no address of a family has no name in it either.
        **{f"fqdn_ip{version}": [] for version in "46" if not own[f"ipv{version}"]},
        **gateway_grains(read_routes(host)),
        "dns": parse_resolv_conf(resolv_conf),
        "fqdns": reverse_names(outward_addresses(interfaces)) if config.enable_fqdns_grains else [],
    }


def _last_name(config: Config, hostname: str) -> tuple[str, list[str]] | None:
    from saltern.grains.last import last_name

    return last_name(config, hostname)


def _process() -> dict[str, Any]:
    from saltern.host.accounts import group_name, user_name

    path = os.environ.get("PATH", "").strip()
    try:
        cwd = os.getcwd()
    except OSError:  # it was deleted
        cwd = "/"
    return {
        "pid": os.getpid(),
        "uid": os.geteuid(),
        "gid": os.getegid(),
        "username": user_name(os.geteuid()),
        "groupname": group_name(os.getegid()),
        "cwd": cwd,
        "path": path,
        "systempath": path.split(os.pathsep),
        "shell": os.environ.get("SHELL", "/bin/sh"),
        "locale_info": _locale(),
    }


def _locale() -> dict[str, str | None]:
    import locale

    try:
        language, encoding = locale.getlocale()
    except ValueError:
        language = encoding = "unknown"
    return {
        "defaultlanguage": language,
        "defaultencoding": encoding,
        "detectedencoding": sys.getfilesystemencoding(),
        "timezone": time.localtime().tm_zone,
    }


def _software() -> dict[str, Any]:
    return {
        "saltversion": ".".join(map(str, saltern.SALT_VERSION)),
        "saltversioninfo": list(saltern.SALT_VERSION),
        "salternversion": saltern.__version__,
        "package": "pip",  # a bundle too: trees take "onedir" to mean Salt's own paths
        "saltpath": os.path.dirname(saltern.__file__),
        "pythonexecutable": sys.executable,
        "pythonpath": list(sys.path),
        "pythonversion": list(sys.version_info),
    }


def _settings(config: Config) -> dict[str, Any]:
    grains = {
        "id": config.id,
        "master": getattr(config, "master", ""),
        "server_id": int.from_bytes(_sha256(config.id.encode())) % 2**31,
    }
    if domain := getattr(config, "append_domain", ""):
        grains["append_domain"] = domain
    return grains


def _sha256(data: bytes) -> bytes:
    try:  # hashlib would load OpenSSL
        module = import_module("_sha2" if sys.version_info >= (3, 12) else "_sha256")
    except ImportError:
        module = import_module("hashlib")
    return bytes(module.sha256(data).digest())
