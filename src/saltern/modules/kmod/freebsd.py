"""FreeBSD's kernel modules: the kld tools, and loader.conf."""

import os
import re
from collections.abc import Sequence
from glob import glob
from typing import Any

from saltern.errors import ArgumentError
from saltern.host.tools import run_tool
from saltern.modules.file.edits.text import split_lines, terminated
from saltern.modules.kmod.names import module_name


class FreeBsdModules:
    boot_list = "/boot/loader.conf"

    def built_in(self) -> list[str]:
        """A driver is listed with its bus, as `pci/em`."""
        listing = run_tool("kldstat", "-v", "-i", "1").stdout  # the first file is the kernel
        return [module_name(name) for name in re.findall(r"(?m)^\t+ *\d+ (?:\S+/)?(\S+)$", listing)]

    def loadable(self) -> list[str]:
        paths = (*glob("/boot/kernel/*.ko"), *glob("/boot/modules/*.ko"))
        return [module_name(os.path.basename(path).removesuffix(".ko")) for path in paths]

    def loaded(self) -> list[dict[str, Any]]:
        rows = re.findall(r"(?m)^ *\d+ +(\d+) \S+ +(\S+) +(\S+)\.ko$", run_tool("kldstat").stdout)
        return [
            {"module": module_name(n), "size": size, "depcount": refs} for refs, size, n in rows
        ]

    def load(self, mod: str, parameters: Sequence[str]) -> None:
        if parameters:
            raise ArgumentError("FreeBSD's modules take no parameters: set tunables in loader.conf")
        run_tool("kldload", "-n", mod)

    def unload(self, mod: str) -> None:
        run_tool("kldunload", mod)

    def listed(self, text: str) -> list[str]:
        """The last line for a module decides."""
        switches = dict(filter(None, map(_switch, split_lines(text))))
        return [name for name, is_on in switches.items() if is_on]

    def with_module(self, text: str, mod: str) -> str:
        if module_name(mod) in self.listed(text):
            return text
        return f'{terminated(self.without_module(text, mod, comment=False))}{mod}_load="YES"\n'

    def without_module(self, text: str, mod: str, comment: bool) -> str:
        own = ((module_name(mod), True), (module_name(mod), False))
        return "".join(
            line if _switch(line) not in own else f"#{line}" if comment else ""
            for line in split_lines(text)
        )


def _switch(line: str) -> tuple[str, bool] | None:
    found = re.match(r'\s*(\w[\w-]*)_load="?(\w*)', line)
    return (module_name(found[1]), found[2].upper() == "YES") if found else None
