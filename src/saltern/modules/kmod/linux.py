"""Linux's kernel modules: modprobe, and the list of those to load at boot."""

import os
from collections.abc import Sequence
from typing import Any

from saltern.host.tools import run_tool
from saltern.modules.file.edits.text import split_lines, terminated
from saltern.modules.file.systemfile import SystemFile
from saltern.modules.kmod.names import module_name


class LinuxModules:
    def __init__(self, has_systemd: bool) -> None:
        self.boot_list = "/etc/modules-load.d/salt_managed.conf" if has_systemd else "/etc/modules"

    def built_in(self) -> list[str]:
        return _index("modules.builtin")

    def loadable(self) -> list[str]:
        return _index("modules.dep")

    def loaded(self) -> list[dict[str, Any]]:
        return parse_lsmod(run_tool("lsmod").stdout)

    def load(self, mod: str, parameters: Sequence[str]) -> None:
        run_tool("modprobe", "--", mod, *parameters)

    def unload(self, mod: str) -> None:
        run_tool("rmmod", "--", module_name(mod))

    def listed(self, text: str) -> list[str]:
        """The modules in a file of those to load at boot."""
        firsts = (word for line in text.split("\n") for word in line.split()[:1])
        return [word.replace("-", "_") for word in firsts if not word.startswith(("#", ";"))]

    def with_module(self, text: str, mod: str) -> str:
        """List a module, in the place where it is commented out if there is one."""
        name, lines = module_name(mod), split_lines(text)
        if name in self.listed(text):
            return text
        for number, line in enumerate(lines):
            if line.lstrip("#").strip().replace("-", "_") == name:
                lines[number] = f"{mod}\n"
                return "".join(lines)
        return f"{terminated(text)}{mod}\n"

    def without_module(self, text: str, mod: str, comment: bool) -> str:
        name = module_name(mod)
        return "".join(
            line if name not in self.listed(line) else f"#{line}" if comment else ""
            for line in split_lines(text)
        )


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


def _index(name: str) -> list[str]:
    text = SystemFile(f"/lib/modules/{os.uname().release}/{name}").text
    files = (os.path.basename(line.partition(":")[0]) for line in text.splitlines())
    return [file.partition(".ko")[0].replace("-", "_") for file in files if ".ko" in file]
