"""The mine. Each minion writes its own entries, and reads those that others allow it to."""

import contextlib
from collections.abc import Callable

from saltern.config import MasterConfig
from saltern.errors import ArgumentError, TargetError
from saltern.master.access.operators import Operator
from saltern.master.fleet.matching import Matcher
from saltern.master.fleet.minion_limits import Quota, exact_type
from saltern.master.fleet.sessions import Session
from saltern.master.fleet.vouching import admits
from saltern.messages.base import MAX_MESSAGE_BYTES
from saltern.messages.codec import unpack
from saltern.messages.mine import ChangeMine, Entry, Findings, Mine, ReadMine
from saltern.store.master import MasterStore

FACT = "mine"
_MAX_NAMES = 100
_MAX_RULES = 100  # different values of `allow_tgt` in one change


class MineService:
    def __init__(self, config: MasterConfig, store: MasterStore, matcher: Matcher) -> None:
        self._config, self._store, self._matcher = config, store, matcher
        self._reads = Quota(16, "reads of the mine")

    async def change(self, session: Session, request: ChangeMine) -> None:
        packed = request.applied_to(self._mine_of(session.id))
        rules = {_reader_rule(entry): entry for entry in request.put.values() if entry.allow_tgt}
        if len(rules) > _MAX_RULES:
            raise ArgumentError(f"A mine may use {_MAX_RULES} values of allow_tgt at most")
        for entry in rules.values():  # a bad target fails here, and not silently on each read
            self._matcher.parse(entry.allow_tgt, exact_type(entry.allow_tgt_type))
        self._store.minions.set_fact(session.id, FACT, packed)
        await self._store.db.committed()

    async def read_for_minion(self, session: Session, request: ReadMine) -> Findings:
        with self._reads.taken(session.id):
            return await self.read(request, session.id)

    async def read_for_operator(self, _: Operator, request: ReadMine) -> Findings:
        return await self.read(request, request.reader)

    async def read(self, request: ReadMine, reader: str) -> Findings:
        if len(request.names) > _MAX_NAMES:
            raise ArgumentError(f"mine.get takes {_MAX_NAMES} names at most")
        target_type = exact_type(request.target_type) if reader else request.target_type
        target = self._matcher.parse(request.target, target_type)
        is_readable, size = self._permission(reader), 0
        findings: Findings = {}
        async with contextlib.aclosing(self._matcher.slices(target)) as slices:
            async for selection in slices:
                for minion in selection.matched:
                    mine = self._mine_of(minion)
                    for name in request.names:
                        if (entry := mine.get(name)) and is_readable(entry):
                            findings.setdefault(name, {})[minion] = entry.value
                            size += len(entry.value)
                    if size > MAX_MESSAGE_BYTES:
                        raise ArgumentError(
                            f"The answer is over {MAX_MESSAGE_BYTES} bytes; narrow the target"
                        )
        return findings

    def _mine_of(self, minion: str) -> Mine:
        packed = self._store.minions.fact(minion, FACT)
        return unpack(packed, Mine) if packed else {}

    def _permission(self, reader: str) -> Callable[[Entry], bool]:
        """A fleet has few different values of `allow_tgt`, so each is matched once for a read."""
        allowed_by: dict[str, bool] = {}

        def is_readable(entry: Entry) -> bool:
            if not (reader and entry.allow_tgt):
                return True
            if (rule := _reader_rule(entry)) not in allowed_by:
                allowed_by[rule] = self._allows(entry, reader)
            return allowed_by[rule]

        return is_readable

    def _allows(self, entry: Entry, reader: str) -> bool:
        try:
            allowed = self._matcher.parse(entry.allow_tgt, exact_type(entry.allow_tgt_type))
            return self._matcher.satisfies(
                reader, lambda minion: admits(allowed, minion, self._store.minions, self._config)
            )
        except TargetError:  # such as a nodegroup that has since been removed
            return False


def _reader_rule(entry: Entry) -> str:
    return f"{entry.allow_tgt_type} {entry.allow_tgt!r}"
