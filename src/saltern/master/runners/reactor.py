"""Looking at the running master's reactor, and changing it until the master restarts."""

from typing import Any

from saltern.client.master import MasterClient
from saltern.errors import ArgumentError, CommandError
from saltern.master.features.reactor.managing import reactor_config
from saltern.master.workers.node import master_config
from saltern.messages.automation import ManageReactor, ReactorState
from saltern.messages.events import MAX_TAG_LENGTH
from saltern.registry import Context, runner
from saltern.registry.types import Names


@runner("reactor.list", effect="reads")
def list_(ctx: Context, saltenv: str = "base", test: bool | None = None) -> list[dict[str, Any]]:
    """List the reactor's entries.

    Example: salt-run reactor.list
    """
    return _ask(ctx, ManageReactor()).entries


@runner("reactor.add", effect="writes")
def add(
    ctx: Context, event: str, reactors: Names, saltenv: str = "base", test: bool | None = None
) -> dict[str, Any]:
    """React to the tags that fit the glob `event`. `test` changes nothing.

    Example: salt-run reactor.add 'salt/minion/*/start' reactors=salt://reactor/start.sls
    """
    if not 0 < len(event) <= MAX_TAG_LENGTH or not reactors:
        raise ArgumentError("reactor.add needs a glob of tags, and at least one SLS file")
    if _has(ctx, event):
        return {"status": False, "comment": "Reactor already exists."}
    if not test:
        _ask(ctx, ManageReactor(add=[{event: list(reactors)}]))
    return {"status": True, "comment": "Reactor would be added." if test else "Reactor added."}


@runner("reactor.delete", effect="writes")
def delete(
    ctx: Context, event: str, saltenv: str = "base", test: bool | None = None
) -> dict[str, Any]:
    """Remove the entries for the glob `event`. `test` changes nothing.

    Example: salt-run reactor.delete 'salt/minion/*/start'
    """
    if not _has(ctx, event):
        return {"status": False, "comment": "Reactor does not exist."}
    if not test:
        _ask(ctx, ManageReactor(delete=event))
    return {"status": True, "comment": "Reactor would be deleted." if test else "Reactor deleted."}


@runner("reactor.is_leader", effect="reads")
def is_leader(ctx: Context) -> bool:
    """Tell whether events get their reactions, as they do until `reactor.set_leader False`.

    Example: salt-run reactor.is_leader
    """
    return _ask(ctx, ManageReactor()).is_leader


@runner("reactor.set_leader", effect="writes")
def set_leader(ctx: Context, value: bool = True) -> bool:
    """Have this master react to events, or ignore them.

    Example: salt-run reactor.set_leader False
    """
    return _ask(ctx, ManageReactor(is_leader=value)).is_leader


def _has(ctx: Context, event: str) -> bool:
    return any(event in entry for entry in list_(ctx))


def _ask(ctx: Context, request: ManageReactor) -> ReactorState:
    if not reactor_config(master_config(ctx)):
        raise CommandError("Reactor system is not running. Set 'reactor', or add it to 'engines'")
    state: ReactorState = MasterClient(ctx.config).ask(request, ReactorState)
    return state
