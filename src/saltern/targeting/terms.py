"""The simple targets, and the ways to combine them."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Any, Protocol

from msgspec import Struct
from msgspec.structs import replace

from saltern.dialect.values import as_list
from saltern.errors import TargetError
from saltern.messages.codec import pack
from saltern.secrecy import MASK
from saltern.targeting.packed import PackedMapping
from saltern.targeting.subdict import Style, compile_query, has_wildcard


class Minion(Protocol):
    """What a target may ask about a minion. Each is read only if the answer depends on it."""

    @property
    def id(self) -> str: ...

    @property
    def grains(self) -> Mapping[str, Any]: ...

    @property
    def pillar(self) -> Mapping[str, Any]: ...

    @property
    def pillar_with_secrets(self) -> Mapping[str, Any]:
        """Costly, so it is read only where `pillar` has a mask."""

    @property
    def labels(self) -> Mapping[str, str]: ...


class GrainTest(Struct, frozen=True):
    """A test of grains that reads only one of them."""

    key: str
    passes: Callable[[Mapping[str, Any]], bool]


class Target(Struct, frozen=True):
    matches: Callable[[Minion], bool]
    uses: frozenset[str] = frozenset()  # of "grains", "pillar" and "labels"
    ids: frozenset[str] | None = None  # the only ids that can match, if the expression says so
    text: str = ""  # how the expression begins, for messages
    requires: GrainTest | None = None  # no minion matches whose grains fail this


_DATA_TYPES: dict[str, tuple[str, Style]] = {
    "grain": ("grains", "glob"),
    "grain_pcre": ("grains", "regex"),
    "pillar": ("pillar", "glob"),
    "pillar_pcre": ("pillar", "regex"),
    "pillar_exact": ("pillar", "exact"),
    "label": ("labels", "glob"),
}
SIMPLE_TYPES = ("glob", "pcre", "list", "ipcidr", *_DATA_TYPES)


def simple_target(text: str, tgt_type: str, delimiter: str = ":") -> Target:
    if tgt_type == "glob":
        return _by_pattern(text, is_glob=True) if has_wildcard(text) else by_ids([text])
    if tgt_type == "pcre":
        return _by_pattern(text)
    if tgt_type == "list":
        return by_ids(filter(None, text.split(",")))
    if tgt_type == "ipcidr":
        return _by_address(text)
    source, style = _DATA_TYPES[tgt_type]
    read, query = attrgetter(source), compile_query(text, delimiter, style)
    path = tuple(text.split(delimiter))

    def matches(minion: Minion) -> bool:
        data = read(minion)
        if source == "pillar" and _leads_to_a_mask(data, path):
            data = minion.pillar_with_secrets
        if type(data) is PackedMapping:
            return data.answer((text, delimiter, style), query.matches)
        return query.matches(data)

    key = query.only_key if source == "grains" else None
    requires = GrainTest(key, query.matches) if key else None
    return Target(matches, frozenset([source]), requires=requires)


def _leads_to_a_mask(pillar: Any, path: tuple[str, ...]) -> bool:
    def test(data: Any) -> bool:
        for key in path:
            if not isinstance(data, Mapping) or key == "*":
                break
            data = data.get(key)
        return MASK.encode() in pack(data)

    return pillar.answer(path, test) if type(pillar) is PackedMapping else test(pillar)


def by_ids(ids: Iterable[str]) -> Target:
    listed = frozenset(ids)
    return Target(lambda minion: minion.id in listed, ids=listed)


def _by_pattern(pattern: str, is_glob: bool = False) -> Target:
    if is_glob and pattern == "*":  # the usual one needs no time limit
        return Target(lambda minion: True)
    from saltern.dialect.patterns import Pattern

    try:
        match = Pattern(pattern, is_glob=is_glob).match
    except re.error as error:
        raise TargetError(f"'{pattern:.100}' is a bad regular expression: {error}") from None
    return Target(lambda minion: match(minion.id))


def _by_address(text: str) -> Target:
    import ipaddress
    import socket

    try:
        network = ipaddress.ip_network(text)
    except ValueError as error:
        raise TargetError(f"Bad address or network: {error!s:.200}") from None
    grain = f"ipv{network.version}"
    family = socket.AF_INET if network.version == 4 else socket.AF_INET6
    first, last = network.network_address.packed, network.broadcast_address.packed

    def is_inside(address: object) -> bool:
        # Five times faster than `ipaddress`, which counts across a fleet.
        try:
            return first <= socket.inet_pton(family, str(address).partition("%")[0]) <= last
        except (OSError, ValueError):
            return False

    def matches(minion: Minion) -> bool:
        return any(map(is_inside, as_list(minion.grains.get(grain))))

    return Target(matches, frozenset(["grains"]))


def negation(target: Target) -> Target:
    matches = target.matches
    return Target(lambda minion: not matches(minion), target.uses)


def all_of(targets: Sequence[Target]) -> Target:
    if len(targets) == 1:
        return targets[0]
    bounds = [target.ids for target in targets if target.ids is not None]
    ids = frozenset.intersection(*bounds) if bounds else None
    requires = next((t.requires for t in targets if t.requires and t.uses == {"grains"}), None)
    return replace(_combine(targets, decisive=False, ids=ids), requires=requires)


def any_of(targets: Sequence[Target]) -> Target:
    if len(targets) == 1:
        return targets[0]
    bounds = [target.ids for target in targets if target.ids is not None]
    ids = frozenset().union(*bounds) if len(bounds) == len(targets) else None
    # `a or b or c ...` becomes one look-up, however long it is.
    named = [
        name
        for target in targets
        if not target.uses
        for name in target.ids or ()
        if target.matches(Facts(name))
    ]
    others = [target for target in targets if target.uses or target.ids is None]
    return _combine([by_ids(named), *others] if named else others, decisive=True, ids=ids)


def _combine(targets: Sequence[Target], decisive: bool, ids: frozenset[str] | None) -> Target:
    """Stop at the first answer that is `decisive`, asking for the dearest data last."""
    ordered = sorted(targets, key=lambda target: ("pillar" in target.uses, len(target.uses)))
    tests = [target.matches for target in ordered]

    def matches(minion: Minion) -> bool:
        for test in tests:
            if test(minion) == decisive:
                return decisive
        return not decisive

    return Target(matches, frozenset().union(*(target.uses for target in targets)), ids)


class Facts(Struct, frozen=True):
    """A minion whose data is at hand."""

    id: str
    grains: Mapping[str, Any] = {}
    pillar: Mapping[str, Any] = {}
    labels: Mapping[str, str] = {}

    @property
    def pillar_with_secrets(self) -> Mapping[str, Any]:
        return self.pillar
