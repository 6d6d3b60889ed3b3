"""Dividing hosts into waves."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from fractions import Fraction

from saltern.errors import ArgumentError

MAX_WAVES = 1000


def share(name: str, given: object, total: int) -> Fraction:
    """A count of hosts, or a percentage of `total`."""
    found = re.fullmatch(r"(\d{1,9})|(\d{1,3}(?:\.\d{1,6})?) ?%", str(given).strip())
    if not found or (found[2] and Fraction(found[2]) > 100):
        raise ArgumentError(f"{name}: {given!r:.60} is neither a count of hosts nor a percentage")
    return Fraction(found[1]) if found[1] else Fraction(found[2]) * total / 100


def spread_out(groups: Mapping[str, str]) -> list[str]:
    """Order hosts so that one of each group comes first, and then each group in proportion."""
    members: defaultdict[str, list[str]] = defaultdict(list)
    for host in sorted(groups):
        members[groups[host]].append(host)
    ranks = {host: n / len(hosts) for hosts in members.values() for n, host in enumerate(hosts)}
    return sorted(groups, key=lambda host: (ranks[host], host))


def divide(hosts: Sequence[str], sizes: Sequence[object]) -> list[list[str]]:
    """Each wave takes its size, rounded up, from the hosts that are left."""
    if not 0 < len(sizes) <= MAX_WAVES:
        raise ArgumentError(f"waves must list 1 to {MAX_WAVES} sizes, as in [1, '10%', '100%']")
    waves, start = [], 0
    for size in sizes:
        if not (count := math.ceil(share("waves", size, len(hosts)))):
            raise ArgumentError(f"waves: a wave of {size} would hold no host")
        waves.append(list(hosts[start : start + count]))
        start += count
    if start < len(hosts):
        raise ArgumentError(
            f"These waves leave out {len(hosts) - start} of the {len(hosts)} hosts. End them with "
            "'100%' to take in the rest"
        )
    return [wave for wave in waves if wave]
