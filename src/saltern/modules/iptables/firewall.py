"""One table of the running firewall, and the file that its rules are saved in."""

import os
import re
from collections.abc import Sequence

from saltern.dialect.values import as_list
from saltern.errors import ArgumentError, CommandError
from saltern.host.inputs import operand
from saltern.host.process import Finished, run
from saltern.host.readiness import find_tool
from saltern.host.undo import Command, Undo
from saltern.modules._guarding import guarded, guarded_files
from saltern.ops import Parents, WriteFile
from saltern.registry import Context, ReadContext
from saltern.registry.types import absolute

_PROGRAMS = {"ipv4": "iptables", "ipv6": "ip6tables"}
_SAVED_RULES = {
    "Debian": ("/etc/iptables/rules.v4", "/etc/iptables/rules.v6"),
    "RedHat": ("/etc/sysconfig/iptables", "/etc/sysconfig/ip6tables"),
    "Arch": ("/etc/iptables/iptables.rules", "/etc/iptables/ip6tables.rules"),
    "Void": ("/etc/iptables/iptables.rules", "/etc/iptables/ip6tables.rules"),
    "Alpine": ("/etc/iptables/rules-save", "/etc/iptables/rules6-save"),
    "Gentoo": ("/var/lib/iptables/rules-save", "/var/lib/ip6tables/rules-save"),
}
_MISSING = r"(?i)does not exist|No chain/target/match|Couldn't (load|find) target|Bad rule"


def program(family: str, suffix: str = "") -> str:
    if family not in _PROGRAMS:
        raise ArgumentError(f"'family' must be ipv4 or ipv6, not {family!r}")
    return find_tool(_PROGRAMS[family] + suffix)


class Table:
    def __init__(self, name: str, family: str) -> None:
        self.name, self.family = operand(name, "table"), family

    def command(self, action: str, chain: str | None, words: Sequence[str] = ()) -> list[str]:
        """Without a chain, the action is on the whole table."""
        chains = [] if chain is None else [operand(chain, "chain")]
        return [program(self.family), "--wait", "-t", self.name, action, *chains, *words]

    def change(
        self, ctx: Context, action: str, chain: str | None, words: Sequence[str] = ()
    ) -> None:
        command = self.command(action, chain, words)
        with guarded(ctx, f"the {_PROGRAMS[self.family]} table {self.name}", self._undo):
            run(command, check=True)

    def _undo(self) -> Undo:
        """From `-S`, since iptables-save leaves out a table that nothing has used yet."""
        rules = run(self.command("-S", None), check=True, errors="surrogateescape").stdout
        restore = [program(self.family, "-restore")]
        return Undo(load=[Command(restore, os.fsencode(f"*{self.name}\n{rules}COMMIT\n"))])

    def has_rule(self, chain: str, words: Sequence[str]) -> bool:
        return self._ask("-C", chain, words) is not None

    def listing(self, chain: str | None) -> list[str] | None:
        """The lines of `iptables -S`; None if there is no such chain."""
        found = self._ask("-S", chain)
        return found.stdout.splitlines() if found else None

    def policy(self, chain: str) -> str | None:
        """A chain of the user's has the policy "-"."""
        if not (lines := self.listing(chain)):
            return None
        return lines[0].split()[2] if lines[0].startswith("-P ") else "-"

    def count(self, chain: str | None) -> int:
        return sum(line.startswith("-A ") for line in self.listing(chain) or ())

    def insert(self, ctx: Context, chain: str, position: int, words: Sequence[str]) -> None:
        """A negative position counts from the end: -1 is before the last rule, as in Salt."""
        if position < 0:
            position = max(1, self.count(chain) + position + 1)
        self.change(ctx, "-I", chain, [str(position), *words])

    def _ask(self, action: str, chain: str | None, words: Sequence[str] = ()) -> Finished | None:
        finished = run(self.command(action, chain, words), env={"LC_ALL": "C"})
        if not finished.retcode:
            return finished
        # For a chain that is missing, some releases of the nftables back end say "incompatible".
        is_missing = re.search(_MISSING, finished.stderr) or finished.retcode == 1
        if is_missing and "can't initialize" not in finished.stderr:
            return None
        raise CommandError(f"iptables failed: {finished.stderr.strip()}")


class SavedRules:
    """The file that the system loads at boot, or another."""

    def __init__(self, ctx: ReadContext, family: str, path: str | None = None) -> None:
        self._ctx, self._family = ctx, family
        if not path:
            if not (paths := _SAVED_RULES.get(ctx.grains.get("os_family", ""))):
                raise ArgumentError("This system has no usual file for iptables rules: name one")
            path = paths[family == "ipv6"]
        self.path = absolute(path)

    def read(self) -> str:
        with open(self.path, encoding="utf-8", errors="replace") as file:
            return file.read()

    def is_current(self) -> bool:
        return os.path.isfile(self.path) and _stable_lines(self.read()) == _stable_lines(
            self._running()
        )

    def write(self, ctx: Context) -> int:
        """Return the number of lines."""
        path = os.path.realpath(self.path)
        # Held, so that an older listing cannot replace a newer one.
        with guarded_files(ctx, [path]), ctx.applier.hold(path):
            text = self._running()
            content = ctx.contents.add(text.encode())
            ctx.applier.apply(WriteFile(path, content, parents=Parents(create=True)))
        return text.count("\n")

    def _running(self) -> str:
        patterns = as_list(self._ctx.call("config.option", "iptables.save_filters") or None)
        try:
            filters = [re.compile(str(pattern)) for pattern in patterns]
        except re.error as error:
            raise ArgumentError(f"iptables.save_filters has a bad pattern: {error}") from None
        lines = running_rules(self._family).splitlines(keepends=True)
        return "".join(line for line in lines if not any(each.search(line) for each in filters))


def running_rules(family: str) -> str:
    return run([program(family, "-save")], check=True).stdout


def _stable_lines(saved: str) -> list[str]:
    """Without the dates and counters, which change by themselves."""
    lines = (line for line in saved.splitlines() if line and not line.startswith("#"))
    return [re.sub(r" \[\d+:\d+\]$", "", line) for line in lines]
