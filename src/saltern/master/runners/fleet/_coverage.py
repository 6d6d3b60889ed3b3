"""Which hosts the state top file gives anything to, judged on the master."""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from saltern.config import MasterConfig
from saltern.dialect.cpu_limit import CpuLimit
from saltern.errors import SalternError, UnknownFunctionError
from saltern.master.workers.node import MasterNode, master_config, open_store
from saltern.messages.codec import unpack_value
from saltern.messages.hierarchy import Member
from saltern.registry import Context
from saltern.registry.functions import Function, Kind, find_built_in
from saltern.render.renderer import state_renderer
from saltern.render.top import ThisMinion, Top, assigned_labels, load_state_top, match_top, top_path

# Another renderer, in the top file or in one that it includes, could run any code on the master.
_MAY_RUN_CODE = re.compile(rb"\A\W*#!(?!(jinja|yaml|json|[| \r])+$)|\binclude\W*:", re.MULTILINE)
_TEMPLATE_MARK = re.compile(rb"\{[{%]")


def covered_hosts(ctx: Context, members: list[Member]) -> set[str]:
    """A host counts as covered unless the master can tell that it is not."""
    config, everyone = master_config(ctx), {member.id for member in members}
    if not members or config.master_tops:
        return everyone
    try:
        texts = list(_top_files(ctx))
    except SalternError:
        return everyone
    if not texts:
        return set()
    if any(map(_MAY_RUN_CODE.search, [f"#!{config.renderer}".encode(), *texts])):
        return everyone
    is_same_for_all = not any(map(_TEMPLATE_MARK.search, texts))
    top: Top | None = None
    for member in members:
        host = _HostContext(ctx, config, member)
        try:
            with CpuLimit("The top file"):
                if top is None or not is_same_for_all:
                    top = load_state_top(host, state_renderer(host))
                if not any(match_top(top, ThisMinion(host), config.nodegroups).values()):
                    everyone.remove(member.id)
        except SalternError:
            continue
    return everyone


def _top_files(ctx: Context) -> Iterable[bytes]:
    path = top_path(ctx.config.state_top)
    return (
        ctx.files.read(path, env) for env in ctx.files.environments() if ctx.files.find(path, env)
    )


class _HostContext(Context):
    """What the master has stored of a host. Its only functions are those that read that data."""

    def __init__(self, runner: Context, config: MasterConfig, member: Member) -> None:
        node = MasterNode(config, member.id)
        super().__init__(node.config, node)
        self.files, self._runner, self._member = runner.files, runner, member
        self._shared[assigned_labels] = member.labels

    @cached_property
    def grains(self) -> dict[str, Any]:
        return _mapping(self._member.grains) | {"id": self._member.id}

    @cached_property
    def pillar(self) -> dict[str, Any]:
        return _mapping(self._runner.shared(open_store).minions.fact(self._member.id, "pillar"))

    def find(self, name: str, kind: Kind = "modules", internal: bool = False) -> Function | None:
        found = find_built_in(kind, name)
        return found if found and found.effect == "data" else None

    def function(self, name: str, kind: Kind = "modules") -> Function:
        if found := self.find(name, kind):
            return found
        raise UnknownFunctionError(f"'{name}' needs the host itself")


def _mapping(packed: bytes | None) -> dict[str, Any]:
    value = unpack_value(packed or b"")
    return value if isinstance(value, dict) else {}
