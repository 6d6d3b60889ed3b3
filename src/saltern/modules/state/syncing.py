"""Syncing users' Python before a state run."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from saltern.engine.session import Options, Session, open_session
from saltern.errors import PillarError, SalternError
from saltern.modules.saltutil.copying import sync_kinds
from saltern.registry import Context


def sync_code(session: Session, saltenv: str | None, kinds: list[str] | None = None) -> None:
    """Sync users' Python. If that changes the grains, renew them and the pillar."""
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
    with suppress(SalternError, OSError):  # the fault to report is pillar's
        if sync_kinds(ctx, ["grains"], [saltenv] if saltenv else None).get("grains"):
            ctx.grains = ctx.node.grains(ctx, refresh=True)
            return True
    return False
