"""Linux's settings, as the files of /proc/sys."""

import os

from saltern.errors import ArgumentError, CommandError
from saltern.host.inputs import one_word
from saltern.host.tools import systemd_is_running
from saltern.modules.file.edits.settings import read_settings, with_setting

_KERNEL = "/proc/sys"
_SWAP_SEPARATORS = str.maketrans("./", "/.")


class LinuxSettings:
    def default_config(self) -> str:
        return "/etc/sysctl.d/99-salt.conf" if systemd_is_running() else "/etc/sysctl.conf"

    def get(self, name: str) -> str | None:
        return _read(path_of(name))

    def all(self) -> dict[str, str]:
        paths = (
            os.path.join(folder, name) for folder, _, names in os.walk(_KERNEL) for name in names
        )
        # To read vm.stat_refresh makes the kernel do work.
        return {
            os.path.relpath(path, _KERNEL).translate(_SWAP_SEPARATORS): value
            for path in sorted(paths)
            if not path.endswith("/stat_refresh") and (value := _read(path)) is not None
        }

    def assign(self, name: str, value: str) -> None:
        path = path_of(name)
        if not os.path.isfile(path):
            raise CommandError(f"sysctl {name} does not exist")
        try:
            with open(path, "wb", buffering=0) as file:
                file.write(f"{value}\n".encode())
        except OSError as error:
            raise CommandError(f"The kernel refuses {name} = {value}: {error.strerror}") from None

    def read_file(self, text: str) -> dict[str, str]:
        return read_settings(text)

    def with_setting(self, text: str, name: str, value: str) -> str:
        return with_setting(text, name, value, " = ")


def path_of(name: str) -> str:
    """As in sysctl(8), a name's first separator tells whether it is dotted or a path already."""
    one_word(name, "sysctl name", "=#;")
    is_path = "/" in name.partition(".")[0]
    relative = name if is_path else name.translate(_SWAP_SEPARATORS)
    if {"", ".", ".."} & set(relative.split("/")):
        raise ArgumentError(f"Invalid sysctl name {name!r}")
    return os.path.join(_KERNEL, relative)


def _read(path: str) -> str | None:
    """None for a setting that is missing, or that can only be written."""
    try:
        with open(path, errors="replace") as file:
            return file.read().removesuffix("\n")
    except OSError:
        return None
