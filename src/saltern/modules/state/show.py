"""The functions that show what would run. They change nothing, and so take no lock."""

from collections.abc import Callable
from typing import Any, TypeVar

from saltern.engine.compiler import Program
from saltern.engine.declarations import check_functions
from saltern.engine.loading import list_sls
from saltern.engine.low import High
from saltern.engine.session import (
    UNSUPPORTED_OPTIONS,
    Options,
    Session,
    open_session,
)
from saltern.engine.top import Matches, top_matches
from saltern.errors import ArgumentError, CompileError
from saltern.registry import Context, execution
from saltern.registry.types import Names

F = TypeVar("F", bound=Callable[..., Any])


def _shows(name: str, outputter: str | None = None) -> Callable[[F], F]:
    return execution(
        name,
        effect="writes",
        on="minion",
        only_renders=True,
        outputter=outputter,
        unsupported=UNSUPPORTED_OPTIONS,
    )


@_shows("state.show_sls")
def show_sls(ctx: Context, mods: Names, *, options: Options) -> High:
    """Show the named SLS as rendered high data, with `extend` and `exclude` not yet applied.

    Example: salt 'web*' state.show_sls nginx
    """
    with open_session(ctx, options) as session:
        session.load_sls(mods)
        check_functions(session.loader.high, session.loader.problems)
        return _high(session)


@_shows("state.show_highstate")
def show_highstate(ctx: Context, *, options: Options) -> High:
    """Show all that the top file assigns to this minion, as high data.

    Example: salt 'web*' state.show_highstate
    """
    with open_session(ctx, options) as session:
        session.loader.load(top_matches(session))
        return _high(session)


@_shows("state.show_low_sls")
def show_low_sls(ctx: Context, mods: Names, *, options: Options) -> list[dict[str, Any]]:
    """Show the named SLS as sorted low chunks.

    As in Salt, `extend`, `exclude`, `use` and the `_in` requisites are not applied here.

    Example: salt 'web*' state.show_low_sls nginx
    """
    with open_session(ctx, options) as session:
        session.load_sls(mods)
        return [chunk.as_low() for chunk in session.compile(as_written=True).chunks]


@_shows("state.show_lowstate")
def show_lowstate(ctx: Context, *, options: Options) -> list[dict[str, Any]]:
    """Show the highstate as low chunks, in the order in which they would run.

    Example: salt 'web*' state.show_lowstate
    """
    return [chunk.as_low() for chunk in _program(ctx, (), options).chunks]


@_shows("state.show_states")
def show_states(ctx: Context, *, options: Options) -> list[str]:
    """List the SLS that hold the highstate's states, in the order in which they would run.

    Example: salt 'web*' state.show_states
    """
    chunks = _program(ctx, (), options).chunks
    return list(dict.fromkeys(chunk.sls for chunk in chunks if chunk.sls))


@_shows("state.show_top")
def show_top(ctx: Context, *, options: Options) -> Matches:
    """List the SLS that the top file assigns to this minion, by environment.

    Example: salt '*' state.show_top
    """
    with open_session(ctx, options) as session:
        return top_matches(session)


@_shows("state.show_state_usage")
def show_state_usage(ctx: Context, *, options: Options) -> dict[str, dict[str, Any]]:
    """Say which SLS of each environment the top file assigns to this minion, and which not.

    Example: salt 'web*' state.show_state_usage
    """
    matches = show_top(ctx, options=options)
    usage = {}
    for saltenv in ctx.files.environments():
        names, assigned = list_sls(ctx.files, saltenv), set(matches.get(saltenv, ()))
        used = [name for name in names if name in assigned]
        unused = [name for name in names if name not in assigned]
        counts = {"count_all": len(names), "count_used": len(used), "count_unused": len(unused)}
        usage[saltenv] = {"used": used, "unused": unused, **counts}
    return usage


@_shows("state.sls_exists")
def sls_exists(ctx: Context, mods: Names, *, options: Options) -> bool:
    """Tell whether the named SLS exist and render. If not, the exit status is 1.

    Example: salt 'web*' state.sls_exists nginx
    """
    try:
        show_sls(ctx, mods, options=options)
    except CompileError:
        if ctx.job.function == "state.sls_exists":  # not when a template asks
            ctx.retcode = CompileError.retcode
        return False
    return True


@_shows("state.id_exists")
def id_exists(ctx: Context, ids: Names, mods: Names, *, options: Options) -> bool:
    """Tell whether the named SLS, with their includes, declare all of these IDs.

    Example: salt 'web*' state.id_exists nginx-config,nginx-service nginx
    """
    declared = show_sls(ctx, mods, options=options)
    return all(state_id in declared for state_id in ids)


@_shows("state.graph", outputter="newline_values_only")
def graph(ctx: Context, mods: Names = (), format: str = "dot", *, options: Options) -> str:
    """Draw the requisites of the named SLS or, given none, of the highstate.

    format: "dot" for Graphviz, or "mermaid". Arrows point from what runs first to what follows.

    Example: salt-call state.graph nginx format=mermaid
    """
    from saltern.engine import drawing

    draw = {"dot": drawing.as_dot, "mermaid": drawing.as_mermaid}.get(format.lower())
    if draw is None:
        raise ArgumentError(f"'format' must be dot or mermaid, not '{format}'")
    return draw(_program(ctx, mods, options))


@_shows("state.graph_highstate", outputter="newline_values_only")
def graph_highstate(ctx: Context, format: str = "dot", *, options: Options) -> str:
    """Draw the requisites of the highstate, as `state.graph` does.

    Example: salt-call state.graph_highstate
    """
    return graph(ctx, (), format, options=options)


def _high(session: Session) -> High:
    session.loader.raise_problems()
    return session.loader.high


def _program(ctx: Context, mods: Names, options: Options) -> Program:
    with open_session(ctx, options) as session:
        if not mods:
            session.loader.load(top_matches(session))
        else:
            session.load_sls(mods)
        return session.compile()
