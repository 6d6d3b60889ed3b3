"""The mine. Each minion writes its own entries, and reads those that others let it."""

import contextlib
from collections.abc import Callable

from saltern.errors import ArgumentError, TargetError
from saltern.master.core import Core
from saltern.master.fleet.minion_limits import Matcher, Quota, cpu_limit, exact_type
from saltern.master.fleet.sessions import Session
from saltern.master.parts import Parts
from saltern.master.requests.operators import Operator, for_owner
from saltern.messages.base import MAX_MESSAGE_BYTES
from saltern.messages.codec import unpack
from saltern.messages.mine import ChangeMine, Entry, Findings, Mine, ReadMine

FACT = "mine"
_MAX_NAMES = 100
_MAX_AUDIENCES = 100  # different values of `allow_tgt` in one change


def install(parts: Parts) -> None:
    service = MineService(parts.core)
    parts.from_nodes.add({ChangeMine: service.change, ReadMine: service.read_for_minion})
    parts.from_operators.add(for_owner({ReadMine: service.read_for_operator}))


class MineService:
    def __init__(self, core: Core) -> None:
        self._core, self._matcher = core, Matcher(core)
        self._reads = Quota(16, "reads of the mine")

    async def change(self, session: Session, request: ChangeMine) -> None:
        packed = request.applied_to(self._mine_of(session.id))
        audiences = {_audience(entry): entry for entry in request.put.values() if entry.allow_tgt}
        if len(audiences) > _MAX_AUDIENCES:
            raise ArgumentError(f"A mine may use {_MAX_AUDIENCES} values of allow_tgt at most")
        for entry in audiences.values():  # refused now, rather than hidden from all later
            self._matcher.parse(entry.allow_tgt, exact_type(entry.allow_tgt_type))
        self._core.store.minions.set_fact(session.id, FACT, packed)
        await self._core.store.db.committed()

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
        packed = self._core.store.minions.fact(minion, FACT)
        return unpack(packed, Mine) if packed else {}

    def _permission(self, reader: str) -> Callable[[Entry], bool]:
        """A fleet shares a few values of `allow_tgt`, so each is judged once for a read."""
        verdicts: dict[str, bool] = {}

        def is_readable(entry: Entry) -> bool:
            if not (reader and entry.allow_tgt):
                return True
            if (audience := _audience(entry)) not in verdicts:
                verdicts[audience] = self._admits(entry, reader)
            return verdicts[audience]

        return is_readable

    def _admits(self, entry: Entry, reader: str) -> bool:
        try:
            allowed = self._matcher.parse(entry.allow_tgt, exact_type(entry.allow_tgt_type))
            with cpu_limit():
                return self._core.directory.satisfies(reader, allowed.matches)
        except TargetError:  # such as a nodegroup that has since been removed
            return False


def _audience(entry: Entry) -> str:
    return f"{entry.allow_tgt_type} {entry.allow_tgt!r}"
