"""A rollout as its operator sees it."""

import sys
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

from saltern.master.features.rollouts.steering import shown_state
from saltern.master.runners._summaries import summaries, utc
from saltern.master.workers.node import open_store
from saltern.messages.pins import PIN, Pin
from saltern.messages.rollouts import Rollout
from saltern.registry import Context

_POLL_SECONDS = (0.05, 1.0)


def summary(rollout: Rollout) -> dict[str, Any]:
    return {
        "id": rollout.id,
        "state": shown_state(rollout),
        "cause": rollout.cause,
        "target": rollout.target,
        "user": rollout.user,
        "started": utc(rollout.created),
        "updated": utc(rollout.updated),
        "wave": rollout.wave + 1,
        "counts": dict(Counter(host.state for host in rollout.hosts.values())),
    }


def details(ctx: Context, rollout: Rollout) -> dict[str, Any]:
    pins = summaries(ctx, PIN, Pin)
    hosts: dict[str, dict[str, Any]] = {}
    for name, host in rollout.hosts.items():
        cause = "\n".join(filter(None, [host.cause, rollout.problems.get(name)]))
        pin = pins.get(name)
        optional = {
            "cause": cause,
            "jid": host.jid,
            "pin": pin and pin.rollout == rollout.id and describe_pin(pin),
        }
        hosts[name] = {"state": host.state} | {k: value for k, value in optional.items() if value}
    settings = rollout.settings
    return summary(rollout) | {
        "step": rollout.step,
        "soak_until": utc(rollout.soak_until) if rollout.step == "soak" else None,
        "settings": {name: getattr(settings, name) for name in settings.__struct_fields__},
        "can_undo": any(host.to_undo for host in rollout.hosts.values()),
        "waves": rollout.waves,
        "hosts": hosts,
    }


def describe_pin(pin: Pin) -> dict[str, Any]:
    return {"rollout": pin.rollout, "revision": pin.revision or None, "held": pin.is_held}


def wait_for(ctx: Context, id_: str, is_reached: Callable[[Rollout], object]) -> Rollout:
    """It reads the store, so it outlasts a restart of the master."""
    (pause, longest), told = _POLL_SECONDS, ""
    while not is_reached(rollout := ctx.shared(open_store).rollouts.get(id_)):
        if sys.stderr.isatty() and (line := _progress(rollout)) != told:  # it can take hours
            sys.stderr.write(told := line)
        time.sleep(pause)
        pause = min(pause * 1.2, longest)
    return rollout


def _progress(rollout: Rollout) -> str:
    doing = (
        "soaking" if rollout.step == "soak" and rollout.state == "running" else shown_state(rollout)
    )
    return f"{rollout.id}: wave {rollout.wave + 1} of {len(rollout.waves)}, {doing}\n"


def is_over(rollout: Rollout) -> bool:
    return rollout.step is None
