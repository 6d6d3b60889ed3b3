"""A host's highstate as plain data: its states in order, and the files that they would write."""

from collections.abc import Iterator
from contextlib import contextmanager
from traceback import walk_tb
from typing import Any

from msgspec import Struct

from saltern.engine.compiler import Program
from saltern.engine.loading import FIRST_AUTO_ORDER
from saltern.engine.session import Options, Session
from saltern.engine.top import Matches, top_matches
from saltern.errors import CompileError, SalternError
from saltern.preview.contents import Content, contents_of
from saltern.preview.offsite import NeedsHost
from saltern.registry import Context
from saltern.registry.chunk import Chunk, StateInfo, StateRun


class State(Struct):
    arguments: dict[str, Any]  # with its function and SLS
    files: dict[str, Content] = {}  # by the path or URL that a reader would know them by
    problem: str = ""  # why it would fail, whatever the host is like


class Compiled(Struct):
    states: dict[str, State] = {}  # by "MODULE: ID", in the order of the run
    problems: list[str] = []  # why it does not compile
    needs: str = ""  # what only the host could answer


def compile_highstate(ctx: Context, matches: Matches | None = None) -> Program:
    """`matches` stand in for the top file's. Raises CompileError, and offsite `NeedsHost`."""
    session = Session(ctx, Options())
    session.loader.load(top_matches(session) if matches is None else matches)
    return session.compile()


def match_top(ctx: Context) -> Matches | Compiled:
    """The host's SLS, or else why they are not known."""
    with _catching() as stopped:
        return top_matches(Session(ctx, Options()))
    return stopped


def compile_host(ctx: Context, matches: Matches | Compiled | None = None) -> Compiled:
    """`matches` is what `match_top` gave, if it was asked."""
    if isinstance(matches, Compiled):
        return matches
    with _catching() as stopped:
        chunks = list(dict.fromkeys(compile_highstate(ctx, matches).chunks))
        run = StateRun(chunks, {})
        return Compiled({_label(chunk): _describe(ctx, chunk, run) for chunk in chunks})
    return stopped


@contextmanager
def _catching() -> Iterator[Compiled]:
    stopped = Compiled()
    try:
        yield stopped
    except CompileError as error:
        stopped.problems = error.problems
    except SalternError as error:
        stopped.problems = [str(error)]
    except NeedsHost as error:
        stopped.needs = describe_need(error)


def describe_need(error: NeedsHost) -> str:
    """What was needed, and on which line of which template."""
    places = [
        f" ({template.name}, line {template.get_corresponding_lineno(line)})"
        for frame, line in walk_tb(error.__traceback__)
        if (template := frame.f_globals.get("__jinja_template__"))
    ]
    return f"{error}{''.join(places[-1:])}"


def _label(chunk: Chunk) -> str:
    return f"{chunk.module}: {chunk.id}" + (f" ({chunk.name})" if chunk.name_order else "")


def _describe(ctx: Context, chunk: Chunk, run: StateRun) -> State:
    place = {"function": chunk.full_name, "name": chunk.name, "sls": chunk.sls}
    place |= {"saltenv": chunk.saltenv} if chunk.saltenv != "base" else {}
    # One new state renumbers all after it. The order is compared as a sequence instead.
    order = chunk.arguments.get("order")
    is_numbered = isinstance(order, int) and FIRST_AUTO_ORDER <= order < 10 * FIRST_AUTO_ORDER
    given = {k: v for k, v in chunk.arguments.items() if not (k == "order" and is_numbered)}
    state = State(place | {f"{k} " if k in place else k: v for k, v in given.items()})
    chosen = None if ctx.config.lock_saltenv else chunk.controls.saltenv
    ctx.state, ctx.saltenv = StateInfo(chunk, run), chosen or chunk.saltenv or "base"
    try:
        state.files = contents_of(ctx, chunk)
    except SalternError as error:
        state.problem = f"{chunk.full_name} '{chunk.id}' in SLS '{chunk.sls}': {error}"
    return state
