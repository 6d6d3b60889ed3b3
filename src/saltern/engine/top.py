"""Finding the SLS that a highstate applies."""

from saltern.engine.session import Session
from saltern.errors import CompileError, SourceError, TreeError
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
