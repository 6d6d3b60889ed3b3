"""Rendering a minion's pillar on the master, from the grains that it last reported."""

import contextlib
import signal
import threading
import time
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from saltern.client.jobs import job_for
from saltern.config import MasterConfig
from saltern.dialect.merging import merge
from saltern.errors import ArgumentError, CommandError, PillarError, did_you_mean
from saltern.logs import Log
from saltern.master.fleet.grants import grains_of, load_approved, save_approved
from saltern.master.runners._summaries import minions
from saltern.master.workers.approvals import (
    approve_claim,
    load_refusal,
    nearest_claim,
)
from saltern.master.workers.claims import differences, lasting
from saltern.master.workers.node import context_for_minion, master_config, open_store
from saltern.master.workers.pillar_sources import PRESENT, REMEDY, SOURCE
from saltern.messages.approval import Claim, Unapproved
from saltern.messages.codec import unpack_value
from saltern.modules.saltutil.publishing import Pace, publish
from saltern.pillar.compiling import compile_pillar, pillar_top
from saltern.pillar.explain import explain_pillar
from saltern.pillar.presence import describe_lost, survey_roots, top_file_name
from saltern.registry import Context, runner
from saltern.render.top import top_path
from saltern.store.keys import KeyStore
from saltern.store.minions import OWN_LINK, MinionStore
from saltern.tree.roots import Roots

log = Log(__name__)


@runner("pillar.show_pillar", effect="writes")
def show_pillar(
    ctx: Context,
    minion: str = "*",
    saltenv: str | None = None,
    pillarenv: str | None = None,
    **grains: Any,
) -> dict[str, Any]:
    """Render the pillar that a minion would get now. Further keywords stand in for its grains.

    The id need not exist yet.

    Example: salt-run pillar.show_pillar web1 os=Debian
    """
    with _rendering(ctx, minion, saltenv, grains) as (minion_ctx, labels):
        pillar = compile_pillar(minion_ctx, pillarenv, labels=labels)
    if problems := describe_lost(
        ctx.shared(open_store).minions.facts(SOURCE), pillar.sources, REMEDY
    ):
        raise CommandError("\n".join(problems))
    return pillar.data


@runner("pillar.show_top", effect="writes")
def show_top(
    ctx: Context, minion: str = "*", saltenv: str | None = None, pillarenv: str | None = None
) -> dict[str, list[str]]:
    """List the pillar SLS that the top files give a minion, by environment.

    Example: salt-run pillar.show_top web1
    """
    with _rendering(ctx, minion, saltenv, {}) as (minion_ctx, labels):
        return pillar_top(minion_ctx, pillarenv, labels)


@runner("pillar.explain", effect="writes")
def explain(
    ctx: Context,
    minion: str,
    key: str,
    pillarenv: str | None = None,
    saltenv: str | None = None,
    delimiter: str = ":",
) -> dict[str, Any]:
    """Show which files set a minion's value, in which order, and by which match and grains.

    Example: salt-run pillar.explain web1 db:port
    """
    if not ctx.shared(_open_keys).by_id(minion):
        hint = did_you_mean(minion, (record.id for record in ctx.shared(_open_keys).all()))
        raise ArgumentError(f"No minion of this master has the id '{minion}'.{hint}")
    with _rendering(ctx, minion, saltenv, {}) as (minion_ctx, labels):
        answer = explain_pillar(minion_ctx, key, pillarenv, labels, delimiter)
    refusal = load_refusal(ctx.shared(open_store).minions, minion)
    return (
        answer | {"unapproved": refusal.changed} if refusal and not refusal.is_approved else answer
    )


@runner("pillar.approve", effect="writes")
def approve(
    ctx: Context, tgt: Any, tgt_type: str = "glob", test: bool = False, expect: Any = None
) -> dict[str, Any]:
    """Approve the changed grains that would add a secret to these minions' pillar, and refresh it.

    So too for those that the mine's `allow_tgt` or a signing policy has refused. It gives each
    minion's changes. With `test`, it only shows them.

    expect: what a run with `test` gave. If the changes are now others, nothing is approved.

    Example: salt-run pillar.approve 'db*'
    """
    store = ctx.shared(open_store)
    if not (names := [member.id for member in minions(ctx, tgt, tgt_type)]):
        raise ArgumentError(f"No minion matches '{tgt}'")
    if expect is not None:
        store.db.begin()  # so that no other claim comes between the comparison and the approval
        if _approve_all(store.minions, names, test=True) != expect:
            store.db.commit()
            raise ArgumentError("The changes are no longer those that were shown")
    shown = _approve_all(store.minions, names, test)
    store.db.commit()
    ids = [minion for minion in shown if not isinstance(shown[minion], str)]
    ctx.retcode = int(len(ids) < len(shown))
    if ids and not test:
        refresh = job_for(ids, "list", "saltutil.refresh_pillar", [], {"wait": True})
        list(publish(ctx, refresh, Pace()))
    return shown


def _approve_all(facts: MinionStore, names: list[str], test: bool) -> dict[str, Any]:
    shown = {}
    for minion in names:
        refusal = load_refusal(facts, minion)
        if refusal and not refusal.claim:
            shown[minion] = f"It is behind a syndic. {refusal.problem}"
        elif (changes := _approve(facts, minion, refusal, test)) is not None:
            shown[minion] = changes
    return shown


def _approve(facts: MinionStore, minion: str, refusal: Unapproved | None, test: bool) -> Any:
    """The minion's changes that wait for approval, or None."""
    approved, shown = load_approved(facts, minion), None
    if approved.awaited:
        shown = _describe_claim(Claim(approved.awaited), approved.vouched_claim)
        if not test:
            save_approved(facts, minion, replace(approved, vouched=approved.awaited, awaited=b""))
    if refusal and (claim := refusal.claim) and not refusal.is_approved:
        before = nearest_claim(approved, claim) if approved.claims else Claim(b"")
        shown = merge(shown or {}, _describe_claim(claim, before))
        if not test:
            approve_claim(facts, minion, refusal)
    return shown


def _describe_claim(claim: Claim, before: Claim) -> dict[str, Any]:
    old, new = grains_of(before), grains_of(claim)
    names = lasting(differences(before, claim))
    changes = {name: {"old": old.get(name), "new": new.get(name)} for name in names}
    shown: dict[str, Any] = {"grains": changes} if changes else {}
    for name in ("saltenv", "pillarenv"):
        if getattr(before, name) != getattr(claim, name):
            shown[name] = {"old": getattr(before, name), "new": getattr(claim, name)}
    return shown


@runner("pillar.accept_empty", effect="writes")
def accept_empty(ctx: Context) -> list[str]:
    """Say that the top files and folders of pillar that have gone were meant to, and list them.

    Until then, pillar fails rather than be rendered without them.

    Example: salt-run pillar.accept_empty
    """
    store, config = ctx.shared(open_store), master_config(ctx)
    known = store.minions.facts(SOURCE)
    # A render marks what it misses, but none may have run since the change.
    roots = Roots(config.pillar_roots, config)
    found = survey_roots(replace(config, pillarenv=None)) | {
        top_file_name(env): bool(roots.find(top_path(config.state_top), env))
        for env in roots.environments()
    }
    gone = sorted(name for name in known if not found.get(name, known[name] == PRESENT))
    for name in gone:
        store.minions.set_fact(name, SOURCE, None)
    store.db.commit()
    return gone


@contextlib.contextmanager
def _rendering(
    ctx: Context, minion: str, saltenv: str | None, more_grains: dict[str, Any]
) -> Iterator[tuple[Context, dict[str, str]]]:
    """A context to render in. The caller is on the master, so errors keep their details."""
    keys = [
        record for record in ctx.shared(_open_keys).by_id(minion) if record.standing != "denied"
    ]
    grains = _stored_grains(ctx, minion)
    if keys and not grains and not more_grains:
        log.warning("%s has reported no grains, so its pillar is rendered without any", minion)
    config = replace(master_config(ctx), saltenv=saltenv)
    minion_ctx = context_for_minion(config, minion, grains | more_grains)
    try:
        with _render_limits(config):
            yield minion_ctx, keys[0].labels if keys else {}
    except PillarError as error:
        raise CommandError(error.detail or str(error)) from None
    finally:
        ctx.secrets.add(minion_ctx.secrets.values)


class _Stopped(BaseException):
    """Not an Exception, which a render would record and go on from."""


@contextlib.contextmanager
def _render_limits(config: MasterConfig) -> Iterator[None]:
    """The limits of a worker, for `salt-run`, which renders in its own process."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    if not is_main_thread or signal.getitimer(signal.ITIMER_REAL)[0]:  # inside another render
        yield
        return
    import psutil

    process, deadline = psutil.Process(), time.monotonic() + config.pillar_timeout
    most = process.memory_info().rss + config.max_worker_memory_mb * 2**20

    def check(*_: object) -> None:
        if time.monotonic() > deadline:
            raise _Stopped(f"longer than pillar_timeout, {config.pillar_timeout:g} s")
        if process.memory_info().rss > most:
            raise _Stopped(
                f"more memory than max_worker_memory_mb, {config.max_worker_memory_mb} MB"
            )
        signal.setitimer(signal.ITIMER_REAL, 0.05)

    previous = signal.signal(signal.SIGALRM, check)
    try:
        check()
        yield
    except _Stopped as error:
        raise CommandError(f"Pillar took {error}") from None
    finally:
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


def _stored_grains(ctx: Context, minion: str) -> dict[str, Any]:
    for via, member in ctx.shared(open_store).minions.members():
        if (via, member.name) == (OWN_LINK, minion):
            grains = unpack_value(member.grains)
            return grains if isinstance(grains, dict) else {}
    return {}


def _open_keys(ctx: Context) -> KeyStore:
    return KeyStore.of(ctx.config)
