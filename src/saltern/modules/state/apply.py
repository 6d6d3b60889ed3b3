"""The functions that run states."""

from collections.abc import Callable
from typing import Any, TypeVar

from msgspec import structs

from saltern.dialect.text import decode_text
from saltern.dialect.values import as_names
from saltern.engine.chunks import read_chunk
from saltern.engine.compiler import Program
from saltern.engine.low import Result
from saltern.engine.session import (
    STATE_FAILED,
    UNSUPPORTED_OPTIONS,
    Options,
    Session,
    open_session,
)
from saltern.engine.session import orchestrate as run_unlocked
from saltern.errors import ArgumentError, CompileError, UnknownFunctionError, did_you_mean
from saltern.modules.state._loading import load_top, refuse_disabled
from saltern.modules.state.syncing import open_with_new_grains, sync_code
from saltern.registry import Context, execution
from saltern.registry.types import Names

F = TypeVar("F", bound=Callable[..., Any])
Results = dict[str, Result]


def _runs_states(name: str) -> Callable[[F], F]:
    return execution(
        name, effect="writes", on="minion", outputter="highstate", unsupported=UNSUPPORTED_OPTIONS
    )


@_runs_states("state.apply")
def apply(
    ctx: Context,
    mods: Names = (),
    *,
    options: Options,
    sync_mods: Any = None,
    whitelist: Names = (),
    plan: Any = (),
) -> Results:
    """Apply the named SLS or, given none, all that the top file assigns to this minion.

    test: only report what would change. pillar: a mapping to merge over the pillar.
    saltenv, pillarenv: the environments to read. exclude: SLS globs, or [{id: ID}], to leave out.
    queue: wait for a run that is under way; a number also bounds how many may wait.
    concurrent: run beside another run. mock: call no state function.
    terse: return only the states that changed or failed.
    revision: the tree and pillar that the master has pinned under this id.
    plan: the id that `state.plan` gave. Apply exactly that, or nothing if the host has changed.

    Example: salt 'web*' state.apply nginx,certs test=True
    """
    if plan != ():  # an empty `plan=$ID` must not start a highstate
        if mods or whitelist or sync_mods:
            raise ArgumentError("No SLS can be named with a plan, which fixes what runs")
        from saltern.modules.state.plan import apply_plan

        return apply_plan(ctx, str(plan), options)
    if not mods:
        return highstate(ctx, options=options, whitelist=whitelist)
    return sls(ctx, mods, options=options, sync_mods=sync_mods)


@_runs_states("state.test")
def test(ctx: Context, mods: Names = (), *, options: Options) -> Results:
    """Report what `state.apply` would change.

    Example: salt 'web*' state.test nginx
    """
    return apply(ctx, mods, options=structs.replace(options, test=True))


@_runs_states("state.sls")
def sls(ctx: Context, mods: Names, *, options: Options, sync_mods: Any = None) -> Results:
    """Apply the named SLS. Takes the options of `state.apply`.

    sync_mods: kinds of custom Python to sync first, such as "modules,states" or "all".

    Example: salt 'web*' state.sls nginx,certs
    """
    refuse_disabled(ctx, mods)
    with open_session(ctx, options, lock=True) as session:
        if sync_mods:
            kinds = as_names("all" if sync_mods is True else sync_mods)
            sync_code(session, session.saltenv, None if "all" in kinds else kinds)
        session.load_sls(mods)
        return session.run(session.compile())


@_runs_states("state.highstate")
def highstate(ctx: Context, *, options: Options, whitelist: Names = ()) -> Results:
    """Apply all that the top file assigns to this minion. Takes the options of `state.apply`.

    whitelist: apply only these of the assigned SLS.

    Example: salt '*' state.highstate
    """
    refuse_disabled(ctx, ["highstate"])
    with open_with_new_grains(ctx, options) as session:
        return _run_top(session, None, whitelist)


@execution("state.orchestrate", effect="writes", on="minion", unsupported=UNSUPPORTED_OPTIONS)
def orchestrate(ctx: Context, mods: Names, *, options: Options) -> dict[str, Any]:
    """Run SLS on this host as the runner of that name does: without the lock, in its layout.

    Example: salt-call --local state.orchestrate orch.deploy
    """
    data = {ctx.config.id: run_unlocked(ctx, mods, options)}
    return {"data": data, "outputter": "highstate", "retcode": ctx.retcode}


@_runs_states("state.top")
def top(ctx: Context, topfn: str, *, options: Options) -> Results:
    """Run a highstate from another top file.

    Example: salt '*' state.top rollout/top.sls
    """
    with open_with_new_grains(ctx, options) as session:
        return _run_top(session, topfn, ())


@_runs_states("state.sls_id")
def sls_id(ctx: Context, id_: str, mods: Names, *, options: Options) -> Results:
    """Apply one ID of the named SLS, and what it requires.

    Example: salt 'web*' state.sls_id nginx-config nginx
    """
    with open_session(ctx, options, lock=True) as session:
        session.load_sls(mods)
        program = session.compile()
        wanted = [node for node in program.graph.states if node.chunk.id == id_]
        if not wanted:
            raise ArgumentError(
                f"No matches for ID '{id_}' found in SLS '{','.join(mods)}' within saltenv "
                f"'{session.saltenv}'.{did_you_mean(id_, session.loader.high)}"
            )
        return session.run(program.needed_for(wanted))


@_runs_states("state.high")
def high(ctx: Context, data: Any, *, options: Options) -> Results:
    """Run states that are given as high data.

    Example: salt '*' state.high '{/srv/www: {file: [directory]}}'
    """
    if not isinstance(data, dict):
        raise CompileError(["High data must be a mapping of IDs to states"])
    with open_session(ctx, options, lock=True) as session:
        session.loader.load_data(data)
        return session.run(session.compile())


@_runs_states("state.template")
def template(ctx: Context, tem: str, *, options: Options) -> Results:
    """Run an SLS file that lies on the minion, outside the state tree.

    Example: salt-call state.template /root/bootstrap.sls
    """
    path = tem if tem.endswith(".sls") else f"{tem}.sls"
    with open(path, "rb") as file:
        text = decode_text(file.read(), path)
    with open_session(ctx, options, lock=True) as session:
        session.loader.load_text(text, path, session.saltenv, ctx.config.state_auto_order)
        return session.run(session.compile())


@_runs_states("state.template_str")
def template_str(ctx: Context, tem: Any, *, options: Options) -> Results:
    """Run states that are given as the text of an SLS.

    Example: salt-call state.template_str "$(cat bootstrap.sls)"
    """
    if isinstance(tem, dict):  # the command line has read it as YAML already
        return high(ctx, tem, options=options)
    with open_session(ctx, options, lock=True) as session:
        session.loader.load_text(str(tem), "<template>", session.saltenv, auto_order=False)
        return session.run(session.compile())


@execution("state.single", effect="writes", on="minion", outputter="highstate")
def single(ctx: Context, fun: str, name: Any, *, for_the_run: Options, **arguments: Any) -> Results:
    """Run one state function with the given arguments.

    Example: salt '*' state.single file.directory /srv/www mode=755
    """
    module, dot, function = fun.partition(".")
    if not dot:
        raise ArgumentError(f"'{fun}' is not of the form module.function")
    keywords = {**arguments, "state": module, "fun": function, "name": name}
    return _run_one(ctx, keywords, for_the_run)


@execution("state.low", effect="writes", on="minion", unsupported=UNSUPPORTED_OPTIONS)
def low(ctx: Context, data: Any, *, options: Options) -> Result:
    """Run one state that is given as a low chunk, and return its bare result.

    Example: salt '*' state.low '{state: file, fun: directory, name: /srv/www}'
    """
    if not isinstance(data, dict):
        raise CompileError(["A low chunk must be a mapping"])
    if missing := [key for key in ("state", "fun", "name") if key not in data]:
        raise CompileError([f'Missing "{key}" data' for key in missing])
    return next(iter(_run_one(ctx, data, structs.replace(options, terse=False)).values()))


def _run_one(ctx: Context, keywords: dict[str, Any], options: Options) -> Results:
    name = f"{keywords['state']}.{keywords['fun']}"
    try:
        named = ctx.function(name, "states").keywords()
    except UnknownFunctionError as error:
        raise CompileError([f"Specified state '{name}' was not found: {error}"]) from None
    # A state may have an argument of the same name as an option, such as `exclude`.
    shared = {
        key: value for key, value in structs.asdict(options).items() if value and key in named
    }
    with open_session(ctx, options, lock=True) as session:
        return session.run(Program.of_one(read_chunk(shared | keywords)))


def _run_top(session: Session, path: str | None, whitelist: Names) -> Results:
    matches = load_top(session, path, whitelist)
    program = session.compile()
    if program.sequence:
        return session.run(program)
    session.ctx.retcode = STATE_FAILED
    comment = "No states found for this minion"
    if not matches:
        comment = "No Top file or master_tops data matches found."
    result = {"result": False, "comment": comment, "name": "No States", "changes": {}}
    return {"no_|-states_|-states_|-None": result | {"__run_num__": 0}}
