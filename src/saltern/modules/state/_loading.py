"""What the functions that run or plan the tree's states share."""

from saltern.engine.calling import disabled_patterns
from saltern.engine.session import Session
from saltern.engine.top import top_matches
from saltern.errors import CompileError
from saltern.modules.state.syncing import sync_code
from saltern.registry import Context
from saltern.registry.types import Names


def load_top(session: Session, path: str | None, whitelist: Names) -> dict[str, list[str]]:
    """Load what a top file assigns to this minion, and return that."""
    if session.ctx.config.autoload_dynamic_modules:
        sync_code(session, session.chosen_saltenv)
    session.provenance.is_highstate = path is None
    session.provenance.is_whole = path is None and not (whitelist or session.options.exclude)
    matches = top_matches(session, path)
    if whitelist:
        matches = {env: [n for n in names if n in whitelist] for env, names in matches.items()}
    session.loader.load(matches)
    return matches


def refuse_disabled(ctx: Context, names: Names) -> None:
    refusals = [
        f"'{name}' is disabled on this minion. To allow it again, run: state.enable {pattern}"
        for name in names
        for pattern in disabled_patterns(ctx)
        if name == pattern or (pattern.endswith(".*") and name.startswith(pattern[:-1]))
    ]
    if refusals:
        raise CompileError(refusals)
