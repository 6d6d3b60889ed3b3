"""Linux kernel modules. In their names, "-" and "_" are the same."""

import os
from typing import Any

from saltern.errors import ArgumentError
from saltern.host.inputs import one_line, one_word
from saltern.host.tools import run_tool
from saltern.modules.file.edits.text import split_lines, terminated
from saltern.modules.file.systemfile import SystemFile
from saltern.registry import Context, execution


def module_name(mod: Any) -> str:
    """The name as the kernel spells it."""
    return one_word(mod, "kernel module", "/#;").replace("-", "_")


def parse_lsmod(output: str) -> list[dict[str, Any]]:
    rows = (line.split() for line in output.splitlines()[1:])
    return [
        {
            "size": row[1],
            "module": row[0],
            "depcount": row[2],
            "deps": row[3].split(",") if row[3:] else [],
        }
        for row in rows
        if len(row) > 2
    ]


def listed_modules(text: str) -> list[str]:
    """The modules in a file of those to load at boot."""
    firsts = (word for line in text.split("\n") for word in line.split()[:1])
    return [word.replace("-", "_") for word in firsts if not word.startswith(("#", ";"))]


def with_module(text: str, mod: str) -> str:
    """List a module, in the place where it is commented out if there is one."""
    name, lines = module_name(mod), split_lines(text)
    if name in listed_modules(text):
        return text
    for number, line in enumerate(lines):
        if line.lstrip("#").strip().replace("-", "_") == name:
            lines[number] = f"{mod}\n"
            return "".join(lines)
    return f"{terminated(text)}{mod}\n"


def without_module(text: str, mod: str, comment: bool) -> str:
    name = module_name(mod)
    return "".join(
        line if name not in listed_modules(line) else f"#{line}" if comment else ""
        for line in split_lines(text)
    )


def _index(name: str) -> list[str]:
    text = SystemFile(f"/lib/modules/{os.uname().release}/{name}").text
    files = (os.path.basename(line.partition(":")[0]) for line in text.splitlines())
    return [file.partition(".ko")[0].replace("-", "_") for file in files if ".ko" in file]


def _boot_list(ctx: Context) -> str:
    return "/etc/modules-load.d/salt_managed.conf" if "systemd" in ctx.grains else "/etc/modules"


@execution("kmod.built_in", effect="reads")
def built_in(ctx: Context) -> list[str]:
    """List the modules that are part of the kernel, and so are neither loaded nor removed.

    Example: salt '*' kmod.built_in
    """
    return sorted(_index("modules.builtin"))


@execution("kmod.available", effect="reads")
def available(ctx: Context) -> list[str]:
    """List the modules that the running kernel has or can load.

    Example: salt '*' kmod.available
    """
    return sorted({*built_in(ctx), *_index("modules.dep")})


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
    return parse_lsmod(run_tool("lsmod").stdout)


@execution("kmod.mod_list", effect="reads")
def mod_list(ctx: Context, only_persist: bool = False) -> list[str]:
    """List the loaded modules or, with `only_persist`, those kept for the next boot.

    Example: salt '*' kmod.mod_list
    """
    if only_persist:
        return sorted(set(listed_modules(SystemFile(_boot_list(ctx)).text)))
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
    name = module_name(mod)
    if persist and parameters:
        raise ArgumentError("Parameters cannot persist here: put them in /etc/modprobe.d")
    with SystemFile.locked(ctx, _boot_list(ctx)) as file:  # also keeps other jobs' loads apart
        before = set(mod_list(ctx))
        run_tool("modprobe", "--", mod, *parameters)
        changed = set(mod_list(ctx)) - before
        if persist and file.store(ctx, with_module(file.text, mod)):
            changed.add(name)
    return sorted(changed)


@execution("kmod.remove", effect="writes")
def remove(ctx: Context, mod: str, persist: bool = False, comment: bool = True) -> list[str]:
    """Unload a module, and list what went.

    `persist` takes it off the boot list too: by commenting it out, unless `comment` is off.

    Example: salt '*' kmod.remove pcspkr persist=True
    """
    name = module_name(mod)
    with SystemFile.locked(ctx, _boot_list(ctx)) as file:
        before = set(mod_list(ctx))
        if name in before:
            run_tool("rmmod", "--", name)
        changed = before - set(mod_list(ctx))
        if persist and file.store(ctx, without_module(file.text, mod, comment)):
            changed.add(name)
    return sorted(changed)
