"""A node that needs no master: `salt-call --local`."""

from typing import Any

from saltern.compat import UserCode
from saltern.config import Config
from saltern.errors import LinkError
from saltern.messages.base import Request
from saltern.registry import Context
from saltern.registry.services import Files


class Masterless:
    def __init__(self, config: Config) -> None:
        self.config = config

    def grains(self, ctx: Context, refresh: bool = False) -> dict[str, Any]:
        from saltern.grains import collect_grains

        return collect_grains(self.config, UserCode(ctx).grains)

    def pillar(self, ctx: Context) -> dict[str, Any]:
        return self.fresh_pillar(ctx)

    def fresh_pillar(
        self, ctx: Context, pillarenv: str | None = None, override: dict[str, Any] | None = None
    ) -> dict[str, Any]:
        from saltern.pillar.compiling import compile_pillar

        rendering = Context(self.config, self, ctx.job)
        rendering.grains = ctx.grains
        return compile_pillar(rendering, pillarenv, override).data

    def expect_files(self) -> None:
        pass

    def files(self) -> Files:
        from saltern.tree.sources import open_state_tree

        return open_state_tree(self.config)

    def extensions(self, ctx: Context) -> UserCode:
        return UserCode(ctx)

    def ask(self, request: Request) -> Any:
        raise LinkError("This function needs a master, and this minion runs without one")
