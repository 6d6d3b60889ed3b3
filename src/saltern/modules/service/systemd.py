"""Services through systemctl."""

import os
import re
from collections.abc import Callable, Iterable, Iterator

from saltern.errors import CommandError
from saltern.host.process import Finished, run, which
from saltern.host.readings import read_once, read_together
from saltern.host.tools import run_tool, systemd_is_running
from saltern.modules.service.interface import Status, Verb, checked
from saltern.modules.service.sysv import script_names

_SUFFIXES = (
    "service",
    "socket",
    "target",
    "timer",
    "path",
    "mount",
    "automount",
    "swap",
    "slice",
    "scope",
    "device",
)
# Every release takes force-reload. Its other name, try-reload-or-restart, needs systemd 229.
_VERBS = {"full-restart": "restart"}
_NO_SWITCH = ("static", "generated", "transient")
_STATUS = "Id,LoadState,ActiveState,NeedDaemonReload,FragmentPath,DropInPaths"
# Any other state of a unit's file needs `is-enabled`, which also knows aliases and SysV scripts.
_SWITCHES = ("enabled", "disabled")
_JOURNAL_LINES = 10


class Systemd:
    def __init__(self) -> None:
        self.offline = not systemd_is_running()
        self.later: Callable[[], Iterable[str]] = list  # services that the run has yet to look at

    def names(self) -> list[str]:
        listing = _systemctl("list-unit-files", "--no-legend", "--full").stdout
        units = (line.split()[0] for line in listing.splitlines() if line)
        return sorted({*(unit.removesuffix(".service") for unit in units), *script_names()})

    def status(self, name: str, sig: str | None = None) -> Status:
        if self.offline:
            return Status(available=self._is_on_disk(name))
        found = read_together("units", _unit(name), self._later_units(), _show_all)
        found = found or self._show(name, f"--property={_STATUS}")
        known = found["LoadState"] != "not-found"
        unread = not known and self._is_on_disk(name)
        running = found["ActiveState"] in ("active", "reloading", "refreshing")
        return Status(
            available=known or unread or running,
            running=running,
            in_transit=found["ActiveState"] in ("activating", "deactivating"),
            outdated=unread or found["NeedDaemonReload"] == "yes" or _has_new_files(found),
        )

    def is_enabled(self, name: str) -> bool | None:
        listed = read_together("unit files", _unit(name), self._later_units(), _file_states)
        if listed in _SWITCHES:
            return listed == "enabled"
        answer = _systemctl("is-enabled", "--", _unit(name), check=False)
        word = answer.stdout.strip()
        if word == "alias" and (real := self._real_name(name)) != _unit(name):
            return self.is_enabled(real)
        return None if word in _NO_SWITCH else answer.retcode == 0

    def set_enabled(self, name: str, enabled: bool) -> None:
        self._reread_if_outdated(name)
        _systemctl("enable" if enabled else "disable", "--", self._real_name(name))

    def is_masked(self, name: str, runtime: bool) -> bool:
        link = f"{'/run' if runtime else '/etc'}/systemd/system/{_unit(name)}"
        return os.path.realpath(link) == os.devnull

    def set_masked(self, name: str, masked: bool, runtime: bool) -> None:
        _systemctl("mask" if masked else "unmask", *["--runtime"] * runtime, "--", _unit(name))

    def act(self, verb: Verb, name: str, no_block: bool = False) -> None:
        unit = _unit(name)
        if self.offline:  # systemctl would ignore the request, and report success
            raise CommandError(f"Cannot {verb} {name}: systemd is not running")
        self._reread_if_outdated(name)
        try:
            _systemctl(_VERBS.get(verb, verb), *["--no-block"] * no_block, "--", unit)
        except CommandError as error:
            raise CommandError(f"{error}\n{_recent_log(unit)}".strip()) from None

    def reread(self) -> None:
        if not self.offline:
            _systemctl("daemon-reload")

    def properties(self, name: str) -> dict[str, str]:
        return self._show(name)

    def _show(self, name: str, *options: str) -> dict[str, str]:
        return _properties(_systemctl("show", *options, "--", _unit(name)).stdout)

    def _later_units(self) -> Iterator[str]:
        """Not a template or an escaped name, which could spoil the answer for the others."""
        for name in self.later():
            if re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_:.-]{0,200}(@[A-Za-z0-9_-]+)?", name):
                yield _unit(name)

    def _reread_if_outdated(self, name: str) -> None:
        if self.status(name).outdated:
            self.reread()

    def _real_name(self, name: str) -> str:
        """systemctl will not switch a unit by its alias."""
        return _unit(name) if self.offline else self._show(name, "--property=Id")["Id"]

    def _is_on_disk(self, name: str) -> bool:
        word = _systemctl("is-enabled", "--", _unit(name), check=False).stdout.strip()
        return word not in ("", "not-found") or name in script_names()


def _unit(name: str) -> str:
    _, dot, suffix = checked(name).rpartition(".")
    return name if dot and suffix in _SUFFIXES else f"{name}.service"


def _properties(listing: str) -> dict[str, str]:
    return {key: value for key, _, value in (line.partition("=") for line in listing.splitlines())}


def _show_all(units: list[str]) -> dict[str, dict[str, str]]:
    listing = _systemctl("show", f"--property=Names,{_STATUS}", "--", *units, check=False)
    found = [] if listing.retcode else map(_properties, listing.stdout.split("\n\n"))
    return {name: unit for unit in found for name in unit.get("Names", "").split()}


def _file_states(units: list[str]) -> dict[str, str]:
    """From the disk. The property UnitFileState can be out of date."""
    listing = _systemctl("list-unit-files", "--no-legend", "--full", "--", *units, check=False)
    return {row[0]: row[1] for row in map(str.split, listing.stdout.splitlines()) if row[1:]}


def _has_new_files(unit: dict[str, str]) -> bool:
    """NeedDaemonReload overlooks a first drop-in, and a unit that now hides a package's."""
    if unit["LoadState"] != "loaded":
        return False
    import shlex
    from glob import escape, glob

    own = f"/etc/systemd/system/{unit['Id']}"
    if os.path.isfile(own) and not os.path.islink(own) and unit["FragmentPath"] != own:
        return True
    read = set(map(os.path.realpath, shlex.split(unit.get("DropInPaths", ""))))
    drop_ins = filter(os.path.isfile, glob(f"{escape(own)}.d/*.conf"))
    return not read.issuperset(map(os.path.realpath, drop_ins))


def _systemctl(*arguments: str, check: bool = True) -> Finished:
    argv = "systemctl", "--no-ask-password", *arguments
    return read_once((argv, check), lambda: run_tool(*argv, check=check))


def _recent_log(unit: str) -> str:
    """systemctl only says where to look for the cause."""
    journalctl = which("journalctl")
    options = [f"--unit={unit}", f"--lines={_JOURNAL_LINES}", "--since=-2min", "--output=cat"]
    return run([journalctl, "--quiet", *options]).stdout if journalctl else ""
