"""Renaming the host."""

import os
import re

from saltern.errors import ArgumentError
from saltern.host.providers import is_freebsd
from saltern.host.tools import run_tool
from saltern.modules.file.edits.text import split_lines
from saltern.modules.file.systemfile import SystemFile
from saltern.registry import Context, execution


@execution("network.mod_hostname", effect="writes")
def mod_hostname(ctx: Context, hostname: str) -> bool:
    """Rename the host: now, for the next boot, and in /etc/hosts. The minion keeps its id.

    Example: salt web01 network.mod_hostname web01.example.com
    """
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,63}", hostname, re.ASCII):
        raise ArgumentError(f"{hostname!r} is not a host name of at most 64 characters")
    old = os.uname().nodename
    run_tool("hostname", hostname)
    if is_freebsd(ctx.grains):
        ctx.call_internal("sysrc.set", "hostname", hostname)
    else:
        with SystemFile.locked(ctx, "/etc/hostname") as file:
            file.store(ctx, f"{hostname}\n")
    with SystemFile.locked(ctx, "/etc/hosts") as file:
        if not old.startswith("localhost"):  # which must go on resolving
            word = re.compile(rf"(?<=\s){re.escape(old)}(?!\S)")
            parts = (line.partition("#") for line in split_lines(file.text))
            file.store(ctx, "".join(word.sub(hostname, a) + b + c for a, b, c in parts))
    return True
