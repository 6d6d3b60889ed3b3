"""Where functions run on a master's host: in runners, and in pillar templates."""

from typing import Any

from msgspec.structs import replace

from saltern.client.master import MasterClient
from saltern.compat.standalone import Standalone
from saltern.config import MasterConfig
from saltern.messages.base import Request
from saltern.messages.local import SendEvent
from saltern.messages.operator import FireEvent
from saltern.registry import Context
from saltern.registry.context import JobInfo
from saltern.store.master import MasterStore


class MasterNode(Standalone):
    def ask(self, request: Request) -> Any:
        if isinstance(request, SendEvent):
            request = FireEvent(request.tag, request.data)
        return MasterClient(self.config).ask(request)


def context_for_runner(config: MasterConfig, job: JobInfo | None = None) -> Context:
    return Context(config, MasterNode(config), job)


def context_for_minion(config: MasterConfig, minion: str, grains: dict[str, Any]) -> Context:
    """A context to render one minion's pillar in. Its id is the one that its key proves."""
    config = replace(config, id=minion)
    ctx = Context(config, MasterNode(config))
    ctx.grains = grains | {"id": minion}
    return ctx


def master_config(ctx: Context) -> MasterConfig:
    assert isinstance(ctx.config, MasterConfig), "runners only ever get a master's context"
    return ctx.config


def open_store(ctx: Context) -> MasterStore:
    """For `ctx.shared`. Runners read the store directly, so they work while the master is down."""
    return MasterStore.of(master_config(ctx))
