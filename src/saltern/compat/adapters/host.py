"""This host: `salt.utils.platform`, `user` and `network`."""

import grp
import os
import pwd
import sys
from collections.abc import Callable
from typing import Any

from saltern.compat.runtime import calling_runtime
from saltern.config.proxy import ProxyConfig
from saltern.host import accounts


def _platform(prefix: str) -> Callable[[], bool]:
    return lambda: sys.platform.startswith(prefix)


is_aix, is_darwin, is_linux, is_sunos = map(_platform, ("aix", "darwin", "linux", "sunos"))
is_freebsd, is_netbsd, is_openbsd = map(_platform, ("freebsd", "netbsd", "openbsd"))


def never() -> bool:
    """For the platforms that Saltern does not run on."""
    return False


def is_aarch64() -> bool:
    return os.uname().machine in ("aarch64", "arm64")


def is_proxy() -> bool:
    return isinstance(calling_runtime().ctx.config, ProxyConfig)


def get_user() -> str:
    return str(accounts.user_name(os.geteuid()))


def get_gid(group: str | None = None) -> int | None:
    return os.getegid() if group is None else accounts.find_gid(group)


def get_default_group(user: str) -> str:
    return str(accounts.group_name(pwd.getpwnam(user).pw_gid))


def get_group_list(user: str, include_default: bool = True) -> list[str]:
    if accounts.find_uid(user) is None:
        return []
    default = pwd.getpwnam(user).pw_gid
    gids = {gid for gid in os.getgrouplist(user, default) if include_default or gid != default}
    return sorted(str(accounts.group_name(gid)) for gid in gids)


def get_fqhostname() -> Any:
    return _call("network.get_fqdn")


def ip_addrs(interface: Any = None, include_loopback: bool = False) -> Any:
    return _call("network.ip_addrs", interface, include_loopback)


def ip_addrs6(interface: Any = None, include_loopback: bool = False) -> Any:
    return _call("network.ip_addrs6", interface, include_loopback)


def in_subnet(cidr: str, addr: Any = None) -> Any:
    return _call("network.ip_in_subnet", addr, cidr) if addr else _call("network.in_subnet", cidr)


def mac2eui64(mac: str, prefix: str | None = None) -> str | None:
    """A MAC's IPv6 interface id (RFC 4291) or, with a prefix, its address in that network."""
    import ipaddress

    raw = bytes.fromhex(mac.translate(str.maketrans("", "", ".:-")))
    identifier = bytes([raw[0] | 2]) + raw[1:3] + b"\xff\xfe" + raw[3:]
    if prefix is None:
        return identifier.hex(":", 2)
    try:
        network = ipaddress.ip_network(prefix, strict=False)
        return f"{network[int.from_bytes(identifier)]}/{network.prefixlen}"
    except (ValueError, IndexError):
        return None


def _call(function: str, *args: Any) -> Any:
    return calling_runtime().ctx.call(function, *args)


def is_subnet(cidr: Any) -> bool:
    import ipaddress

    try:
        return "/" in cidr and bool(ipaddress.ip_network(cidr))
    except (TypeError, ValueError):
        return False


def chugid_and_umask(runas: str | None, umask: int | None, group: str | None = None) -> None:
    """Become a user, in a child process that is about to run a program."""
    if runas and (account := pwd.getpwnam(runas)).pw_uid != os.geteuid():
        os.initgroups(runas, account.pw_gid)
        os.setgid(grp.getgrnam(group).gr_gid if group else account.pw_gid)
        os.setuid(account.pw_uid)
    if umask is not None:
        os.umask(umask)
