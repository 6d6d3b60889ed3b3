"""The `ip` functions. Each `build_` function stores settings, which `ip.up` then applies."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from saltern.errors import ArgumentError
from saltern.host.tools import run_tool
from saltern.host.undo import Command, Undo
from saltern.modules._guarding import guarded, guarded_files
from saltern.modules.file.systemfile import SystemFile
from saltern.modules.ip import live, system
from saltern.modules.ip.interface import Edits, Provider
from saltern.modules.ip.provider import provider
from saltern.modules.ip.settings import Interface, as_flag, interface_name, parse_routes
from saltern.ops import Access, Parents, Remove
from saltern.registry import Context, execution
from saltern.registry.overrides import is_overridden

_BUILDERS = ("build_interface", "build_routes", "build_network_settings")
_TIMEOUT = 300


@execution("ip.get_interface", effect="reads")
def get_interface(ctx: Context, iface: str) -> list[str]:
    """Give the lines of an interface's stored settings.

    Example: salt '*' ip.get_interface eth0
    """
    return provider(ctx).interface(interface_name(iface)).splitlines()


@execution("ip.get_routes", effect="reads")
def get_routes(ctx: Context, iface: str) -> list[str]:
    """Give the lines of an interface's stored routes.

    Example: salt '*' ip.get_routes eth0
    """
    return provider(ctx).routes(interface_name(iface)).splitlines()


@execution("ip.get_network_settings", effect="reads")
def get_network_settings(ctx: Context) -> list[str]:
    """Give the lines of the settings that belong to no one interface.

    Example: salt '*' ip.get_network_settings
    """
    return system.show(provider(ctx).read, _is_red_hat(ctx)).splitlines()


@execution("ip.build_interface", effect="writes")
def build_interface(
    ctx: Context, iface: str, iface_type: str, enabled: bool, test: bool = False, **settings: Any
) -> list[str]:
    """Store an interface's settings, which are as for network.managed, and give their lines.

    Example: salt '*' ip.build_interface eth1 eth True ipaddr=192.0.2.5 prefix=24
    """

    def edit(found: Provider) -> Edits:
        return found.with_interface(Interface(iface, iface_type, enabled, settings))

    return _build(ctx, iface, edit, test).interface(iface).splitlines()


@execution("ip.build_routes", effect="writes")
def build_routes(ctx: Context, iface: str, routes: Any, test: bool = False) -> list[str]:
    """Store all of an interface's routes, which are as for network.routes, and give their lines.

    Example: salt '*' ip.build_routes eth1 routes='[{ipaddr: 10.0.0.0/8, gateway: 192.0.2.1}]'
    """
    parsed = parse_routes(routes)
    built = _build(ctx, iface, lambda found: found.with_routes(iface, parsed), test)
    return built.routes(iface).splitlines()


@execution("ip.build_network_settings", effect="writes")
def build_network_settings(ctx: Context, test: bool = False, **settings: Any) -> list[str]:
    """Store the settings of network.system, and give their lines.

    Example: salt '*' ip.build_network_settings gateway=192.0.2.1
    """
    is_red_hat = _is_red_hat(ctx)
    with nullcontext() if test else ctx.applier.hold_named("ip"):
        edits = system.edits_for(provider(ctx).read, is_red_hat, settings)
        if not test:
            _store(ctx, edits, lambda _: None)
    return system.show(provider(ctx, edits).read, is_red_hat).splitlines()


@execution("ip.preview", effect="reads")
def preview(ctx: Context, function: str, *args: Any, **settings: Any) -> Any:
    """Give the lines that a `build_` function would, and store nothing.

    Example: salt '*' ip.preview build_interface eth1 eth True proto=dhcp
    """
    if function not in _BUILDERS:
        raise ArgumentError(f"'function' must be one of: {', '.join(_BUILDERS)}")
    return ctx.call_internal(f"ip.{function}", *args, **settings | {"test": True})


@execution("ip.needs_restart", effect="reads")
def needs_restart(
    ctx: Context,
    iface: str,
    iface_type: str = "eth",
    enabled: bool = True,
    routes: Any = None,
    **settings: Any,
) -> bool:
    """Tell whether these settings, or else `routes`, differ from the stored ones in their effect.

    Spelling, order, comments and what counts only at boot make no difference.

    Example: salt '*' ip.needs_restart eth1 eth True ipaddr=192.0.2.5 prefix=24
    """
    if is_overridden(ctx, "ip.build_interface"):
        return True
    found, name = provider(ctx), interface_name(iface)
    if routes is None:
        edits = found.with_interface(Interface(name, iface_type, enabled, settings))
    else:
        edits = found.with_routes(name, parse_routes(routes))
    return found.in_effect(name) != provider(ctx, edits).in_effect(name)


@execution("ip.is_up", effect="reads")
def is_up(ctx: Context, iface: str) -> bool:
    """Tell whether an interface is switched on, with or without a carrier.

    Example: salt '*' ip.is_up eth0
    """
    return live.is_up(interface_name(iface))


@execution("ip.up", effect="writes")
def up(ctx: Context, iface: str, iface_type: str = "eth") -> str | None:
    """Start an interface with its stored settings. A bond's member is left to its bond.

    Example: salt '*' ip.up eth1
    """
    if iface_type == "slave":
        return None
    with _guarded_interface(ctx, iface):
        return _run(provider(ctx).up(iface))


@execution("ip.down", effect="writes")
def down(ctx: Context, iface: str, iface_type: str = "eth") -> str | None:
    """Stop an interface. A bond's member is left to its bond.

    Example: salt '*' ip.down eth1
    """
    if iface_type == "slave":
        return None
    with _guarded_interface(ctx, iface):
        said = _run(provider(ctx).down(iface))
        if live.is_up(iface) and ":" not in iface:  # as one with no address of its own is left
            said += _run([Command(["ip", "link", "set", "dev", iface, "down"])])
    return said


@execution("ip.apply_network_settings", effect="writes")
def apply_network_settings(ctx: Context, **settings: Any) -> bool:
    """Load all stored settings, unless `require_reboot`. With `apply_hostname`, set `hostname`.

    Example: salt '*' ip.apply_network_settings
    """
    if hostname := system.hostname_to_apply(settings):
        old = Undo(load=[Command(["hostname", run_tool("hostname").stdout.strip()])])
        with guarded(ctx, "the host's name", lambda: old):
            run_tool("hostname", hostname)
    if not as_flag(settings.get("require_reboot", False), "require_reboot"):
        commands = provider(ctx).reload()
        with guarded(ctx, "the network's settings", lambda: Undo(load=commands)):
            _run(commands)
    return True


def _is_red_hat(ctx: Context) -> bool:
    return bool(ctx.grains.get("os_family") == "RedHat")


def _guarded_interface(ctx: Context, name: str) -> AbstractContextManager[None]:
    subject = f"the interface {interface_name(name)}"
    return guarded(ctx, subject, lambda: live.undo_for(provider(ctx), name))


def _build(ctx: Context, name: str, edit: Callable[[Provider], Edits], test: bool) -> Provider:
    """Return a provider that reads the outcome."""
    found, name = provider(ctx), interface_name(name)
    if test:
        return provider(ctx, edit(found))
    with ctx.applier.hold_named("ip"):  # several interfaces may share a file
        edits = edit(found)
        with _guarded_interface(ctx, name):
            _store(ctx, edits, found.mode_of, known=found.paths(name))
    return found


def _store(
    ctx: Context, edits: Edits, mode_of: Callable[[str], int | None], known: Sequence[str] = ()
) -> None:
    """The guard has the `known` files already."""
    others = [path for path in edits if path not in known]
    with guarded_files(ctx, others) if others else nullcontext():
        for path, text in edits.items():
            with SystemFile.locked(ctx, path) as file:
                if text == file.text:
                    continue
                if not text:
                    ctx.applier.apply(Remove(file.found.path), file.found)
                elif mode := mode_of(path):
                    file.write(ctx, text, access=Access(mode=mode), parents=Parents(create=True))
                else:
                    file.store(ctx, text)


def _run(commands: list[Command]) -> str:
    done = [run_tool(*each.argv, check=not each.may_fail, timeout=_TIMEOUT) for each in commands]
    return "".join(each.stdout for each in done).strip()
