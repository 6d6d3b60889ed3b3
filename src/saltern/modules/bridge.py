"""Linux's bridges, as they are now. `network.managed` keeps one across a reboot."""

from pathlib import Path
from typing import Any

from saltern.errors import ArgumentError
from saltern.host.tools import run_tool
from saltern.host.undo import Command, Undo
from saltern.modules._guarding import guarded
from saltern.modules.ip.live import set_again
from saltern.modules.ip.settings import interface_name
from saltern.registry import Context, execution

INTERFACES = Path("/sys/class/net")


@execution("bridge.show", effect="reads")
def show(ctx: Context, br: str | None = None) -> dict[str, Any] | None:
    """Describe every bridge, or one; None if there is no such bridge.

    Example: salt '*' bridge.show br0
    """
    return _bridges().get(br) if br else _bridges()


@execution("bridge.list", effect="reads")
def list_(ctx: Context) -> list[str] | None:
    """List the bridges; None if there are none.

    Example: salt '*' bridge.list
    """
    return list(_bridges()) or None


@execution("bridge.interfaces", effect="reads")
def interfaces(ctx: Context, br: str) -> list[str] | None:
    """List a bridge's ports; None if there is no such bridge.

    Example: salt '*' bridge.interfaces br0
    """
    found = _bridges().get(br)
    return found["interfaces"] if found else None


@execution("bridge.find_interfaces", effect="reads")
def find_interfaces(ctx: Context, *names: str) -> dict[str, str]:
    """Give the bridge of each of these interfaces that is in one.

    Example: salt '*' bridge.find_interfaces eth0 eth1
    """
    ports = ((port, br) for br, found in _bridges().items() for port in found["interfaces"])
    return {port: br for port, br in ports if port in names}


@execution("bridge.add", effect="writes")
def add(ctx: Context, br: str) -> str:
    """Create a bridge.

    Example: salt '*' bridge.add br0
    """
    return _change(ctx, br, "add", "name", br, "type", "bridge")


@execution("bridge.delete", effect="writes")
def delete(ctx: Context, br: str) -> str:
    """Delete a bridge.

    Example: salt '*' bridge.delete br0
    """
    if br not in _bridges():  # ip would delete an interface of any kind
        raise ArgumentError(f"There is no bridge {br}")
    return _change(ctx, br, "delete", "dev", br)


@execution("bridge.addif", effect="writes")
def addif(ctx: Context, br: str, iface: str) -> str:
    """Make an interface a port of a bridge. Its own addresses then stop working.

    Example: salt '*' bridge.addif br0 eth1
    """
    if (other := find_interfaces(ctx, iface).get(iface, br)) != br:
        raise ArgumentError(f"{iface} is a port of {other} already")
    freeing = Undo(prepare=[_link("set", "dev", interface_name(iface), "nomaster")])
    with guarded(ctx, f"the port {iface}", lambda: freeing):
        return _change(ctx, br, "set", "dev", iface, "master", br)


@execution("bridge.delif", effect="writes")
def delif(ctx: Context, br: str, iface: str) -> str:
    """Take a port out of a bridge.

    Example: salt '*' bridge.delif br0 eth1
    """
    if iface not in (interfaces(ctx, br) or ()):
        raise ArgumentError(f"{iface} is not a port of {br}")
    return _change(ctx, br, "set", "dev", iface, "nomaster")


@execution("bridge.stp", effect="writes")
def stp(ctx: Context, br: str, state: str = "disable", iface: str | None = None) -> str:
    """Turn the spanning tree protocol on or off. On Linux it is for a whole bridge, not an `iface`.

    Example: salt '*' bridge.stp br0 enable
    """
    if state not in ("enable", "disable"):
        raise ArgumentError(f"'state' must be enable or disable, not {state!r}")
    return _change(ctx, br, "set", "dev", br, *_with_stp(state == "enable"))


def _bridges() -> dict[str, dict[str, Any]]:
    return {
        folder.parent.name: {
            "id": (folder / "bridge_id").read_text().strip(),
            "stp": "no" if (folder / "stp_state").read_text().strip() == "0" else "yes",
            "interfaces": sorted(port.name for port in folder.parent.glob("brif/*")),
        }
        for folder in sorted(INTERFACES.glob("*/bridge"))
    }


def _with_stp(is_on: bool) -> list[str]:
    return ["type", "bridge", "stp_state", str(int(is_on))]


def _change(ctx: Context, br: str, *words: str) -> str:
    with guarded(ctx, f"the bridge {interface_name(br)}", lambda: _undo(br)):
        return run_tool("ip", "link", *words).stdout


def _undo(br: str) -> Undo:
    if not (old := _bridges().get(br)):
        return Undo(prepare=[] if (INTERFACES / br).exists() else [_link("delete", "dev", br)])
    settings = [
        _link("add", "name", br, "type", "bridge"),  # in case it has been deleted
        _link("set", "dev", br, *_with_stp(old["stp"] == "yes")),
        *(_link("set", "dev", port, "master", br) for port in old["interfaces"]),
    ]
    return Undo(load=settings, finish=set_again(br))


def _link(*words: str) -> Command:
    return Command(["ip", "link", *words], may_fail=True)
