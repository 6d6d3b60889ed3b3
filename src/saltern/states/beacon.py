"""States for a running minion's beacons."""

import os
from functools import partial
from typing import Any

from saltern.dialect.yaml import load_yaml_file
from saltern.errors import StateError
from saltern.messages.beacons import SWITCH, ChangeBeacons, options_of
from saltern.modules.beacons import managing
from saltern.registry import Change, Context, state
from saltern.registry.legacy import Plan, Step
from saltern.states.file.steps import Action, Discovery


@state("beacon.present")
def present(ctx: Context, name: str, save: bool = False, **options: Any) -> Plan:
    """Keep a beacon running with these options. With `save`, it outlasts a restart.

    Example:
        memusage:
          beacon.present:
            - save: True
            - percent: 90%
            - interval: 60
    """
    found, config = managing.settings(ctx), [{key: value} for key, value in options.items()]
    current = (found.pillar | found.own).get(name)
    steps: list[Step] = []
    if current is None or options_of(current) != options:
        if name in found.pillar:
            raise StateError(managing.why_unchangeable(found, name))
        diff = None if current is None else managing.difference(current, config)
        changes: dict[str, Any] = {"diff": diff} if diff else {"added": name}
        doing, done = ("Modifying {} in", "modified") if diff else ("Adding {} to", "added")

        def put() -> Change:
            # Checked only now, since an earlier state may supply the beacon's module.
            if problem := managing.fault_in(ctx, name, config):
                raise StateError(f"Beacon {name} configuration invalid.\n{problem}")
            ctx.node.ask(ChangeBeacons({name: config}))
            return Change(f"{doing.format(name)} beacons", changes)

        steps.append(Discovery(Change(f"Beacon: {name} would be {done}.", changes), put))
    if save and name not in found.pillar and _saved(ctx, name) != options:
        steps.append(_saving(ctx, name))
    return Plan(steps, f"Job {name} in correct state")


@state("beacon.absent")
def absent(ctx: Context, name: str, save: bool = False, **options: Any) -> Plan:
    """Keep a beacon from running. With `save`, it is removed from `beacons.conf` too.

    Example:
        memusage:
          beacon.absent:
            - save: True
    """
    found = managing.settings(ctx)
    if name in found.pillar:
        raise StateError(managing.why_unchangeable(found, name))
    steps: list[Step] = []
    if name in found.own:
        predicted = Change(f"Beacon: {name} would be deleted.", {"removed": name})
        done = Change(f"Removed {name} from beacons", {"removed": name})
        steps.append(Action(predicted, done, partial(ctx.node.ask, ChangeBeacons(delete=[name]))))
    if save and _saved(ctx, name) is not None:
        steps.append(_saving(ctx, name))
    return Plan(steps, f"{name} not configured in beacons")


@state("beacon.enabled")
def enabled(ctx: Context, name: str) -> Plan:
    """Resume a beacon that was paused.

    Example:
        memusage: beacon.enabled
    """
    return _switching(ctx, name, True)


@state("beacon.disabled")
def disabled(ctx: Context, name: str) -> Plan:
    """Pause a beacon, and keep its config.

    Example:
        memusage: beacon.disabled
    """
    return _switching(ctx, name, False)


def _switching(ctx: Context, name: str, on: bool) -> Plan:
    found, word = managing.settings(ctx), "enabled" if on else "disabled"
    config = (found.pillar | found.own).get(name)
    if config is None:
        return Plan(comment=f"{name} not a configured beacon")
    if bool(options_of(config).get(SWITCH, True)) == on:
        return Plan(comment=f"Beacon {name} is already {word}.")
    if refusal := managing.why_unchangeable(found, name):
        raise StateError(refusal)
    predicted = Change(f"Beacon {name} would be {word}.", {SWITCH: on})
    done = Change(f"{word.title()} beacon {name}.", {SWITCH: on})
    request = ChangeBeacons({name: managing.switched(config, on)})
    return Plan([Action(predicted, done, partial(ctx.node.ask, request))])


def _saved(ctx: Context, name: str) -> dict[Any, Any] | None:
    path = managing.saved_path(ctx)
    content = load_yaml_file(path) if os.path.exists(path) else None
    config = options_of(options_of(content).get("beacons")).get(name)
    return None if config is None else options_of(config)


def _saving(ctx: Context, name: str) -> Step:
    changes = {"saved": managing.saved_path(ctx)}
    predicted = Change(f"Beacon {name} would be saved", changes)
    return Action(predicted, Change(f"Beacon {name} saved", changes), partial(managing.save, ctx))
