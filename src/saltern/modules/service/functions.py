"""The service functions."""

import re
from fnmatch import fnmatchcase

from saltern.host.inputs import one_word
from saltern.modules.service.interface import ServiceManager, Verb, checked
from saltern.modules.service.provider import open_services
from saltern.modules.service.sysv import run_script
from saltern.registry import ArgumentGroup, Context, execution


class Starting(ArgumentGroup, frozen=True, kw_only=True):
    """systemd's options. `no_block` returns without waiting for the service."""

    no_block: bool = False
    unmask: bool = False
    unmask_runtime: bool = False

    def masks_to_lift(self) -> list[bool]:
        """Each as the value of `runtime` that names it."""
        return [False] * self.unmask + [True] * self.unmask_runtime


def _act(ctx: Context, verb: Verb, name: str, how: Starting) -> bool:
    services = ctx.shared(open_services)
    _lift_masks(services, name, how)
    services.act(verb, name, how.no_block)
    return True


def _lift_masks(services: ServiceManager, name: str, how: Starting) -> None:
    for runtime in how.masks_to_lift():
        if services.is_masked(name, runtime):
            services.set_masked(name, False, runtime)


@execution("service.start", effect="writes")
def start(ctx: Context, name: str, *, how: Starting) -> bool:
    """Start a service.

    Example: salt '*' service.start nginx
    """
    return _act(ctx, "start", name, how)


@execution("service.stop", effect="writes")
def stop(ctx: Context, name: str, *, how: Starting) -> bool:
    """Stop a service.

    Example: salt '*' service.stop nginx
    """
    return _act(ctx, "stop", name, how)


@execution("service.restart", effect="writes")
def restart(ctx: Context, name: str, *, how: Starting) -> bool:
    """Restart a service.

    Example: salt '*' service.restart nginx
    """
    return _act(ctx, "restart", name, how)


@execution("service.reload", effect="writes")
def reload(ctx: Context, name: str, *, how: Starting) -> bool:
    """Have a service read its configuration again.

    Example: salt '*' service.reload nginx
    """
    return _act(ctx, "reload", name, how)


@execution("service.force_reload", effect="writes")
def force_reload(ctx: Context, name: str, *, how: Starting) -> bool:
    """Reload a service, or restart it if it cannot reload.

    Example: salt '*' service.force_reload nginx
    """
    return _act(ctx, "force-reload", name, how)


@execution("service.full_restart", effect="writes")
def full_restart(ctx: Context, name: str, *, how: Starting) -> bool:
    """Stop a service, and then start it.

    Example: salt '*' service.full_restart nginx
    """
    return _act(ctx, "full-restart", name, how)


@execution("service.status", effect="reads")
def status(ctx: Context, name: str, sig: str | None = None) -> bool | dict[str, bool]:
    """Tell whether a service runs. A glob gives a mapping.

    On SysV, `sig` is a regular expression that finds the service by its command line.

    Example: salt '*' service.status 'postgres*'
    """
    services = ctx.shared(open_services)
    if not any(mark in name for mark in "*?["):
        return services.status(name, sig).running
    matches = (each for each in _concrete(services) if fnmatchcase(each, name))
    return {each: services.status(each).running for each in matches}


@execution("service.available", effect="reads")
def available(ctx: Context, name: str) -> bool:
    """Tell whether a service exists.

    Example: salt '*' service.available nginx
    """
    return ctx.shared(open_services).status(name).available


@execution("service.missing", effect="reads")
def missing(ctx: Context, name: str) -> bool:
    """Tell whether no such service exists.

    Example: salt '*' service.missing nginx
    """
    return not available(ctx, name)


@execution("service.enabled", effect="reads")
def enabled(ctx: Context, name: str) -> bool:
    """Tell whether a service starts at boot. A unit that cannot be disabled counts as enabled.

    Example: salt '*' service.enabled nginx
    """
    return ctx.shared(open_services).is_enabled(name) is not False


@execution("service.disabled", effect="reads")
def disabled(ctx: Context, name: str) -> bool:
    """Tell whether a service does not start at boot.

    Example: salt '*' service.disabled nginx
    """
    return not enabled(ctx, name)


@execution("service.enable", effect="writes")
def enable(ctx: Context, name: str, *, how: Starting) -> bool:
    """Have a service start at boot.

    Example: salt '*' service.enable nginx
    """
    services = ctx.shared(open_services)
    _lift_masks(services, name, how)
    services.set_enabled(name, True)
    return True


@execution("service.disable", effect="writes")
def disable(ctx: Context, name: str, no_block: bool = False) -> bool:
    """Keep a service from starting at boot.

    Example: salt '*' service.disable nginx
    """
    ctx.shared(open_services).set_enabled(name, False)
    return True


@execution("service.mask", effect="writes")
def mask(ctx: Context, name: str, runtime: bool = False) -> bool:
    """Make a systemd unit impossible to start; with `runtime`, until the next boot.

    Example: salt '*' service.mask cups
    """
    ctx.shared(open_services).set_masked(name, True, runtime)
    return True


@execution("service.unmask", effect="writes")
def unmask(ctx: Context, name: str, runtime: bool = False) -> bool:
    """Lift the mask of a systemd unit; with `runtime`, the temporary one.

    Example: salt '*' service.unmask cups
    """
    ctx.shared(open_services).set_masked(name, False, runtime)
    return True


@execution("service.masked", effect="reads")
def masked(ctx: Context, name: str, runtime: bool = False) -> bool:
    """Tell whether a systemd unit is masked; with `runtime`, until the next boot.

    Example: salt '*' service.masked cups
    """
    return ctx.shared(open_services).is_masked(name, runtime)


@execution("service.get_all", effect="reads")
def get_all(ctx: Context) -> list[str]:
    """List the services.

    Example: salt '*' service.get_all
    """
    return ctx.shared(open_services).names()


@execution("service.get_enabled", effect="reads")
def get_enabled(ctx: Context) -> list[str]:
    """List the services that start at boot.

    Example: salt '*' service.get_enabled
    """
    services = ctx.shared(open_services)
    return [name for name in _concrete(services) if services.is_enabled(name)]


@execution("service.get_disabled", effect="reads")
def get_disabled(ctx: Context) -> list[str]:
    """List the services that could start at boot, but do not.

    Example: salt '*' service.get_disabled
    """
    services = ctx.shared(open_services)
    return [name for name in _concrete(services) if services.is_enabled(name) is False]


@execution("service.get_static", effect="reads")
def get_static(ctx: Context) -> list[str]:
    """List the services that can be neither enabled nor disabled.

    Example: salt '*' service.get_static
    """
    services = ctx.shared(open_services)
    return [name for name in _concrete(services) if services.is_enabled(name) is None]


@execution("service.get_running", effect="reads")
def get_running(ctx: Context) -> list[str]:
    """List the services that run.

    Example: salt '*' service.get_running
    """
    services = ctx.shared(open_services)
    return [name for name in _concrete(services) if services.status(name).running]


@execution("service.show", effect="reads")
def show(ctx: Context, name: str) -> dict[str, str]:
    """Show the properties of a systemd unit.

    Example: salt '*' service.show nginx
    """
    return ctx.shared(open_services).properties(name)


@execution("service.execs", effect="reads")
def execs(ctx: Context) -> dict[str, str]:
    """Give the program that each systemd service starts.

    Example: salt '*' service.execs
    """
    services = ctx.shared(open_services)
    lines = {name: services.properties(name).get("ExecStart", "") for name in _concrete(services)}
    found = {name: re.search(r"path=(.*?) ;", line) for name, line in lines.items()}
    return {name: program[1] for name, program in found.items() if program}


@execution("service.run", effect="writes")
def run(ctx: Context, name: str, action: str) -> bool:
    """Give a service's init script an action of its own, and tell whether that succeeded.

    Example: salt '*' service.run httpd graceful
    """
    return run_script("service", checked(name), one_word(action, "action")).retcode == 0


@execution("service.systemctl_reload", effect="writes")
def systemctl_reload(ctx: Context) -> bool:
    """Have systemd read its unit files again.

    Example: salt '*' service.systemctl_reload
    """
    ctx.shared(open_services).reread()
    return True


@execution("service.offline", effect="reads")
def offline(ctx: Context) -> bool:
    """Tell whether systemd is installed but does not run, as in a chroot.

    Example: salt '*' service.offline
    """
    return ctx.shared(open_services).offline


def _concrete(services: ServiceManager) -> list[str]:
    """Without systemd's templates, such as `getty@`, and its root mount and slice."""
    names = services.names()
    return [n for n in names if n[0] != "-" and not n.endswith("@") and "@." not in n]
