"""FreeBSD's settings, through sysctl(8)."""

import re

from saltern.host.inputs import one_line, one_word
from saltern.host.tools import run_tool
from saltern.modules.file.edits.settings import read_settings, with_setting

LOADER_FILES = ("/boot/loader.conf", "/boot/loader.conf.local")


class FreeBsdSettings:
    def default_config(self) -> str:
        return "/etc/sysctl.conf"

    def get(self, name: str) -> str | None:
        done = run_tool("sysctl", "-n", _checked(name), check=False)
        return None if done.retcode else done.stdout.removesuffix("\n")

    def all(self) -> dict[str, str]:
        """A value may go on over several lines."""
        listing = run_tool("sysctl", "-ae").stdout.removesuffix("\n")
        _, *parts = re.split(r"(?:^|\n)([a-z]\w*\.[\w.%-]+)=", listing)
        return dict(zip(parts[::2], parts[1::2], strict=True))

    def assign(self, name: str, value: str) -> None:
        run_tool("sysctl", f"{_checked(name)}={value}")

    def read_file(self, text: str) -> dict[str, str]:
        settings = read_settings(text).items()
        return {name: re.sub(r'^"([^"]*)".*|\s*#.*', r"\1", value) for name, value in settings}

    def with_setting(self, text: str, name: str, value: str) -> str:
        word = value if re.fullmatch(r"\w+", value) else '"' + one_line(value, name, '"') + '"'
        return with_setting(text, _checked(name), word)


def _checked(name: str) -> str:
    return one_word(name, "sysctl name", "=#")
