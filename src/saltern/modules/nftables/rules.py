"""Writing a rule from Salt's keywords, and comparing rules as nft understands them."""

import re
import socket
from collections.abc import Mapping
from contextlib import suppress
from ipaddress import ip_network
from typing import Any

from saltern.dialect.values import as_names
from saltern.errors import ArgumentError
from saltern.host.inputs import one_line

_SYNONYMS = {
    "target": "jump",
    "j": "jump",
    "protocol": "proto",
    "source": "saddr",
    "destination": "daddr",
    "dports": "dport",
    "sports": "sport",
    "to-port": "redirect-to",
}
_SETS = {
    "connstate": "ct state",
    "icmp-type": "icmp type",
    "icmpv6-type": "icmpv6 type",
    "pkttype": "meta pkttype",
}
_AFTER_VERDICT = {
    "redirect-to": "redirect to ",
    "to-ports": "to :",
    "to-source": "",
    "to-destination": "",
    "reject-with": "reject with ",
}
_VERDICTS = ("accept", "drop", "reject", "return", "masquerade", "log", "redirect", "snat", "dnat")
_UNUSED = ("name", "save", "state", "match")  # nft needs no `match` to be named
_QUOTED = r'"[^"]*"'


def checked(rule: str) -> str:
    """nft reads its arguments as one script, in which these would start another command."""
    if not rule.strip():
        raise ArgumentError("Rule needs to be specified")
    one_line(re.sub(_QUOTED, "", one_line(rule, "rule")), "rule", ';#"')
    return rule.strip()


def build(keywords: Mapping[str, Any], family: str) -> str:
    """The parts are in Salt's order, so that the rules which it made are recognised."""
    given = {_SYNONYMS.get(key, key): value for key, value in keywords.items()}
    protocol = str(given.pop("proto", "")).lower()
    is_implied = bool(given.keys() & {"dport", "sport", "icmp-type", "icmpv6-type"})
    parts = [f"meta {way}ifname {given.pop(way + 'f')}" for way in "io" if f"{way}f" in given]
    if protocol not in ("", "all") and not is_implied:
        parts.append(f"meta l4proto {protocol}")
    parts += [
        f"{words} {_set(given.pop(key)).lower()}" for key, words in _SETS.items() if key in given
    ]
    if given.pop("counter", False) is not False:
        parts.append("counter")
    for key in sorted(given.keys() & {"saddr", "daddr"}, reverse=True):
        value = _set(given.pop(key), if_several=True)
        version = "ip6" if family == "ip6" or ":" in value else "ip"
        parts.append(f"{version} {key} {value}")
    for key in sorted(given.keys() & {"dport", "sport"}):
        if not protocol:
            raise ArgumentError(f"'{key}' needs 'proto', such as tcp")
        parts.append(f"{protocol} {key} {_set(given.pop(key)).replace(':', '-')}")
    parts += _actions(given)
    if comment := given.pop("comment", None):
        parts.append('comment "{}"'.format(one_line(comment, "comment", '"')))
    if unknown := given.keys() - _UNUSED:
        raise ArgumentError(f"'{min(unknown)}' is not a keyword of an nftables rule")
    return checked(" ".join(parts))


def _actions(given: dict[str, Any]) -> list[str]:
    verdict = str(given.pop("jump", ""))
    verdict = verdict.lower() if verdict.lower() in _VERDICTS else verdict
    rest = [f"{words}{given.pop(key)}" for key, words in _AFTER_VERDICT.items() if key in given]
    if rest and verdict in ("snat", "dnat") and not rest[0].startswith("to "):
        verdict += " to"
    is_repeated = rest and rest[0].startswith(f"{verdict} ")
    return [verdict, *rest] if verdict and not is_repeated else rest


def _set(value: Any, if_several: bool = False) -> str:
    items = as_names(value.strip("{} ") if isinstance(value, str) else value)
    return items[0] if if_several and len(items) == 1 else f"{{ {', '.join(items)} }}"


def comparable(rule: str) -> str:
    """One spelling for what a user writes and what nft lists. Comments do not count."""
    text = re.sub(rf"\bcomment {_QUOTED}", "", rule).replace('"', "")
    text = re.sub(r"\bmeta (?=[io]if)", "", text)
    text = re.sub(r"\s*,\s*", ",", text)
    text = re.sub(r"\{\s*(.*?)\s*\}", r"\1", text)
    text = re.sub(r"(\w+ dport \S+) (\w+ sport \S+)", r"\2 \1", text)
    text = re.sub(r"(reject with \w+) type\b", r"\1", text)
    text = re.sub(r" with icmp(v6|x)? port-unreachable", "", text)
    text = re.sub(r"redirect to (?=\d)", "redirect to :", text)
    words = text.split()
    return " ".join(
        ",".join(sorted({_comparable_value(before, item) for item in word.split(",")}))
        for before, word in zip(["", *words], words, strict=False)
    )


def _comparable_value(key: str, value: str) -> str:
    with suppress(OSError, ValueError):
        if key in ("dport", "sport"):
            return str(socket.getservbyname(value))
        if key in ("saddr", "daddr"):
            return str(ip_network(value, strict=False))
    return value.lower() if key == "state" else value
