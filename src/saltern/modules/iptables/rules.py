"""Rules as keywords, as words for iptables, and as `iptables-save` lists them."""

import re
import shlex
from collections.abc import Mapping
from typing import Any

from saltern.dialect.values import as_list
from saltern.errors import ArgumentError, CommandError
from saltern.modules.cmd.executing import split_words

_NEGATION = r"!\s*|not\s+|not(?=\d)"
_FREE_TEXT = ("comment", "log-prefix", "nflog-prefix", "ulog-prefix")
# Options of targets, which iptables knows only once it has read the jump.
_AFTER_JUMP = (
    r"(add|del|map)-set|(and|or|xor)-(mark|tos|mask)|checksum-fill|clamp-mss-to-pmtu|clustermac"
    r"|ct(events|mask)|ecn-tcp-remove|exist|expevents|gateway|hash(-init|mode)|helper|label"
    r"|(local|total)-nodes?|(hmark|led|log|nflog|on|queue|rateest|ulog)-(?!bps|pps|delta|[lg]t|eq).+"
    r"|(nf)?mask|mss|new|nodst|notrack|persistent|random(-fully)?|reject-with|restore(-mark)?"
    r"|sack-perm|save-mark|selctx|set-(class|dscp(-class)?|x?mark|mss|tos|mac)|strip-options"
    r"|time(out|stamp)|to(-destination|-ports?|-source)?|tproxy-mark|(ttl|hl)-(dec|inc|set)|type"
    r"|wscale|zone(-orig|-reply)?|(src|dst)-pfx|addr|delude|honeypot|prefix|reset|reuse|shift"
    r"|static|tarpit|tname|ttl"
)
_LISTED_AS = {
    "p": "protocol",
    "s": "source",
    "d": "destination",
    "j": "jump",
    "g": "goto",
    "i": "in-interface",
    "o": "out-interface",
    "f": "fragment",
    "m": "match",
    "sport": "source_port",
    "dport": "destination_port",
    "sports": "source-ports",
    "dports": "destination-ports",
}


def rule_words(keywords: Mapping[str, Any]) -> list[str]:
    """Put a rule's keywords in an order that iptables accepts. No value can add an option."""
    rest = {str(key): value for key, value in keywords.items()}
    if "target" in rest:
        rest["jump"] = rest.pop("target")
    if "proto" in rest and rest.get("match") != "policy":
        rest["protocol"] = rest.pop("proto")
    words: list[str] = []
    for key, option in (("if", "i"), ("of", "o"), ("protocol", "p"), ("p", "p")):
        words += _option(option, rest.pop(key)) if key in rest else []
    matches = ",".join(map(str, as_list(rest.pop("match", None))))
    for match in filter(None, map(str.strip, matches.split(","))):
        words += _option("m", match)
        if "name_" in rest and match in ("pknock", "quota2", "recent"):
            words += _option("name", rest.pop("name_"))
    for each in as_list(rest.pop("match-set", None)):
        words += ["-m", "set", *_option("match-set", each)]
    words += _implied_matches(rest, matches)
    jumps = [key for key in ("j", "jump") if key in rest]
    last = [*jumps, *sorted(key for key in rest if re.fullmatch(_AFTER_JUMP, key))]
    ordered = [*(key for key in rest if key not in last), *last]
    return words + [word for key in ordered for word in _option(key, rest[key])]


def _implied_matches(rest: dict[str, Any], matches: str) -> list[str]:
    """Take out of `rest` the keywords that bring their own match, or need none."""
    words, loaded = [], set(map(str.strip, matches.split(",")))
    for key, option, match in (
        ("connstate", "state", "state"),
        ("dport", "dport", ""),
        ("sport", "sport", ""),
        ("dports", "dports", "multiport"),
        ("sports", "sports", "multiport"),
        ("comment", "comment", "comment"),
        ("set", "match-set", ""),
    ):
        if key not in rest or (key == "set" and rest[key] in (None, "", True)):  # that is recent's
            continue
        if match and match not in loaded:
            words += ["-m", match]
        loaded.discard(match)  # each multiport match takes one list
        words += _option(option, rest.pop(key))
    return words


def _option(key: str, value: Any) -> list[str]:
    if not re.fullmatch(r"[A-Za-z0-9][\w-]*", key):
        raise ArgumentError(f"{key!r} is not an option of iptables")
    flag = f"-{key}" if len(key) == 1 else f"--{key}"
    if value is None or value == "" or isinstance(value, bool):
        return [] if value is False else [flag]
    items = [str(item) for item in as_list(value)]
    if not all(item.isprintable() for item in items):  # a newline would end a saved rule
        raise ArgumentError(f"'{key}' cannot hold a control character")
    if key in _FREE_TEXT:
        return [flag, ",".join(items)]
    plain = [re.sub(f"^(?:{_NEGATION})", "", item) for item in items]
    words = split_words(",".join(plain))
    if any(word.startswith("-") or word == "!" for word in words):
        raise ArgumentError(f"The value of '{key}' would be read as an option: {value!r}")
    return [*(["!"] if plain != items else []), flag, *words]


def show(words: list[str]) -> str:
    """Write words as Salt does, so that splitting the text gives them back."""

    def quoted(word: str) -> str:
        return '"' + word.replace("\\", "\\\\").replace('"', '\\"') + '"'

    return " ".join(
        quoted(word) if before == "--comment" or not re.fullmatch(r"[^\s\"'\\]+", word) else word
        for before, word in zip(["", *words], words, strict=False)
    )


def parse_saved(text: str) -> dict[str, dict[str, dict[str, Any]]]:
    """Read the output of `iptables-save`: chains by table and name."""
    tables: dict[str, dict[str, dict[str, Any]]] = {}
    chains: dict[str, dict[str, Any]] = {}
    for number, line in enumerate(text.splitlines(), 1):
        try:
            if line.startswith("*"):
                chains = tables.setdefault(line[1:].strip(), {})
            elif line.startswith(":"):
                name, policy, *counters = line[1:].split()
                packets, _, size = (counters or ["[0:0]"])[0].strip("[]").partition(":")
                counts = {"packet count": packets, "byte count": size}
                chains[name] = {"policy": policy, **counts, "rules": [], "rules_comment": {}}
            elif line.startswith("-A"):
                _, name, *words = shlex.split(line)
                chains[name]["rules"].append(rule := _parse_rule(words))
                chains[name]["rules_comment"] |= dict.fromkeys(rule.get("comment", ())[:1], rule)
        except (ValueError, KeyError):
            raise CommandError(f"Line {number} of the saved rules is malformed: {line}") from None
    return tables


def _parse_rule(words: list[str]) -> dict[str, list[str]]:
    options: list[tuple[str, list[str]]] = []
    negation: list[str] = []
    for word in words:
        awaits_text = bool(options) and options[-1][0] in _FREE_TEXT and not options[-1][1]
        if word == "!" and not awaits_text:
            negation = ["!"]
        elif word.startswith("-") and not awaits_text:
            options.append((word.lstrip("-"), negation))
            negation = []
        elif options:
            options[-1][1].append(word)
    rule: dict[str, list[str]] = {}
    for name, values in options:
        rule.setdefault(_LISTED_AS.get(name, name), []).append(" ".join(values))
    return rule
