"""The kernel's sets of addresses and ports, for iptables rules to match.

Sets of both families share their names, so only `ipset.new_set` has a use for `family`.
"""

import os
import re
from collections.abc import Sequence
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network, summarize_address_range
from itertools import product
from typing import Any

from saltern.errors import ArgumentError, CommandError
from saltern.host.inputs import one_line, one_word
from saltern.host.readiness import NotReadyError, find_tool
from saltern.host.tools import run_tool
from saltern.host.undo import Command, Undo
from saltern.modules._guarding import guarded
from saltern.modules.cmd.executing import split_words
from saltern.registry import Context, execution

_FAMILIES = {"ipv4": "inet", "ip4": "inet", "ipv6": "inet6", "ip6": "inet6"}
_SET_VALUES = ("range", "hashsize", "maxelem", "netmask", "markmask", "size", "timeout")
_SET_FLAGS = ("counters", "comment", "skbinfo", "forceadd")
_ENTRY_VALUES = ("timeout", "packets", "bytes", "skbmark", "skbprio", "skbqueue", "comment")
_MOST_ADDRESSES = 2**20


@execution("ipset.version", effect="reads")
def version(ctx: Context) -> str:
    """Give the version of ipset.

    Example: salt '*' ipset.version
    """
    return _ipset("--version").split()[1].rstrip(",")


@execution("ipset.list_sets", effect="reads")
def list_sets(ctx: Context, family: str = "ipv4") -> list[dict[str, str]]:
    """Describe every set, without its entries.

    Example: salt '*' ipset.list_sets
    """
    return [_fields(block) for block in _ipset("list", "-t").split("\n\n") if block.strip()]


@execution("ipset.check_set", effect="reads")
def check_set(ctx: Context, name: str, family: str = "ipv4") -> bool:
    """Tell whether a set exists.

    Example: salt '*' ipset.check_set blocked
    """
    return _exists(name)


@execution("ipset.new_set", effect="writes")
def new_set(ctx: Context, name: str, set_type: str, family: str = "ipv4", **options: Any) -> bool:
    """Create a set. Further keywords are ipset's own, such as `range`, `timeout` and `comment`.

    Example: salt '*' ipset.new_set blocked hash:net maxelem=200000
    """
    if family not in _FAMILIES:
        raise ArgumentError(f"'family' must be ipv4 or ipv6, not {family!r}")
    words = [one_word(set_type, "set type"), *_options(options, _SET_VALUES, _SET_FLAGS)]
    if set_type.startswith("hash:") and set_type != "hash:mac":
        words += ["family", _FAMILIES[family]]
    _change(ctx, "create", name, *words)
    return True


@execution("ipset.delete_set", effect="writes")
def delete_set(ctx: Context, name: str, family: str = "ipv4") -> bool:
    """Delete a set, with its entries. No rule may still use it.

    Example: salt '*' ipset.delete_set blocked
    """
    _change(ctx, "destroy", name)
    return True


@execution("ipset.rename_set", effect="writes")
def rename_set(ctx: Context, name: str, new_set: str, family: str = "ipv4") -> bool:
    """Give a set another name.

    Example: salt '*' ipset.rename_set blocked banned
    """
    with guarded(ctx, f"the ipset {new_set}", lambda: _undo(new_set)):
        _change(ctx, "rename", name, one_word(new_set, "set name"))
    return True


@execution("ipset.add", effect="writes")
def add(ctx: Context, name: str, entry: str, family: str = "ipv4", **options: Any) -> str:
    """Add an entry. Its options, such as `timeout` and `comment`, follow it or are keywords.

    Example: salt '*' ipset.add blocked 192.0.2.0/24 comment='port scans'
    """
    words = _entry_words(entry)
    others = {key: value for key, value in options.items() if key not in words}
    _change(ctx, "add", name, *words, *_options(others, _ENTRY_VALUES, ["nomatch"]), "-exist")
    return "Success"


@execution("ipset.delete", effect="writes")
def delete(ctx: Context, name: str, entry: str, family: str = "ipv4") -> str:
    """Delete an entry.

    Example: salt '*' ipset.delete blocked 192.0.2.0/24
    """
    _change(ctx, "del", name, _entry_words(entry)[0], "-exist")
    return "Success"


@execution("ipset.check", effect="reads")
def check(ctx: Context, name: str, entry: str, family: str = "ipv4", partly: bool = False) -> bool:
    """Tell whether a set has this very entry: all of a range or, with `partly`, any of it.

    Example: salt '*' ipset.check blocked 192.0.2.0/24
    """
    value = _entry_words(entry)[0]
    method, _, dimensions = _describe(name)["Type"].partition(":")
    kinds = dimensions.split(",")
    if "net" in kinds or re.search(r"\d[-/][\da-fA-F]", value):
        try:
            pairs = zip(kinds, value.split(","), strict=True)
            parts = [_as_listed(kind, text, method) for kind, text in pairs]
        except (ValueError, TypeError):  # a host's or a service's name, which ipset resolves
            return test(ctx, name, value)
        members = {line.split()[2] for line in _saved(name).splitlines() if line.startswith("add")}
        return (any if partly else all)(",".join(each) in members for each in product(*parts))
    return test(ctx, name, value)


@execution("ipset.test", effect="reads")
def test(ctx: Context, name: str, entry: str, family: str = "ipv4") -> bool:
    """Tell whether a set matches an entry, as it does an address in one of its networks.

    Example: salt '*' ipset.test blocked 192.0.2.7
    """
    words = [one_word(name, "set name"), _entry_words(entry)[0]]
    done = run_tool(find_tool("ipset"), "test", *words, check=False)
    if done.retcode and "is NOT in set" not in done.stderr:
        raise CommandError(done.stderr.strip())
    return not done.retcode


@execution("ipset.count", effect="reads")
def count(ctx: Context, name: str) -> int:
    """Give the number of a set's entries.

    Example: salt '*' ipset.count blocked
    """
    return _saved(name).count("\nadd ")


@execution("ipset.flush", effect="writes")
def flush(ctx: Context, name: str | None = None, family: str = "ipv4") -> bool:
    """Empty a set, or every set.

    Example: salt '*' ipset.flush blocked
    """
    for each in _ipset("list", "-n").split() if name is None else [name]:
        _change(ctx, "flush", each)
    return True


def _ipset(*words: str) -> str:
    return run_tool(find_tool("ipset"), *words, errors="surrogateescape").stdout


def _change(ctx: Context, action: str, name: str, *words: str) -> None:
    with guarded(ctx, f"the ipset {one_word(name, 'set name')}", lambda: _undo(name)):
        _ipset(action, name, *words)


def _undo(name: str) -> Undo:
    """A set must exist before the rules that use it are loaded, and can go only after they have."""
    if not _exists(name):
        return Undo(finish=[Command(["ipset", "destroy", name], may_fail=True)])
    creation, _, entries = _saved(name).partition("\n")
    script = os.fsencode(f"{creation}\nflush {name}\n{entries}")
    return Undo(prepare=[Command(["ipset", "restore", "-exist"], script)])


def _exists(name: str) -> bool:
    return name in _ipset("list", "-n").splitlines()


def _saved(name: str) -> str:
    return _ipset("save", one_word(name, "set name"))


def _describe(name: str) -> dict[str, str]:
    try:
        return _fields(_ipset("list", "-t", one_word(name, "set name")))
    except CommandError:
        if not _exists(name):
            raise NotReadyError(f"Set {name} does not exist") from None
        raise


def _fields(block: str) -> dict[str, str]:
    pairs = (line.partition(":") for line in block.splitlines() if line)
    return {key: value.strip() for key, _, value in pairs}


def _entry_words(entry: str) -> list[str]:
    words = split_words(one_line(entry, "entry"))
    if not words or any(word.startswith("-") for word in words):
        raise ArgumentError(f"{entry!r} is not a valid entry")
    return words


def _options(given: dict[str, Any], values: Sequence[str], flags: Sequence[str]) -> list[str]:
    words = []
    for key, value in given.items():
        if key in flags:
            words += [key] if value or value is None else []
        elif key == "comment":
            words += [key, one_line(value, key, '"')]
        elif key in values:
            words += [key, one_word(value, key)]
        else:
            raise ArgumentError(f"'{key}' is not one of: {', '.join([*values, *flags])}")
    return words


def _as_listed(kind: str, text: str, method: str) -> list[str]:
    """What ipset lists after one part of an entry is added. Raises ValueError for a name."""
    first, _, last = text.partition("-")
    if kind == "port":
        protocol, _, first = first.rpartition(":")
        prefix = f"{protocol or 'tcp'}:" if method == "hash" else ""
        return [f"{prefix}{n}" for n in range(int(first), int(last or first) + 1)]
    if kind not in ("ip", "net"):
        return [text.upper() if kind == "mac" else text]
    networks: list[IPv4Network | IPv6Network]
    if last:
        networks = list(summarize_address_range(ip_address(first), ip_address(last)))
    else:
        networks = [ip_network(text, strict=False)]
    if kind == "net":
        return [str(each[0] if each.num_addresses == 1 else each) for each in networks]
    if sum(each.num_addresses for each in networks) > _MOST_ADDRESSES:
        raise ArgumentError(f"{text} has too many addresses for this set: use a hash:net")
    return [str(address) for each in networks for address in each]
