"""Whether SELinux enforces its policy, and the policy's booleans."""

import os
import re
from typing import Any

from saltern.errors import ArgumentError, CommandError
from saltern.host import labels
from saltern.host.inputs import one_word
from saltern.host.readiness import find_tool
from saltern.host.tools import run_tool
from saltern.modules.file.textfile import TextFile
from saltern.registry import Context, ReadContext, execution
from saltern.registry.types import Table

CONFIG = "/etc/selinux/config"

_MODES = {"enforcing": "1 on true", "permissive": "0 off false", "disabled": ""}
_VALUES = {"on": "1 on yes true", "off": "0 off no false"}
_BOOLEAN = re.compile(r"^(\S+)\s+\((on|off)\s*,\s*(on|off)\)[ \t]*(.*)", re.MULTILINE)


@execution("selinux.selinux_fs_path", effect="reads")
def selinux_fs_path(ctx: ReadContext) -> str | None:
    """Tell where SELinux's file system is mounted; None if SELinux is disabled.

    Example: salt '*' selinux.selinux_fs_path
    """
    return os.path.dirname(labels.ENFORCE) if labels.is_enabled() else None


@execution("selinux.getenforce", effect="reads")
def getenforce(ctx: ReadContext) -> str:
    """Give the present mode: `Enforcing`, `Permissive` or `Disabled`.

    Example: salt '*' selinux.getenforce
    """
    if not labels.is_enabled():
        return "Disabled"
    return "Permissive" if ctx.host.read_bytes(labels.ENFORCE).strip() == b"0" else "Enforcing"


@execution("selinux.getconfig", effect="reads")
def getconfig(ctx: ReadContext) -> str | None:
    """Give the mode for the next boot; None if none is configured.

    Example: salt '*' selinux.getconfig
    """
    return configured("SELINUX").capitalize() or None


@execution("selinux.setenforce", effect="writes")
def setenforce(ctx: Context, mode: Any) -> str:
    """Set the mode, now and for later boots, and return the present one.

    Only a reboot enables or disables SELinux; until then `disabled` is permissive.

    Example: salt '*' selinux.setenforce enforcing
    """
    mode = parse_mode(mode).lower()
    with TextFile.locked(ctx, CONFIG) as config:
        if not config.exists:
            raise CommandError(f"SELinux is not installed: {CONFIG} does not exist")
        if labels.is_enabled():
            with open(labels.ENFORCE, "w") as switch:
                switch.write("1" if mode == "enforcing" else "0")
        text, found = re.subn(r"(?m)^[ \t]*SELINUX=.*", f"SELINUX={mode}", config.text)
        if config.differs(text := text if found else f"SELINUX={mode}\n{text}"):
            config.write(ctx, text)
    return getenforce(ctx)


@execution("selinux.list_sebool", effect="reads")
def list_sebool(ctx: ReadContext) -> dict[str, dict[str, str]]:
    """Give each boolean's `State` now, its `Default` at boot, and its `Description`.

    Example: salt '*' selinux.list_sebool
    """
    listing = run_tool(find_tool("semanage"), "boolean", "--list").stdout
    return {
        name: {"State": now, "Default": at_boot, "Description": description.strip()}
        for name, now, at_boot, description in _BOOLEAN.findall(listing)
    }


@execution("selinux.getsebool", effect="reads")
def getsebool(ctx: ReadContext, boolean: str) -> dict[str, str]:
    """Describe one boolean, as `selinux.list_sebool` does.

    Example: salt '*' selinux.getsebool httpd_can_network_connect
    """
    return list_sebool(ctx).get(boolean, {})


@execution("selinux.setsebool", effect="writes")
def setsebool(ctx: Context, boolean: str, value: Any, persist: bool = False) -> bool:
    """Set a boolean; with `persist`, for later boots too.

    Example: salt '*' selinux.setsebool httpd_can_network_connect on persist=True
    """
    return setsebools(ctx, {boolean: value}, persist)


@execution("selinux.setsebools", effect="writes")
def setsebools(ctx: Context, pairs: Table, persist: bool = False) -> bool:
    """Set several booleans at once.

    Example: salt '*' selinux.setsebools '{httpd_enable_cgi: off, httpd_use_nfs: on}'
    """
    words = [
        f"{one_word(name, 'boolean', '=')}={parse_value(name, v)}" for name, v in pairs.items()
    ]
    run_tool("setsebool", *(["-P"] if persist else []), *words)
    return True


def configured(key: str) -> str:
    found = re.search(rf"(?m)^[ \t]*{key}=[ \t\"']*([\w-]+)", TextFile(CONFIG).text)
    return found[1] if found else ""


def parse_mode(mode: Any) -> str:
    word = str(mode).lower()
    for name, others in _MODES.items():
        if word and (name.startswith(word) or word in others.split()):
            return name.capitalize()
    raise ArgumentError(f"{mode} is not an accepted mode")


def parse_value(boolean: str, value: Any) -> str:
    for name, words in _VALUES.items():
        if str(value).lower() in words.split():
            return name
    raise ArgumentError(f"{value} is not a valid value for the boolean {boolean}")
