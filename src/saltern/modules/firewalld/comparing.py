"""Telling whether two spellings mean the same to firewalld. Each function gives what one covers."""

import re
import shlex
from collections.abc import Hashable

from saltern.errors import ArgumentError

Covered = set[Hashable]


def exact(item: str) -> Covered:
    return {item}


def source(item: str) -> Covered:
    return {item if item.startswith("ipset:") else item.lower()}


def ports(item: str) -> Covered:
    """firewalld merges ranges that overlap."""
    if not (found := re.fullmatch(r"(\d{1,5})(?:-(\d{1,5}))?/(\w+)", item)):
        return {item}
    first, last = sorted((int(found[1]), int(found[2] or found[1])))
    return {(port, found[3]) for port in range(first, last + 1)}


def rich_rule(item: str) -> Covered:
    """firewalld prints a rule with its own quotes, and its parts in its own order."""
    try:
        words = shlex.split(item)
    except ValueError as error:
        raise ArgumentError(f"Invalid rich rule {item!r}: {error}") from None
    parts: list[list[str]] = []
    for word in words:
        word = "not" if word == "NOT" else word
        if parts and ("=" in word or word in ("not", "limit")):
            parts[-1].append(word)
        else:
            parts.append([word])
    return {frozenset(frozenset(part) for part in parts)}
