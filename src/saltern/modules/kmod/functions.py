"""The kmod functions."""

from typing import Any

from saltern.errors import ArgumentError
from saltern.host.inputs import one_line
from saltern.host.providers import is_freebsd
from saltern.modules.file.systemfile import SystemFile
from saltern.modules.kmod.freebsd import FreeBsdModules
from saltern.modules.kmod.linux import LinuxModules
from saltern.modules.kmod.names import module_name
from saltern.registry import Context, execution


def _kernel(ctx: Context) -> LinuxModules | FreeBsdModules:
    return FreeBsdModules() if is_freebsd(ctx.grains) else LinuxModules("systemd" in ctx.grains)


@execution("kmod.built_in", effect="reads")
def built_in(ctx: Context) -> list[str]:
    """List the modules that are part of the kernel, and so are neither loaded nor removed.

    Example: salt '*' kmod.built_in
    """
    return sorted(set(_kernel(ctx).built_in()))


@execution("kmod.available", effect="reads")
def available(ctx: Context) -> list[str]:
    """List the modules that the running kernel has or can load.

    Example: salt '*' kmod.available
    """
    return sorted({*built_in(ctx), *_kernel(ctx).loadable()})


@execution("kmod.check_available", effect="reads")
def check_available(ctx: Context, mod: str) -> bool:
    """Tell whether the running kernel has a module or can load it.

    Example: salt '*' kmod.check_available br_netfilter
    """
    return module_name(mod) in available(ctx)


@execution("kmod.lsmod", effect="reads")
def lsmod(ctx: Context) -> list[dict[str, Any]]:
    """Describe the loaded modules.

    Example: salt '*' kmod.lsmod
    """
    return _kernel(ctx).loaded()


@execution("kmod.mod_list", effect="reads")
def mod_list(ctx: Context, only_persist: bool = False) -> list[str]:
    """List the loaded modules or, with `only_persist`, those kept for the next boot.

    Example: salt '*' kmod.mod_list
    """
    if only_persist:
        kernel = _kernel(ctx)
        return sorted(set(kernel.listed(SystemFile(kernel.boot_list).text)))
    return sorted(each["module"] for each in lsmod(ctx))


@execution("kmod.is_loaded", effect="reads")
def is_loaded(ctx: Context, mod: str) -> bool:
    """Tell whether a module is loaded.

    Example: salt '*' kmod.is_loaded br_netfilter
    """
    return module_name(mod) in mod_list(ctx)


@execution("kmod.load", effect="writes")
def load(ctx: Context, mod: str, persist: bool = False) -> list[str]:
    """Load a module, and list what came with it. Parameters may follow its name.

    `persist` loads it at each boot too.

    Example: salt '*' kmod.load br_netfilter persist=True
    """
    mod, *parameters = one_line(mod, "kernel module").split() or [""]
    kernel, name = _kernel(ctx), module_name(mod)
    if persist and parameters:
        raise ArgumentError("Parameters cannot persist here: put them in /etc/modprobe.d")
    with SystemFile.locked(ctx, kernel.boot_list) as file:  # also keeps other jobs' loads apart
        before = set(mod_list(ctx))
        kernel.load(mod, parameters)
        changed = set(mod_list(ctx)) - before
        if persist and file.store(ctx, kernel.with_module(file.text, mod)):
            changed.add(name)
    return sorted(changed)


@execution("kmod.remove", effect="writes")
def remove(ctx: Context, mod: str, persist: bool = False, comment: bool = True) -> list[str]:
    """Unload a module, and list what went.

    `persist` takes it off the boot list too: by commenting it out, unless `comment` is off.

    Example: salt '*' kmod.remove pcspkr persist=True
    """
    kernel, name = _kernel(ctx), module_name(mod)
    with SystemFile.locked(ctx, kernel.boot_list) as file:
        before = set(mod_list(ctx))
        if name in before:
            kernel.unload(mod)
        changed = before - set(mod_list(ctx))
        if persist and file.store(ctx, kernel.without_module(file.text, mod, comment)):
            changed.add(name)
    return sorted(changed)
