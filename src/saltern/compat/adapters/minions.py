"""What a master knows of its minions: `salt.utils.minions` and `salt.pillar`."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from saltern.client.master import MasterClient
from saltern.compat.adapters.exceptions import SaltInvocationError
from saltern.compat.dunders import plain
from saltern.compat.faults import as_salt_errors
from saltern.compat.runtime import calling_runtime
from saltern.config import MasterConfig
from saltern.dialect.merging import merge
from saltern.messages.operator import Resolve, Resolved
from saltern.modules.publish import target_text
from saltern.modules.saltutil.publishing import local_master
from saltern.pillar.external import EXTRA_DATA
from saltern.registry import Context


def get_minion_data(minion: str, opts: Any) -> tuple[str, Any, Any]:
    """A minion's id, and the grains and pillar that it last had; None for what is not known."""
    ctx = calling_runtime().ctx
    grains = _run(ctx, "cache.grains", [minion], "list").get(minion)
    pillar = _run(ctx, "cache.pillar", [minion], "list").get(minion)
    return minion, grains or None, pillar or None


class CkMinions:
    def __init__(self, opts: Any) -> None:
        self.opts, self._ctx = opts, calling_runtime().ctx

    def check_minions(
        self, expr: Any, tgt_type: str = "glob", greedy: bool = True
    ) -> dict[str, list[str]]:
        """Who matches. With `greedy`, so do those of whom too little is known to tell."""
        with as_salt_errors():
            request = Resolve(target_text(expr), tgt_type)
            found = MasterClient(local_master(self._ctx)).ask(request, Resolved)
        minions = sorted([*found.matched, *(found.undecided if greedy else ())])
        listed = expr.split(",") if isinstance(expr, str) else expr
        missing = [each for each in listed if each not in minions] if tgt_type == "list" else []
        return {"minions": minions, "missing": missing}

    def connected_ids(self) -> set[str]:
        return set(_run(self._ctx, "manage.present"))


class Pillar:
    """A master renders any minion's pillar, and a minion only fetches its own."""

    def __init__(
        self,
        opts: Any,
        grains: Mapping[str, Any],
        minion_id: str,
        saltenv: str | None = None,
        *,
        pillar_override: dict[str, Any] | None = None,
        pillarenv: str | None = None,
        extra_minion_data: dict[str, Any] | None = None,
    ) -> None:
        self._ctx, self._minion, self._grains = calling_runtime().ctx, minion_id, plain(grains)
        self._environments = {"saltenv": saltenv, "pillarenv": pillarenv}
        self._override, self._extra = plain(pillar_override), plain(extra_minion_data or {})

    def compile_pillar(self) -> dict[str, Any]:
        ctx = self._ctx
        if isinstance(ctx.config, MasterConfig):
            return merge(self._render_on_master(), self._override or {})
        if self._minion != ctx.config.id:
            raise SaltInvocationError(f"Only a master can render the pillar of '{self._minion}'")
        with as_salt_errors():
            return ctx.node.fresh_pillar(ctx, self._environments["pillarenv"], self._override)

    def _render_on_master(self) -> dict[str, Any]:
        # In the settings, the extra data reaches the runners that this render calls, which is how
        # an extension notices that it is calling itself.
        raw = self._ctx.config.raw | self._extra | {EXTRA_DATA: self._extra}
        ctx = Context(replace(self._ctx.config, raw=raw), self._ctx.node)
        keywords = dict(self._grains or {}) | self._environments | {"minion": self._minion}
        pillar: dict[str, Any] = _run(ctx, "pillar.show_pillar", **keywords)
        return pillar


def _run(ctx: Context, runner: str, /, *args: Any, **kwargs: Any) -> Any:
    """Call a runner as part of the caller's own job, so that it adds nothing to history."""
    if not isinstance(ctx.config, MasterConfig):
        raise SaltInvocationError("Only code that runs on a master can ask about other minions")
    with as_salt_errors():
        return ctx.function(runner, "runners").call(ctx, args, kwargs)
