"""The settings of a running Linux kernel, and the files that restore them at boot."""

import os
from typing import Any

from saltern.errors import ArgumentError, CommandError
from saltern.host.inputs import one_line, one_word
from saltern.host.tools import systemd_is_running
from saltern.modules.file.edits.settings import read_settings, with_setting
from saltern.modules.file.systemfile import SystemFile
from saltern.registry import Context, execution

_KERNEL = "/proc/sys"
_SWAP_SEPARATORS = str.maketrans("./", "/.")
_HEADING = "#\n# Kernel sysctl configuration\n#\n"


def path_of(name: str) -> str:
    """As in sysctl(8), a name's first separator tells whether it is dotted or a path already."""
    one_word(name, "sysctl name", "=#;")
    is_path = "/" in name.partition(".")[0]
    relative = name if is_path else name.translate(_SWAP_SEPARATORS)
    if {"", ".", ".."} & set(relative.split("/")):
        raise ArgumentError(f"Invalid sysctl name {name!r}")
    return os.path.join(_KERNEL, relative)


def read_value(value: Any) -> str:
    if value is None or isinstance(value, bool | list | dict):
        raise ArgumentError(f"A sysctl value must be a number or text, not {value!r}")
    return one_line(str(value).strip(), "the value")


def is_same(held: str | None, value: str) -> bool:
    """The kernel puts tabs between the numbers of one setting."""
    return held is not None and str(held).split() == value.split()


def running_value(name: str) -> str | None:
    return _read(path_of(name))


def _read(path: str) -> str | None:
    """None for a setting that is missing, or that can only be written."""
    try:
        with open(path, errors="replace") as file:
            return file.read().removesuffix("\n")
    except OSError:
        return None


@execution("sysctl.get", effect="reads")
def get(ctx: Context, name: str) -> str:
    """Give the running value of a setting; "" if the kernel has none.

    Example: salt '*' sysctl.get net.ipv4.ip_forward
    """
    return running_value(name) or ""


@execution("sysctl.show", effect="reads")
def show(ctx: Context, config_file: Any = False) -> dict[str, str]:
    """Give all running settings, or those in a file.

    Example: salt '*' sysctl.show /etc/sysctl.conf
    """
    if config_file:
        return read_settings(SystemFile(str(config_file)).text)
    paths = (os.path.join(folder, name) for folder, _, names in os.walk(_KERNEL) for name in names)
    # To read vm.stat_refresh makes the kernel do work.
    return {
        os.path.relpath(path, _KERNEL).translate(_SWAP_SEPARATORS): value
        for path in sorted(paths)
        if not path.endswith("/stat_refresh") and (value := _read(path)) is not None
    }


@execution("sysctl.default_config", effect="reads")
def default_config(ctx: Context) -> str:
    """Name the file that settings are kept in unless another is given.

    Example: salt '*' sysctl.default_config
    """
    return "/etc/sysctl.d/99-salt.conf" if systemd_is_running() else "/etc/sysctl.conf"


@execution("sysctl.assign", effect="writes")
def assign(ctx: Context, name: str, value: Any) -> dict[str, str]:
    """Change a setting until the next boot.

    Example: salt '*' sysctl.assign net.ipv4.ip_forward 1
    """
    path, text = path_of(name), read_value(value)
    if not os.path.isfile(path):
        raise CommandError(f"sysctl {name} does not exist")
    try:
        with open(path, "wb", buffering=0) as file:
            file.write(f"{text}\n".encode())
    except OSError as error:
        raise CommandError(f"The kernel refuses {name} = {text}: {error.strerror}") from None
    return {name: text}


@execution("sysctl.persist", effect="writes")
def persist(ctx: Context, name: str, value: Any, config: str | None = None) -> str:
    """Change a setting now and for later boots. The answer is "Updated" or "Already set".

    Example: salt '*' sysctl.persist net.ipv4.ip_forward 1
    """
    text = read_value(value)
    with SystemFile.locked(ctx, config or default_config(ctx)) as file:
        is_running = is_same(running_value(name), text)
        is_kept = is_same(read_settings(file.text).get(name), text)
        if not is_running:  # first, so that a value which the kernel refuses is never kept
            assign(ctx, name, text)
        if not is_kept:
            file.store(ctx, with_setting(file.text if file.exists else _HEADING, name, text, " = "))
    return "Already set" if is_running and is_kept else "Updated"
