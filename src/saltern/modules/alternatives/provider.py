"""Debian's update-alternatives and Red Hat's alternatives: one set of options, two databases."""

import re

from msgspec import Struct

from saltern.host.inputs import one_word
from saltern.host.process import Finished, which
from saltern.host.providers import choose_provider
from saltern.host.tools import run_tool
from saltern.modules.file.systemfile import SystemFile
from saltern.registry import Context
from saltern.registry.overrides import platform_providers


class Choices(Struct, frozen=True):
    """What is registered under one name."""

    is_auto: bool
    paths: list[str]


class Provider(Struct, frozen=True):
    program: str
    database: str

    def run(self, *arguments: object, check: bool = True) -> Finished:
        return run_tool(self.program, *arguments, check=check)

    def display(self, name: str) -> Finished:
        return self.run("--display", alternative_name(name), check=False)

    def choices(self, name: str) -> Choices:
        return parse_display(self.display(name).stdout)

    def link(self, name: str) -> str | None:
        lines = SystemFile(f"{self.database}/{alternative_name(name)}").text.split("\n")
        return lines[1] if lines[1:] else None


_PROVIDERS = {
    "debian": Provider("update-alternatives", "/var/lib/dpkg/alternatives"),
    "redhat": Provider("alternatives", "/var/lib/alternatives"),
    "suse": Provider("update-alternatives", "/var/lib/alternatives"),
}


def provider(ctx: Context) -> Provider:
    def detect() -> str:
        family = str(ctx.grains.get("os_family")).lower()
        return family if family in _PROVIDERS else "redhat" if which("alternatives") else "debian"

    configured = platform_providers(ctx, "alternatives", _PROVIDERS)
    return choose_provider("alternatives", configured, _PROVIDERS, detect)


def alternative_name(name: str) -> str:
    return one_word(name, "name of an alternative", "/")


def parse_display(output: str) -> Choices:
    is_auto = output.partition("\n")[0].endswith(("auto mode", "status is auto."))
    return Choices(is_auto, re.findall(r"^(/.*?) - (?:family|priority) ", output, re.MULTILINE))
