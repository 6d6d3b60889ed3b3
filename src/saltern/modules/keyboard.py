"""The keyboard's layout, on the console and under X."""

import re

from saltern.errors import ArgumentError, CommandError
from saltern.host.inputs import one_word
from saltern.host.tools import run_tool, systemd_is_running
from saltern.modules.file.systemfile import SystemFile
from saltern.registry import Context, execution

# The file and variable that hold the layout. Debian's localectl cannot set it.
_OWN_FILES = {
    "Debian": ("/etc/default/keyboard", "XKBLAYOUT"),
    "Gentoo": ("/etc/conf.d/keymaps", "keymap"),
    "FreeBSD": ("/etc/rc.conf", "keymap"),
}
_SYSTEMD_FILE = ("/etc/vconsole.conf", "KEYMAP")


@execution("keyboard.get_sys", effect="reads")
def get_sys(ctx: Context) -> str:
    """Give the console's layout; "" if none is set.

    Example: salt web01 keyboard.get_sys
    """
    path, variable = _OWN_FILES.get(ctx.grains["os_family"], _SYSTEMD_FILE)
    values = re.findall(rf"""(?m)^{variable}=["']?([^"'\s]*)""", SystemFile(path).text)
    return values[-1] if values else ""


@execution("keyboard.set_sys", effect="writes")
def set_sys(ctx: Context, layout: str) -> str:
    """Set the console's layout.

    Example: salt web01 keyboard.set_sys de
    """
    if not re.fullmatch(r"\w[\w.,+-]*", layout):
        raise ArgumentError(f"{layout!r} is not the name of a keyboard layout")
    if ctx.grains["os_family"] not in _OWN_FILES and systemd_is_running():
        run_tool("localectl", "set-keymap", layout)
        return layout
    path, variable = _OWN_FILES.get(ctx.grains["os_family"], _SYSTEMD_FILE)
    with SystemFile.locked(ctx, path) as file:
        line = f'{variable}="{layout}"'
        text, count = re.subn(rf"(?m)^{variable}=.*", line, file.text)
        file.store(ctx, text if count else "\n".join([*text.splitlines(), line, ""]))
    return layout


@execution("keyboard.get_x", effect="reads")
def get_x(ctx: Context) -> str:
    """Give the layout of the X display that the minion's environment names.

    Example: salt web01 keyboard.get_x
    """
    if found := re.search(r"(?m)^layout:\s*(\S+)", run_tool("setxkbmap", "-query").stdout):
        return found[1]
    raise CommandError("setxkbmap names no layout")


@execution("keyboard.set_x", effect="writes")
def set_x(ctx: Context, layout: str) -> str:
    """Set the layout of that X display.

    Example: salt web01 keyboard.set_x de
    """
    run_tool("setxkbmap", one_word(layout, "layout"))
    return layout
