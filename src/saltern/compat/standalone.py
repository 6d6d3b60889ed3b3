"""A node that takes everything from this host's own files. Other nodes extend it."""

from typing import TYPE_CHECKING, Any

from saltern.compat import UserCode
from saltern.config import Config
from saltern.errors import LinkError, PillarError
from saltern.logs import Log
from saltern.messages.base import Request
from saltern.registry import Context
from saltern.registry.services import Files
from saltern.secrecy.known import Secrets

log = Log(__name__)

if TYPE_CHECKING:
    from saltern.messages.pins import Pin
    from saltern.registry.link_guard import LinkGuard


class Standalone:
    trusts_override = True  # whether `pillar=` may steer the sources of pillar
    link_guard: "LinkGuard | None" = None
    revision = ""
    pin: "Pin | None" = None

    def __init__(self, config: Config) -> None:
        self.config = config
        self.secrets = Secrets(config)

    def guard_link(self, ctx: Context) -> "LinkGuard | None":
        return None

    def grains(self, ctx: Context, refresh: bool = False) -> dict[str, Any]:
        from saltern.grains import collect_grains

        return collect_grains(self.config, UserCode(ctx).grains)

    def pillar(self, ctx: Context) -> dict[str, Any]:
        return self.fresh_pillar(ctx)

    def fresh_pillar(
        self, ctx: Context, pillarenv: str | None = None, override: dict[str, Any] | None = None
    ) -> dict[str, Any]:
        from saltern.pillar.compiling import compile_pillar

        rendering = Context(self.config, self)
        rendering.grains = ctx.grains
        try:
            pillar = compile_pillar(rendering, pillarenv, override, None, self.trusts_override)
            self.check_sources(ctx, pillar.sources)
        except PillarError as error:
            log.error("%s", error.detail or error)
            raise
        return pillar.data

    def check_sources(self, ctx: Context, found: dict[str, bool]) -> None:
        """Raise if a part of the pillar tree has gone, on a node that remembers them."""

    def labels(self, ctx: Context) -> dict[str, str]:
        return {}

    def tops(self, ctx: Context) -> dict[str, list[str]]:
        if not self.config.master_tops:
            return {}
        from saltern.pillar.tops import tops_for

        return tops_for(ctx)

    def expect_files(self) -> None:
        pass

    def files(self) -> Files:
        from saltern.tree.sources import open_state_tree

        return open_state_tree(self.config)

    def keep_revision(self, seconds: float) -> str:
        return ""

    def extensions(self, ctx: Context) -> UserCode:
        return UserCode(ctx)

    def ask(self, request: Request) -> Any:
        raise LinkError("This function needs a master or a running minion, and there is none")
