"""Finding the SLS that a highstate applies."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from saltern.engine.session import Options, Session, open_session
from saltern.errors import CompileError, PillarError, SalternError, SourceError, TreeError
from saltern.registry import Context
from saltern.render.renderer import state_renderer
from saltern.render.top import ThisMinion, add_master_tops, load_state_top, match_top, top_path

Matches = dict[str, list[str]]


def top_matches(session: Session, path: str | None = None) -> Matches:
    """The SLS that the top file and `master_tops` assign to this minion, by environment."""
    ctx, config, chosen = session.ctx, session.ctx.config, session.chosen_saltenv
    only = chosen or config.state_top_saltenv
    for saltenv in [only] if only else ctx.files.environments():
        ctx.files.prefetch([top_path(path or config.state_top)], saltenv)
    try:
        top = load_state_top(ctx, ctx.shared(state_renderer), chosen, path)
    except (SourceError, TreeError) as error:
        raise CompileError([str(error)]) from None
    matches = match_top(top, ThisMinion(ctx), config.nodegroups)
    extra = {env: names for env, names in ctx.node.tops(ctx).items() if chosen in (None, env)}
    return add_master_tops(matches, extra, config.master_tops_first)


def sync_code(session: Session, saltenv: str | None, kinds: list[str] | None = None) -> None:
    """Sync users' Python. If that changes the grains, renew them and the pillar."""
    from saltern.modules.saltutil.sync import sync_kinds

    ctx = session.ctx
    if sync_kinds(ctx, kinds, [saltenv] if saltenv else None).get("grains"):
        ctx.grains = ctx.node.grains(ctx, refresh=True)
        session.refresh_pillar()


@contextmanager
def open_with_new_grains(ctx: Context, options: Options) -> Iterator[Session]:
    """Open a highstate's session. Its pillar may need a grain that is new in the tree."""
    with ExitStack() as stack:
        try:
            session = stack.enter_context(open_session(ctx, options, lock=True))
        except PillarError:
            if not (ctx.config.autoload_dynamic_modules and _renew_grains(ctx, options.saltenv)):
                raise
            session = stack.enter_context(open_session(ctx, options, lock=True))
        yield session


def _renew_grains(ctx: Context, saltenv: str | None) -> bool:
    from saltern.modules.saltutil.sync import sync_kinds

    with suppress(SalternError, OSError):  # the fault to report is pillar's
        if sync_kinds(ctx, ["grains"], [saltenv] if saltenv else None).get("grains"):
            ctx.grains = ctx.node.grains(ctx, refresh=True)
            return True
    return False
