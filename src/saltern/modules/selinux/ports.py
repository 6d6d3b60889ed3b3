"""The labels of network ports."""

import re
from typing import Any

from saltern.errors import ArgumentError
from saltern.modules.selinux import semanage
from saltern.registry import Context, ReadContext, execution

_PORT = re.compile(r"(tcp|udp|sctp|dccp)/(\d+(?:-\d+)?)")


@execution("selinux.port_get_policy", effect="reads")
def port_get_policy(
    ctx: ReadContext,
    name: str,
    sel_type: str | None = None,
    protocol: str | None = None,
    port: Any = None,
) -> dict[str, str] | None:
    """Give the type that has just this port or range, with all its ports; else None.

    `name` is like `tcp/8080` or `udp/5000-5010`, unless `protocol` and `port` are given.

    Example: salt '*' selinux.port_get_policy tcp/80
    """
    wanted = _parse(name, protocol, port)
    # The full list also has the policy's own rule for a port that a local one overrides.
    types = [rule["sel_type"] for rule in _rules(*wanted, only_local=True)]
    rules = (rule for rule in _rules(*wanted) if not types or rule["sel_type"] in types)
    return next((rule for rule in rules if sel_type in (None, rule["sel_type"])), None)


@execution("selinux.port_is_local", effect="reads")
def port_is_local(
    ctx: ReadContext, name: str, protocol: str | None = None, port: Any = None
) -> bool:
    """Tell whether a port got its type on this host. The policy's own rules cannot be deleted.

    Example: salt '*' selinux.port_is_local tcp/8080
    """
    return bool(_rules(*_parse(name, protocol, port), only_local=True))


@execution("selinux.port_add_policy", effect="writes")
def port_add_policy(
    ctx: Context,
    name: str,
    sel_type: str,
    protocol: str | None = None,
    port: Any = None,
    sel_range: str | None = None,
) -> dict[str, Any]:
    """Give a type to a port that has none, and return what `semanage` said.

    Example: salt '*' selinux.port_add_policy tcp/2222 ssh_port_t
    """
    protocol, port = _parse(name, protocol, port)
    return semanage.change("port", "add", port, proto=protocol, type=sel_type, range=sel_range)


@execution("selinux.port_modify_policy", effect="writes")
def port_modify_policy(
    ctx: Context,
    name: str,
    sel_type: str | None = None,
    protocol: str | None = None,
    port: Any = None,
    sel_range: str | None = None,
) -> dict[str, Any]:
    """Give a port another type, and return what `semanage` said.

    Example: salt '*' selinux.port_modify_policy tcp/8080 http_port_t
    """
    protocol, port = _parse(name, protocol, port)
    return semanage.change("port", "modify", port, proto=protocol, type=sel_type, range=sel_range)


@execution("selinux.port_delete_policy", effect="writes")
def port_delete_policy(
    ctx: Context, name: str, protocol: str | None = None, port: Any = None
) -> dict[str, Any]:
    """Delete this host's rule for a port, and return what `semanage` said.

    Example: salt '*' selinux.port_delete_policy tcp/2222
    """
    protocol, port = _parse(name, protocol, port)
    return semanage.change("port", "delete", port, proto=protocol)


def _parse(name: str, protocol: str | None, port: Any) -> tuple[str, str]:
    if not (match := _PORT.fullmatch(name) or _PORT.fullmatch(f"{protocol}/{port}")):
        raise ArgumentError(f"Give a name such as tcp/8080, not '{name}', or a protocol and a port")
    return match[1], match[2]


def _rules(protocol: str, port: str, only_local: bool = False) -> list[dict[str, str]]:
    rows = (line.split(maxsplit=2) for line in semanage.listing("port", only_local))
    return [
        {"sel_type": row[0], "protocol": protocol, "port": row[2].strip()}
        for row in rows
        if len(row) == 3 and row[1] == protocol and port in row[2].strip().split(", ")
    ]
