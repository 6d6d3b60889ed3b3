"""Reading jobs and the fleet as a limited user."""

from typing import Any, cast

from saltern.errors import ArgumentError
from saltern.master.access.stores import VisibleFacts, VisibleJobs
from saltern.master.workers.node import open_store
from saltern.messages.access import VIEWS
from saltern.registry import Context, runner
from saltern.targeting.scope import Scope


@runner("fleet.view", effect="reads")
def view(
    ctx: Context, fun: str, perms: Any, matches: Any = None, arg: Any = (), kwarg: Any = None
) -> Any:
    """Look jobs up with the permissions of an `external_auth` user, as the master does for one.

    matches: for each target that `perms` names, the minions that it means.

    Example: salt-run fleet.view jobs.list_jobs '["test.*"]'
    """
    if fun not in VIEWS or not isinstance(perms, list) or not isinstance(matches, dict | None):
        raise ArgumentError(f"fleet.view takes one of {', '.join(sorted(VIEWS))}, and a list")
    matched = {target: set(minions) for target, minions in (matches or {}).items()}
    scope = Scope(perms, lambda target, minion: minion in matched.get(target, ()))
    store = cast(Any, ctx.shared(open_store))
    store.jobs, store.minions = VisibleJobs(store.jobs, scope), VisibleFacts(store.minions, scope)
    function = ctx.function(fun, "runners")
    ctx.outputter = function.outputter
    return function.call(ctx, arg, kwarg or {})
