"""Running firewall-cmd, and reading what it prints."""

import os
from typing import Any

from saltern.errors import CommandError
from saltern.host.inputs import one_line
from saltern.host.readiness import NotReadyError, find_tool
from saltern.host.tools import run_tool
from saltern.host.undo import Command, Undo, files_below, save_files
from saltern.modules._guarding import guarded
from saltern.registry import Context

CONFIG_FOLDER = "/etc/firewalld"
_NOT_RUNNING = (36, 252)  # the statuses for no D-Bus, and for no firewalld on it
# The lines of a zone's listing, and the option that gives the zone one of their items.
_ADDING = {
    "interfaces": "change-interface",
    "sources": "change-source",
    "services": "add-service",
    "ports": "add-port",
    "protocols": "add-protocol",
    "source-ports": "add-source-port",
    "forward-ports": "add-forward-port",
    "icmp-blocks": "add-icmp-block",
    "rich rules": "add-rich-rule",
}

Zones = dict[str, dict[str, list[str]]]


def option(name: str, value: Any) -> str:
    return f"--{name}={one_line(value, name)}"


def ask(*options: str, zone: str | None = None, permanent: bool = False) -> str:
    scope = [*([option("zone", zone)] if zone else ()), *(["--permanent"] if permanent else ())]
    done = run_tool(find_tool("firewall-cmd"), *scope, *options, check=False)
    if done.retcode:
        error = NotReadyError if done.retcode in _NOT_RUNNING else CommandError
        raise error(f"firewall-cmd failed: {done.stderr.strip() or done.stdout.strip()}")
    return done.stdout.rstrip()


def change(ctx: Context, *options: str, zone: str | None = None, permanent: bool = False) -> str:
    with guarded(ctx, "firewalld", undo):
        return ask(*options, zone=zone, permanent=permanent)


def parse_zones(listing: str) -> Zones:
    """As in Salt, a line's value is one item of a list, and each line below it is another."""
    zones: Zones = {}
    settings: dict[str, list[str]] = {}
    values: list[str] = []
    for line in filter(str.strip, listing.splitlines()):
        if line.startswith("\t"):
            values.append(line.strip())
        elif line.startswith(" "):
            key, _, value = line.partition(":")
            values = settings[key.strip()] = [value.strip()]
        else:
            settings = zones[line.rstrip()] = {}
    return zones


def undo() -> Undo:
    """A reload drops what was set only at run time, so that is set again afterwards."""
    running = _options_by_zone(ask("--list-all-zones"))
    stored = _options_by_zone(ask("--list-all-zones", permanent=True))
    again = [
        Command(["firewall-cmd", option("zone", zone), each])
        for zone, options in running.items()
        for each in options
        if each not in stored.get(zone, ())
    ]
    folder = os.path.realpath(CONFIG_FOLDER)
    return Undo(
        files=save_files(files_below(folder)),
        folders=[folder],
        load=[Command(["firewall-cmd", "--reload"]), *again],
    )


def unbinding(interface: str) -> Undo:
    """A reload keeps an interface in its zone, even if the zone's file no longer lists it."""
    removal = ["firewall-cmd", option("remove-interface", interface)]
    return Undo(prepare=[Command(removal, may_fail=True)])


def _options_by_zone(listing: str) -> dict[str, list[str]]:
    zones = {}
    for title, settings in parse_zones(listing).items():
        options = ["--add-masquerade"] if settings.get("masquerade") == ["yes"] else []
        for key, adding in _ADDING.items():
            first, *others = settings.get(key, [""])
            options += [option(adding, item) for item in (*first.split(), *others)]
        zones[title.split()[0]] = options  # a title may end in "(active)"
    return zones
