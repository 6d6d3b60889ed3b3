"""Starting a rollout."""

import math
import os
from typing import Any

from saltern.client.master import MasterClient
from saltern.dialect.keypath import traverse
from saltern.errors import ArgumentError
from saltern.master.features.rollouts.waves import divide, share, spread_out
from saltern.master.runners._summaries import minions
from saltern.master.runners.rollout._showing import details, is_over, wait_for
from saltern.messages.codec import unpack_value
from saltern.messages.hierarchy import Member
from saltern.messages.operator import ListPresence
from saltern.messages.rollouts import Rollout, Settings, StartRollout
from saltern.registry import Context, runner
from saltern.registry.types import Names

MAX_SECONDS = 30 * 86_400


@runner("rollout.start", effect="writes", outputter="rollout")
def start(
    ctx: Context,
    tgt: Any,
    tgt_type: str = "glob",
    *,
    waves: Any = (1, "10%", "100%"),
    mods: Names = (),
    check: Names = (),
    soak: float = 0,
    undo: bool = False,
    budget: Any = 0,
    spread: str | None = None,
    spread_type: str = "grain",
    timeout: float = 60,
    states: Any = None,
    pillar: Any = None,
    saltenv: str = "",
    wait: bool = True,
) -> dict[str, Any]:
    """Pin the tree and the pillar sources, and apply them to one wave of hosts after another.

    It halts when more hosts than `budget` fail a state, fail the check or go silent. The result is
    that of `rollout.status`. The exit status is 1 if it ends as anything but `done`.

    waves: the size of each, as a count or a percentage of all the hosts.
    mods: SLS to apply, in place of a highstate. check: SLS that tell whether a host is healthy.
    soak: seconds to wait after each wave, before checking again. undo: undo after a halt.
    spread, spread_type: a grain or a label whose values each wave draws evenly from.
    timeout: how many seconds a host may be silent.
    states, pillar: a folder or a git ref to roll out, as for `fleet.diff`, in place of today's.
    wait: if False, return once the tree is pinned. The master runs the rollout either way.

    Example: salt-run rollout.start 'web*' waves="[1, '10%', '100%']" check=health undo=True
    """
    if not 0 <= soak <= MAX_SECONDS or not 1 <= timeout <= MAX_SECONDS:
        raise ArgumentError(f"soak must be 0 to {MAX_SECONDS} seconds, and timeout at least 1")
    if spread_type not in ("grain", "label"):
        raise ArgumentError(f"spread_type must be grain or label, not '{spread_type}'")
    if not (members := minions(ctx, tgt, tgt_type)):
        raise ArgumentError(f"No minion matches '{tgt}'")
    names = [member.id for member in members]
    hosts = spread_out(_groups(ctx, set(names), spread, spread_type)) if spread else sorted(names)
    allowed = math.floor(share("budget", budget, len(hosts)))
    settings = Settings(list(mods), list(check), soak, undo, allowed, timeout, saltenv=saltenv)
    settings.states, settings.pillar = _proposed("states", states), _proposed("pillar", pillar)
    target = ",".join(map(str, tgt)) if isinstance(tgt, list) else str(tgt)
    request = StartRollout(ctx.job.user, target[:1000], settings, divide(hosts, _sizes(waves)))
    id_ = MasterClient(ctx.config).ask(request)
    rollout = wait_for(ctx, id_, is_over if wait else _is_pinned)
    ctx.retcode = int(rollout.state not in ("running", "paused", "done"))
    return details(ctx, rollout)


def _is_pinned(rollout: Rollout) -> bool:
    return rollout.step not in ("pin", "cancel")


def _sizes(waves: Any) -> list[Any]:
    """A shell takes the quotes off `[1,'10%']`, and what is left may not be YAML."""
    if isinstance(waves, list | tuple):
        return list(waves)
    return [size.strip(" '\"") for size in str(waves).strip("[] ").split(",")]


def _proposed(name: str, given: Any) -> Any:
    """The master has another working directory."""
    if isinstance(given, dict):
        if not all(isinstance(root, str) and root.startswith("/") for root in given):
            raise ArgumentError(f"{name} names a folder or a git ref to roll out, and not data")
        return {root: _proposed(name, each) for root, each in given.items()}
    is_folder = isinstance(given, str) and os.path.isdir(os.path.expanduser(given))
    return os.path.abspath(os.path.expanduser(given)) if is_folder else given


def _groups(ctx: Context, names: set[str], key: str, kind: str) -> dict[str, str]:
    members = MasterClient(ctx.config).ask(ListPresence(with_grains=kind == "grain"), list[Member])
    values = {
        member.id: member.labels.get(key)
        if kind == "label"
        else traverse(unpack_value(member.grains) if member.grains else {}, key, None)
        for member in members
        if member.id in names and not member.syndic
    }
    if all(value is None for value in values.values()):
        raise ArgumentError(f"spread: none of these hosts has the {kind} '{key}'")
    return {name: repr(value) for name, value in values.items()}
