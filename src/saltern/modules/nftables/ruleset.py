"""One table of the running ruleset, and the file that the ruleset is saved in."""

import os
import re

from saltern.errors import ArgumentError
from saltern.host.readiness import NotReadyError, find_tool
from saltern.host.tools import run_tool
from saltern.host.undo import Command, Undo
from saltern.modules._guarding import guarded
from saltern.modules.nftables.rules import checked, comparable
from saltern.registry import Context
from saltern.registry.types import absolute

_FAMILIES = {"ipv4": "ip", "ip4": "ip", "ipv6": "ip6"} | {
    name: name for name in ("ip", "ip6", "inet", "arp", "bridge", "netdev")
}
_HANDLED_RULE = re.compile(r"^\t\t(.*) # handle (\d+)$", re.MULTILINE)


def nft(*words: str) -> str:
    return run_tool(find_tool("nft"), *words, errors="surrogateescape").stdout


def nft_family(family: str) -> str:
    if family not in _FAMILIES:
        raise ArgumentError(f"'family' must be one of {', '.join(_FAMILIES)}, not {family!r}")
    return _FAMILIES[family]


def identifier(name: str | None, what: str) -> str:
    if not name:
        raise ArgumentError(f"{what.capitalize()} needs to be specified")
    if not re.fullmatch(r"[A-Za-z_.][\w./-]*", name):
        raise ArgumentError(f"{name!r} is not a valid {what}")
    return name


def saved_path(filename: str | None) -> str:
    """Salt's choice of a file, so that an `include` of it goes on working."""
    path = absolute(filename or "/etc/nftables")
    return os.path.join(path, "salt-all-in-one.nft") if os.path.isdir(path) else path


def text_to_save() -> str:
    return f"#! nft -f\n\n{nft('--stateless', 'list', 'ruleset')}"


class Table:
    def __init__(self, name: str | None, family: str) -> None:
        self.name, self.family = identifier(name, "table"), nft_family(family)
        self._shown = f"table {self.name} in family {family}"

    def describe(self, chain: str | None = None) -> str:
        text = f"chain {chain} in {self._shown}" if chain else self._shown
        return text[0].upper() + text[1:]

    def exists(self) -> bool:
        return f"table {self.family} {self.name}" in nft("list", "tables", self.family).splitlines()

    def listing(self, *options: str) -> str:
        return nft(*options, "list", "table", self.family, self.name)

    def chains(self) -> dict[str, str]:
        """The body of each chain, with its rules' handles; none if there is no such table."""
        text = self.listing("--stateless", "--handle") if self.exists() else ""
        return dict(re.findall(r"^\tchain (\S+) \{[^\n]*\n(.*?)^\t\}", text, re.M | re.S))

    def body(self, chain: str | None) -> str:
        if (body := self.chains().get(identifier(chain, "chain"))) is None:
            raise NotReadyError(f"{self.describe(chain)} does not exist")
        return body

    def change(self, ctx: Context, verb: str, kind: str, *words: str) -> None:
        with guarded(ctx, f"the nftables table {self.family} {self.name}", self._undo):
            nft("--", verb, kind, self.family, self.name, *words)

    def _undo(self) -> Undo:
        """nft applies a script as one transaction."""
        table = f"table {self.family} {self.name}"
        script = f"add {table}\ndelete {table}\n{self.listing() if self.exists() else ''}"
        return Undo(load=[Command(["nft", "-f", "/dev/stdin"], os.fsencode(script))])


def rules_in(body: str) -> dict[str, str]:
    """A chain's rules by their handles."""
    return {handle: rule for rule, handle in _HANDLED_RULE.findall(body)}


def handles_of(rule: str, body: str) -> list[str]:
    wanted = comparable(checked(rule))
    return [handle for handle, each in rules_in(body).items() if comparable(each) == wanted]
