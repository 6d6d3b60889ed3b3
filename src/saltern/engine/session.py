"""One `state.*` call: its options, its pillar, and its lock on the host."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

from saltern.dialect.values import as_list, as_names
from saltern.engine.compiler import Program, compile_program
from saltern.engine.loading import Loader
from saltern.engine.lock import HostLock
from saltern.engine.low import Result
from saltern.engine.pinning import check_hold, choose_revision, follow_pin
from saltern.engine.provenance import Provenance
from saltern.errors import ArgumentError
from saltern.registry import ArgumentGroup, Context

if TYPE_CHECKING:
    from saltern.engine.calling import Review

STATE_FAILED = 2  # the exit status

# Arguments of Salt's `state.*` functions that Saltern refuses.
UNSUPPORTED_OPTIONS = ("pillar_enc", "localconfig", "cache", "cache_name", "force")

_SCOPED_OPTS = ("test", "saltenv", "pillarenv")


class Options(ArgumentGroup, frozen=True, kw_only=True):
    """What every `state.*` function that compiles or runs states accepts."""

    test: bool | None = None
    saltenv: str | None = None
    pillarenv: str | None = None
    pillar: Any = None
    exclude: Any = None
    queue: Any = None
    concurrent: bool = False
    mock: bool = False
    terse: bool = False
    state_events: bool | None = None
    orchestration_jid: str | None = None
    revision: str | None = None
    rollout: str | None = None  # the id of the rollout that sends this job


class Session:
    def __init__(self, ctx: Context, options: Options) -> None:
        config = ctx.config
        if options.pillar is not None and not isinstance(options.pillar, dict):
            raise ArgumentError("'pillar' must be a mapping, as in pillar='{\"port\": 80}'")
        if config.lock_saltenv and options.saltenv not in (None, config.saltenv):
            raise ArgumentError("lock_saltenv is enabled, saltenv cannot be changed")
        self.ctx, self.options = ctx, options
        # None lets the top file choose among all environments.
        self.chosen_saltenv: str | None = options.saltenv or ctx.opts["saltenv"]
        self.saltenv = self.chosen_saltenv or "base"
        implied = options.saltenv if config.pillarenv_from_saltenv else None
        self.pillarenv: str | None = options.pillarenv or implied or ctx.opts["pillarenv"]
        self.loader = Loader(ctx)
        self.provenance = Provenance(ctx)

    def refresh_pillar(self) -> None:
        self.ctx.pillar = self.ctx.node.fresh_pillar(self.ctx, self.pillarenv, self.options.pillar)

    def load_sls(self, mods: Sequence[str]) -> None:
        self.ctx.opts["saltenv"] = self.saltenv  # as in Salt; only a highstate leaves it open
        self.loader.load({self.saltenv: as_names(mods)})

    def compile(self, as_written: bool = False) -> Program:
        """Compile what was loaded, or raise CompileError with every fault in it."""
        exclude = self.options.exclude
        if excluded := as_names(exclude) if isinstance(exclude, str) else as_list(exclude):
            self.loader.high.setdefault("__exclude__", []).extend(excluded)
        program = compile_program(self.loader, as_written)
        self.loader.raise_problems()
        return program

    def run(self, program: Program, review: "Review | None" = None) -> dict[str, Result]:
        """Run states, and set the job's exit status by their results."""
        from saltern.engine.runner import Runner, RunOptions  # showing states does not need it

        ctx, options = self.ctx, self.options
        if options.orchestration_jid:
            for chunk in program.chunks:
                chunk.orchestration_jid = options.orchestration_jid
        events = ctx.config.state_events if options.state_events is None else options.state_events
        run_options = RunOptions(
            ctx.opts["test"], options.mock, events, self.refresh_pillar, review
        )
        if not (run_options.dry_run or options.mock):
            ctx.applier.recover()
        runner = Runner(ctx, program, run_options)
        results = runner.run()
        # As in Salt, a run without a single state is not a success.
        ctx.retcode = 0 if results and runner.succeeded() else STATE_FAILED
        self.provenance.note_run(program, runner.results, ctx.retcode == 0)
        if options.terse:
            return {tag: r for tag, r in results.items() if not r["result"] or r["changes"]}
        return results


@contextmanager
def open_session(ctx: Context, options: Options, lock: bool = False) -> Iterator[Session]:
    """Give `ctx` fresh pillar and these options, and afterwards what it had before.

    A call from a template or a state keeps the pillar of the run around it, unless it asks for
    another.
    """
    session = Session(ctx, options)
    outer = ctx.shared(_open_sessions)
    with ExitStack() as stack:
        if lock:
            stack.enter_context(host_lock(ctx, options))
        if lock and not outer and not (options.test or options.mock):
            stack.callback(lambda: ctx.applier.journal.finish())
        stack.enter_context(_restoring(ctx))
        choose_revision(ctx, options.revision, is_nested=bool(outer))
        ctx.saltenv = session.saltenv
        ctx.opts.update(saltenv=session.chosen_saltenv, pillarenv=session.pillarenv)
        if not outer:
            ctx.node.expect_files()
        if not outer or options.pillar or session.pillarenv != outer[-1].pillarenv:
            session.refresh_pillar()
        follow_pin(ctx)
        ctx.opts["test"] = _is_dry_run(ctx, options)
        if lock and not outer:
            check_hold(ctx, options.rollout, is_real=not (ctx.opts["test"] or options.mock))
        outer.append(session)
        try:
            yield session
        finally:
            outer.pop()
            if lock and not outer:
                loaded = {saltenv for saltenv, _ in session.loader.origins} or {session.saltenv}
                session.provenance.record(loaded, is_real=not (ctx.opts["test"] or options.mock))


def orchestrate(ctx: Context, mods: Sequence[str], options: Options) -> dict[str, Result]:
    """Run SLS without the host's lock, as a master does. Sets `ctx.retcode`."""
    with open_session(ctx, options) as session:
        session.load_sls(mods)
        return session.run(session.compile())


def _open_sessions(ctx: Context) -> list[Session]:
    return []


def host_lock(ctx: Context, options: Options) -> AbstractContextManager[None]:
    if options.concurrent:
        return nullcontext()
    queue = ctx.config.state_queue if options.queue is None else options.queue
    if not isinstance(queue, int):
        raise ArgumentError(f"'queue' must be True, False or a number, not {queue!r}")
    return ctx.shared(HostLock).hold(queue)


def _is_dry_run(ctx: Context, options: Options) -> bool:
    if options.test is not None:
        return options.test
    # As in Salt, a grain or a pillar key can put a host in test mode.
    by_data = any(data.get("test") is True for data in (ctx.grains, ctx.pillar))
    return bool(ctx.opts["test"]) or by_data


@contextmanager
def _restoring(ctx: Context) -> Iterator[None]:
    pillar, saltenv = vars(ctx).get("pillar"), ctx.saltenv
    opts = {key: ctx.opts[key] for key in _SCOPED_OPTS}
    try:
        yield
    finally:
        ctx.opts.update(opts)
        ctx.saltenv = saltenv
        if pillar is None:
            vars(ctx).pop("pillar", None)
        else:
            ctx.pillar = pillar
