"""Compiling one host with Saltern: its pillar as a master would, and its states as a minion."""

from typing import Any

from msgspec.structs import replace

from saltern.config import MasterConfig, MinionConfig
from saltern.dialect.merging import copy_data, merge
from saltern.engine.compiler import Program
from saltern.engine.session import Options, Session
from saltern.engine.top import top_matches
from saltern.master.workers.node import context_for_minion
from saltern.messages.codec import pack, unpack_value
from saltern.migration.compare.records import Call
from saltern.migration.read_only import ReadOnlyCode, ReadOnlyNode
from saltern.modules.saltutil.copying import sync_kinds
from saltern.pillar.compiling import compile_pillar
from saltern.pillar.tops import tops_for
from saltern.preview.compiling import compile_highstate
from saltern.preview.contents import Content, contents_of
from saltern.registry import Context
from saltern.registry.chunk import Chunk, StateInfo, StateRun
from saltern.registry.services import Files
from saltern.tree.sources import StateTree


class _Minion(ReadOnlyNode):
    """A minion that has its grains, pillar and tree from the master."""

    def __init__(self, config: MinionConfig, master: MasterConfig, grains: dict[str, Any]) -> None:
        super().__init__(config)
        self._master, self._grains = master, grains
        self.given_pillar: dict[str, Any] = {}
        self.given_tops: dict[str, list[str]] = {}

    def grains(self, ctx: Context, refresh: bool = False) -> dict[str, Any]:
        return dict(copy_data(self._grains))

    def fresh_pillar(
        self, ctx: Context, pillarenv: str | None = None, override: dict[str, Any] | None = None
    ) -> dict[str, Any]:
        return dict(merge(copy_data(self.given_pillar), override or {}))

    def tops(self, ctx: Context) -> dict[str, list[str]]:
        return self.given_tops

    def files(self) -> Files:
        return StateTree(self._master).open()


class SalternSide:
    """Each step raises what Saltern would raise. Calls get the answers that they got in Salt."""

    def __init__(
        self, master: MasterConfig, minion: MinionConfig, grains: dict[str, Any], calls: list[Call]
    ) -> None:
        self._node = _Minion(minion, master, grains)
        for call in calls:
            if call.how != "read":
                self._node.replay.add(call.name, call.arguments, call.answer)
        self.ctx = Context(minion, self._node)
        asked = replace(master, saltenv=minion.saltenv)
        self.on_master = context_for_minion(asked, minion.id, dict(copy_data(grains)))
        self.on_master.extensions = ReadOnlyCode(self.on_master, self._node)

    def compile_pillar(self) -> dict[str, Any]:
        pillar = compile_pillar(self.on_master, self.ctx.config.pillarenv, trusts_override=False)
        if self.on_master.config.master_tops:
            self._node.given_tops = tops_for(self.on_master)
        return dict(unpack_value(pack(pillar.data)))

    def compile_states(self, pillar: dict[str, Any]) -> Program:
        self._node.given_pillar = pillar
        sync_kinds(self.ctx, None, ["base"])
        matches = top_matches(Session(self.ctx, Options()))
        sync_kinds(self.ctx, None, list(matches) or ["base"])
        return compile_highstate(self.ctx, matches)

    def render(self, chunk: Chunk, chunks: list[Chunk]) -> dict[str, Content]:
        """What a state would write, by path."""
        self.ctx.saltenv = chunk.controls.saltenv or chunk.saltenv or "base"
        self.ctx.state = StateInfo(chunk, StateRun(chunks, {}))
        return contents_of(self.ctx, chunk)
