"""Making a plan, and applying it once it is approved."""

import time
from collections import Counter
from functools import partial
from typing import Any

from msgspec.structs import replace

from saltern.engine.compiler import Program
from saltern.engine.loading import Loader
from saltern.engine.low import Result
from saltern.engine.plans.enforcing import Enforcer
from saltern.engine.plans.fingerprints import fingerprint, sources_fingerprint
from saltern.engine.plans.making import Draft, draft_plan
from saltern.engine.plans.saved import Act, SavedPlan, SavedPlans
from saltern.engine.session import STATE_FAILED, Options, Session, host_lock, open_session
from saltern.errors import ArgumentError, CommandError, CompileError
from saltern.messages.jobs import new_jid
from saltern.messages.pins import MAX_KEEP_SECONDS
from saltern.modules.state._loading import load_top, refuse_disabled
from saltern.registry import ArgumentGroup, Context, execution
from saltern.registry.types import Names

_RUN_SECONDS = 3600  # the revision outlasts the plan, for a run that starts at the last moment
# The options that say how a run goes, and not what it does.
_FREE_OPTIONS = {"test", "queue", "terse", "state_events", "orchestration_jid"}


class Choice(ArgumentGroup, frozen=True, kw_only=True):
    """The options of `state.apply` that a plan fixes."""

    saltenv: str | None = None
    pillarenv: str | None = None
    pillar: Any = None
    exclude: Any = None


@execution("state.plan", effect="writes", on="minion", outputter="plan")
def plan(
    ctx: Context,
    mods: Names = (),
    *,
    choice: Choice,
    whitelist: Names = (),
    expires: float = 86_400,
    queue: Any = None,
) -> dict[str, Any]:
    """Work out what `state.apply` would do, and keep that for `state.apply plan=ID`.

    The id is the job's, and so the same on all its targets. Nothing is applied.

    expires: for how many seconds it can be applied. The others are as for `state.apply`.

    Example: salt 'web*' state.plan nginx expires=3600
    """
    if not 0 < expires <= MAX_KEEP_SECONDS:
        raise ArgumentError(f"'expires' is in seconds, up to {MAX_KEEP_SECONDS} (30 days)")
    refuse_disabled(ctx, mods or ["highstate"])
    made, options = _this_job(ctx), choice.given()
    ctx.secrets.add_named(choice.pillar)
    if revision := ctx.node.keep_revision(min(expires + _RUN_SECONDS, MAX_KEEP_SECONDS)):
        options["revision"] = revision
    with open_session(ctx, Options(**options, test=True, queue=queue), lock=True) as session:
        kept = SavedPlans(ctx.config.cachedir)
        if made.jid in kept.ids():  # what was approved under this id must stay what it names
            raise ArgumentError(f"The job {made.jid} has made a plan already, and can make one")
        draft = draft_plan(session, partial(_compile, session, mods, whitelist))
        saved = SavedPlan(
            made=made,
            expires=made.time + expires,
            mods=list(mods),
            whitelist=list(whitelist),
            options=options,
            states=draft.saved,
        )
        if not revision and any(state.mark != "planned" for state in draft.saved.values()):
            saved.sources = sources_fingerprint(ctx, draft.program.chunks)
        if ctx.secrets.occur_in(choice.pillar):
            saved.secret_pillar = fingerprint(options.pop("pillar"))
        kept.save(saved)
    summary = _summary(draft)
    ctx.retcode = STATE_FAILED if summary["failing"] else 0
    details = {"summary": summary, "states": draft.shown, "rechecked": draft.rechecked}
    return ctx.secrets.redact({"plan": made.jid} | _describe(saved) | details)


@execution("state.plans", effect="reads", on="minion")
def plans(ctx: Context) -> dict[str, dict[str, Any]]:
    """List this host's plans, oldest first, with who made each and who applied it.

    Example: salt web1 state.plans
    """
    kept = SavedPlans(ctx.config.cachedir)
    return {plan_id: _describe(kept.load(plan_id)) for plan_id in kept.ids()}


def apply_plan(ctx: Context, plan_id: str, given: Options) -> dict[str, Result]:
    kept = SavedPlans(ctx.config.cachedir)
    with host_lock(ctx, given):  # from before it is read, so that it is applied once
        saved = kept.load(plan_id)
        _require_open(saved)
        refuse_disabled(ctx, saved.mods or ["highstate"])
        with open_session(ctx, _options_for(saved, given), lock=True) as session:
            if (pin := ctx.node.pin) and pin.revision != saved.options.get("revision"):
                raise CommandError(
                    f"Nothing was run: the rollout {pin.rollout} has pinned this host to another "
                    "tree than the plan's"
                )
            # Templates must see what they saw when the plan was made.
            is_dry_run, ctx.opts["test"] = ctx.opts["test"], True
            program = _compile(session, saved.mods, saved.whitelist)
            enforcer = Enforcer(session, saved)
            rehearsal = enforcer.check(program)
            if is_dry_run:
                ctx.retcode = 0
                return rehearsal.shown
            ctx.opts["test"] = False
            kept.save(replace(saved, applied=_this_job(ctx), states={}))
            return session.run(program, enforcer.plan)


def _compile(session: Session, mods: Names, whitelist: Names) -> Program:
    session.loader = Loader(session.ctx)
    if mods:
        session.load_sls(mods)
    else:
        load_top(session, None, whitelist)
    program = session.compile()
    if not program.sequence:
        raise CompileError(["No states found for this minion"])
    return program


def _require_open(saved: SavedPlan) -> None:
    name = f"The plan {saved.made.jid}"
    if act := saved.applied:
        raise ArgumentError(f"{name} was applied already, by {act.user} in the job {act.jid}")
    if time.time() >= saved.expires:
        raise ArgumentError(f"{name} expired at {_utc(saved.expires)}. Make a new one.")


def _options_for(saved: SavedPlan, given: Options) -> Options:
    allowed = _FREE_OPTIONS | ({"pillar"} if saved.secret_pillar else set())
    if fixed := given.given().keys() - allowed:
        raise ArgumentError(f"'{min(fixed)}' cannot be given with a plan, which fixes what runs")
    if saved.secret_pillar and fingerprint(given.pillar) != saved.secret_pillar:
        raise ArgumentError(
            "The plan's 'pillar' holds a secret, so it was not kept. Give the same one again."
        )
    return replace(given, **saved.options)


def _this_job(ctx: Context) -> Act:
    return Act(ctx.job.user, ctx.job.jid or new_jid(), time.time())


def _summary(draft: Draft) -> dict[str, int]:
    """A state that fails only for want of an earlier one is `dependent`, and not `failing`."""
    kinds = Counter(
        "failing" if each["result"] is False and each["mark"] != "dependent" else each["mark"]
        for each in draft.shown.values()
    )
    counts = {kind: kinds[kind] for kind in ("planned", "dependent", "unplannable", "failing")}
    return counts | {"unchanged": len(draft.saved) - len(draft.shown)}


def _describe(saved: SavedPlan) -> dict[str, Any]:
    described: dict[str, Any] = {
        "mods": saved.mods,
        "revision": saved.options.get("revision"),
        "made": {"user": saved.made.user, "time": _utc(saved.made.time)},
        "expires": _utc(saved.expires),
    }
    if act := saved.applied:
        described["applied"] = {"user": act.user, "time": _utc(act.time), "jid": act.jid}
    return described


def _utc(instant: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(instant))
