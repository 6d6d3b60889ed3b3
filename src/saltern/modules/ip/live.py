"""An interface as the kernel has it now, and how to get it back."""

import re

from saltern.host.tools import run_tool
from saltern.host.undo import Command, Undo, save_files
from saltern.modules.ip.interface import Provider


def is_up(name: str) -> bool:
    if ":" in name:  # an alias is only the label of an address
        return bool(_ip("-4", "address", "show", "label", name))
    return bool(_ip("link", "show", "dev", name, "up"))


def undo_for(provider: Provider, name: str) -> Undo:
    was_up, is_stored = is_up(name), bool(provider.interface(name))
    starting = [Command(each.argv, may_fail=not is_stored) for each in provider.up(name)]
    return Undo(
        prepare=provider.down(name),
        files=save_files(provider.paths(name)),
        load=starting if was_up else [],
        finish=set_again(name) if was_up else [],
    )


def set_again(name: str) -> list[Command]:
    """For what no stored configuration brings back: it may have been set by hand."""
    commands = [["link", "set", "dev", name, "up"]]
    if found := re.search(r" mtu (\d+) ", "".join(_ip("link", "show", "dev", name))):
        commands[0] += ["mtu", found[1]]
    for line in _ip("address", "show", "dev", name, "scope", "global", "permanent"):
        commands.append(["address", "add", line.split()[3], "dev", name])
    for version in ("-4", "-6"):
        routes = [line for line in _ip(version, "route", "show", "dev", name) if _is_static(line)]
        for line in sorted(routes, key=lambda line: "via " in line):  # a gateway needs its route
            commands.append([version, "route", "add", *line.split(), "dev", name])
    return [Command(["ip", *words], may_fail=True) for words in commands]


def _is_static(route: str) -> bool:
    return not re.search(r"proto (kernel|dhcp|ra)\b", route)


def _ip(*words: str) -> list[str]:
    """Nothing, for an interface that does not exist."""
    return run_tool("ip", "-o", *words, check=False).stdout.splitlines()
