"""Finding the SLS that a highstate applies."""

from collections.abc import Collection
from functools import cached_property
from typing import Any

from saltern.engine.session import Session
from saltern.errors import CompileError, SourceError, TargetError, TreeError
from saltern.registry import Context
from saltern.render.renderer import state_renderer

Matches = dict[str, list[str]]


class _ThisMinion:
    """What a top file's targets are matched against."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self.id, self.grains, self.pillar = ctx.config.id, ctx.grains, ctx.pillar

    @cached_property
    def labels(self) -> dict[str, Any]:
        return self._ctx.node.labels(self._ctx)


def top_matches(session: Session, path: str | None = None) -> Matches:
    """The SLS that the top file and `master_tops` assign to this minion, by environment."""
    from saltern.render.top import load_state_top, match_top

    ctx, config, chosen = session.ctx, session.ctx.config, session.chosen_saltenv
    top_file = (path or config.state_top).removeprefix("salt://").lstrip("/")
    only = chosen or config.state_top_saltenv
    for saltenv in [only] if only else ctx.files.environments():
        ctx.files.prefetch([top_file], saltenv)
    try:
        top = load_state_top(ctx, ctx.shared(state_renderer), chosen, path and top_file)
        matches = match_top(top, _ThisMinion(ctx), config.nodegroups)
    except (SourceError, TargetError, TreeError) as error:
        raise CompileError([str(error)]) from None
    for saltenv, assigned in ctx.node.tops(ctx).items():
        if chosen in (None, saltenv):
            listed = matches.get(saltenv, [])
            both = assigned + listed if config.master_tops_first else listed + assigned
            matches[saltenv] = list(dict.fromkeys(both))
    return matches


def load_highstate(
    session: Session, path: str | None = None, whitelist: Collection[str] = (), sync: bool = False
) -> bool:
    """Load what is assigned to this minion, and say whether anything is."""
    matches = top_matches(session, path)
    if sync and session.ctx.config.autoload_dynamic_modules:
        for saltenv, names in matches.items():
            session.loader.prefetch(names, saltenv)
        if sync_code(session, list(matches) or [session.saltenv]):
            matches = top_matches(session, path)
    if whitelist:
        matches = {env: [n for n in names if n in whitelist] for env, names in matches.items()}
    session.load(matches)
    return bool(matches)


def sync_code(session: Session, saltenvs: list[str], kinds: list[str] | None = None) -> bool:
    """Sync users' Python. If that changes the grains, renew them and the pillar, and say so."""
    from saltern.modules.saltutil.sync import sync_kinds

    ctx = session.ctx
    if not sync_kinds(ctx, kinds, saltenvs).get("grains"):
        return False
    ctx.grains = ctx.node.grains(ctx, refresh=True)
    session.refresh_pillar()
    return True
