"""Every minion that this master can reach, on its own link or through syndics, and how."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from saltern.config.identity import is_valid_id
from saltern.dialect.cpu_limit import uninterrupted
from saltern.logs import Log, Throttled
from saltern.master.fleet.grain_index import GrainIndex
from saltern.master.fleet.keyring import KeyRing
from saltern.messages.codec import unpack_value
from saltern.messages.hierarchy import Member, Roster
from saltern.store.jobs import DIRECT
from saltern.store.master import MasterStore
from saltern.targeting.packed import unpack_lazily
from saltern.targeting.terms import Minion, Target

log = Log(__name__)

MAX_DEPTH = 16
MASTER_STOPPED = "The master that it was linked to stopped, and it has not linked since."


class Selection(Struct):
    matched: list[str] = []
    undecided: list[str] = []  # the target tests pillar, which only their own master has
    unjudged: list[str] = []  # the target tests data that they have never reported

    def extend(self, other: "Selection") -> None:
        self.matched += other.matched
        self.undecided += other.undecided
        self.unjudged += other.unjudged


class Directory:
    def __init__(self, store: MasterStore, keyring: KeyRing) -> None:
        self._store, self._keyring = store, keyring
        self._members: dict[str, dict[str, Member]] = {DIRECT: {}}  # by route, then by name
        self._listed: dict[
            str, set[str]
        ] = {}  # the names that each syndic has listed in this session
        self._throttled_log = Throttled(log, interval=600)
        self._grain_index = GrainIndex()
        # Told of each name that changed.
        self.listeners: list[Callable[[str], object]] = [self._grain_index.forget]
        self.on_cycle: Callable[[str], object] = lambda syndic: None
        self.on_write: Callable[[str, str], object] = lambda via, name: None
        self.pillar_with_secrets: Callable[[str], bytes | None] = lambda minion: None
        self.reload()
        # A single master that has just started has no links, whatever its store says.
        for member in () if store.shared else self._members[DIRECT].values():
            if member.connected:
                member.connected, member.since = False, time.time()
                member.cause = MASTER_STOPPED if member.syndic else ""

    # --- Updates ---

    def reload(self) -> None:
        before, self._members = self.names(), {DIRECT: {}}
        for via, member in self._store.minions.members():
            self._members.setdefault(via, {})[member.name] = member
        self.touch(before | self.names())

    def rewrite(self) -> list[Member]:
        """Write again what a failed commit lost, and give the rewritten directly linked members."""
        stored = {(via, member.name): member for via, member in self._store.minions.members()}
        rewritten = []
        for via, members in self._members.items():
            for name, member in members.items():
                if stored.pop((via, name), None) != member:
                    self._store.minions.save_member(via, member)
                    rewritten += [member] if via == DIRECT else []
        for via, name in stored:
            self._store.minions.remove_members(via, [name])
        return rewritten

    def reread(self, via: str, name: str) -> None:
        """Reload an entry that another master has written."""
        members = self._members.setdefault(via, {})
        members.pop(name, None)
        if member := self._store.minions.member(via, name):
            members[name] = member
        self.touch([name, *(self._members.get(member.id, ()) if member and member.syndic else ())])

    def own_members(self) -> list[Member]:
        return list(self._members[DIRECT].values())

    def own(self, name: str) -> Member | None:
        """A member that links to this master directly."""
        return self._members[DIRECT].get(name)

    def update(self, member: Member, via: str = DIRECT) -> None:
        members = self._members.setdefault(via, {})
        if members.get(member.name) != member:
            members[member.name] = member
            self._store.minions.save_member(via, member)
            self.on_write(via, member.name)
            self.touch([member.name])

    def set_syndic_linked(self, syndic: str, linked: bool) -> None:
        self._listed.pop(syndic, None)
        if linked:
            self._listed[syndic] = set()
        self.touch(self._members.get(syndic, ()))

    def take_roster(self, via: str, roster: Roster) -> None:
        listed = self._listed.setdefault(via, set())
        gone = set(roster.gone)
        for member in roster.members:
            if self._is_valid_claim(via, member):
                listed.add(member.name)
                self.update(member, via)
            else:
                gone.add(member.name)
        if roster.listed_all:
            gone |= self._members.get(via, {}).keys() - listed
        self._remove(via, gone)

    def forget(self, node_id: str) -> None:
        """Drop all that came from a node whose key is no longer accepted."""
        self._remove(DIRECT, {node_id, Member(node_id, syndic=True).name})
        self._remove(node_id, set(self._members.get(node_id, ())))
        self._store.minions.forget(node_id)
        self.touch([node_id])

    def touch(self, names: Iterable[str]) -> None:
        """Tell the listeners that these members may have changed."""
        for name in list(names):
            for listener in self.listeners:
                listener(name)

    def _remove(self, via: str, names: set[str]) -> None:
        if names := names & self._members.get(via, {}).keys():
            for name in names:
                del self._members[via][name]
            self._store.minions.remove_members(via, names)
            for name in names:
                self.on_write(via, name)
                if name not in self._keyring.accepted and not self.routes(name):
                    self._store.minions.forget(name)
            self.touch(names)

    def _is_valid_claim(self, via: str, member: Member) -> bool:
        if self._store.epoch in member.stores:
            self.on_cycle(via)
            return False
        if len(member.path) >= MAX_DEPTH or not all(map(is_valid_id, [member.id, *member.path])):
            return False
        if member.syndic or self.may_speak_for(via, member.id):
            return True
        self._throttled_log.warning(
            (via, member.id),
            "The syndic %s lists %s, which is outside its grant or accepted here directly",
            via,
            member.id,
        )
        return False

    # --- Queries ---

    @property
    def has_sites(self) -> bool:
        """Whether any syndic has listed members here."""
        return len(self._members) > 1

    def listed_by_sites(self, minions: list[str]) -> list[str]:
        sites = (members for via, members in self._members.items() if via != DIRECT)
        listed = set[str]().union(*sites)
        return [minion for minion in minions if minion in listed]

    def may_speak_for(self, syndic: str, minion: str) -> bool:
        """Whether a syndic may report for a minion.

        It may not for an id that is accepted here, except for its own: a syndic's host is often a
        minion too, with the same key.
        """
        grant = self._keyring.syndic_grant(syndic)
        if grant is None or minion in self._keyring.accepted:
            return grant is not None and minion == syndic
        return fnmatchcase(minion, grant)

    def routes(self, minion: str) -> list[str]:
        vias = [
            via
            for via, members in self._members.items()
            if via != DIRECT and minion in members and self.may_speak_for(via, minion)
        ]
        return [DIRECT, *vias] if self._is_own_minion(minion) else vias

    def names(self) -> set[str]:
        """The names of all minions and syndics. `member` gives None for those without a route."""
        return set(self._keyring.accepted).union(*self._members.values())

    def members(self) -> Iterator[Member]:
        return filter(None, map(self.member, sorted(self.names())))

    def member(self, name: str) -> Member | None:
        """A member as seen from here, by the best of its paths."""
        is_syndic = name.endswith("/syndic")
        vias = (
            [v for v, m in self._members.items() if name in m] if is_syndic else self.routes(name)
        )
        views = [self._view(via, name) for via in vias]
        return min(views, key=lambda view: (not view.connected, len(view.path)), default=None)

    def excluder(self, target: Target) -> Callable[[str], bool]:
        """A quick test, for one search, of whether a minion certainly does not match."""
        if not target.requires:
            return lambda minion: False
        fails = self._grain_index.excluder(target.requires)

        def excludes(minion: str) -> bool:
            member = self.member(minion) if self.has_sites else self.own(minion)
            return member is not None and fails(member)

        return excludes

    def select(self, target: Target, among: Iterable[str]) -> Selection:
        """Match with no limit on the whole. A daemon uses a Matcher."""
        selection = Selection()
        for minion in among:
            if "/" in minion or not self.routes(minion):
                continue
            try:
                if target.matches(_MinionFacts(minion, self, self._store)):
                    selection.matched.append(minion)
            except _NotKnownHereError:
                elsewhere = "pillar" in target.uses and not self._is_own_minion(minion)
                (selection.undecided if elsewhere else selection.unjudged).append(minion)
        return selection

    def satisfies(self, minion: str, test: Callable[[Minion], bool]) -> bool:
        """For permissions: a test of something that is not known here fails."""
        try:
            return test(_MinionFacts(minion, self, self._store))
        except _NotKnownHereError:
            return False

    def _is_own_minion(self, minion: str) -> bool:
        record, own = self._keyring.accepted.get(minion), self._members[DIRECT]
        if record is None or minion in own:
            return record is not None
        return not record.syndic_grant and f"{minion}/syndic" not in own

    def _view(self, via: str, name: str) -> Member:
        member = self._members[via].get(name) or Member(name)
        if via == DIRECT:
            record = self._keyring.accepted.get(member.id)
            return replace(member, labels=record.labels) if record and record.labels else member
        syndic = self.own(f"{via}/syndic")
        if member.connected and not (syndic and syndic.connected):
            cause = f"The link to {via}, above it, is down." if member.syndic else ""
            member = replace(member, connected=False, since=syndic and syndic.since, cause=cause)
        return replace(member, path=[*member.path, via])


class _NotKnownHereError(Exception):
    """The data is missing. Taking it as empty would make `not G@role:db` match a database."""


class _MinionFacts:
    """The data that a target may test. Each part is decoded on first use."""

    def __init__(self, minion: str, directory: Directory, store: MasterStore) -> None:
        self.id, self._directory, self._store = minion, directory, store

    @cached_property
    def _member(self) -> Member:
        return self._directory.member(self.id) or Member(self.id)

    @cached_property
    def grains(self) -> dict[str, Any]:
        return _mapping(self._member.grains) | {"id": self.id}

    @cached_property
    def pillar(self) -> Mapping[str, Any]:
        with uninterrupted():
            packed = self._store.minions.fact(self.id, "pillar")
        if not packed or not isinstance(pillar := unpack_lazily(packed), Mapping):
            raise _NotKnownHereError
        return pillar

    @cached_property
    def pillar_with_secrets(self) -> Mapping[str, Any]:
        with uninterrupted():
            return _mapping(self._directory.pillar_with_secrets(self.id))

    @property
    def labels(self) -> dict[str, str]:
        return self._member.labels


def _mapping(packed: bytes | None) -> dict[str, Any]:
    if not isinstance(value := unpack_value(packed or b""), dict):
        raise _NotKnownHereError
    return value
