"""States for a running minion's beacons."""

from typing import Any

from saltern.errors import StateError
from saltern.messages.beacons import SWITCH, BeaconSettings, options_of
from saltern.modules.beacons.managing import difference, read_saved, saved_path, why_unchangeable
from saltern.ops import Answer, Call
from saltern.registry import Change, Plan, ReadContext, Step, state
from saltern.states._sealed import sealed_step


@state("beacon.present")
def present(ctx: ReadContext, name: str, save: bool = False, **options: Any) -> Plan:
    """Keep a beacon running with these options. With `save`, it outlasts a restart.

    Example:
        memusage:
          beacon.present:
            - save: True
            - percent: 90%
            - interval: 60
    """
    (found, expect), config = _read(ctx), [{key: value} for key, value in options.items()]
    current = (found.pillar | found.own).get(name)
    steps = []
    if current is None or options_of(current) != options:
        if name in found.pillar:
            raise StateError(why_unchangeable(found, name))
        changes: dict[str, Any] = {"added": name}
        function, would, did = "beacons.add", "added", f"Adding {name} to beacons"
        if current is not None:
            changes = {"diff": difference(current, config)}
            function, would, did = "beacons.modify", "modified", f"Modifying {name} in beacons"
        # The function checks the config, since an earlier state may supply the beacon's module.
        op = Call.of(function, name).with_secrets(ctx.contents, beacon_data=config)
        predicted = Change(f"Beacon: {name} would be {would}.", changes)
        steps.append(sealed_step(ctx, op, expect, predicted, Change(did, changes)))
    if save and name not in found.pillar and read_saved(ctx, name) != options:
        steps.append(_save(ctx, name))
    return Plan(steps, f"Job {name} in correct state")


@state("beacon.absent")
def absent(ctx: ReadContext, name: str, save: bool = False, **options: Any) -> Plan:
    """Keep a beacon from running. With `save`, it is removed from `beacons.conf` too.

    Example:
        memusage:
          beacon.absent:
            - save: True
    """
    found, expect = _read(ctx)
    if name in found.pillar:
        raise StateError(why_unchangeable(found, name))
    steps = []
    if name in found.own:
        predicted = Change(f"Beacon: {name} would be deleted.", {"removed": name})
        done = Change(f"Removed {name} from beacons", {"removed": name})
        op = Call.of("beacons.delete", name)
        steps.append(Step(op=op, expect=expect, predicted=predicted, done=done))
    if save and read_saved(ctx, name) is not None:
        steps.append(_save(ctx, name))
    return Plan(steps, f"{name} not configured in beacons")


@state("beacon.enabled")
def enabled(ctx: ReadContext, name: str) -> Plan:
    """Resume a beacon that was paused.

    Example:
        memusage: beacon.enabled
    """
    return _switch(ctx, name, True)


@state("beacon.disabled")
def disabled(ctx: ReadContext, name: str) -> Plan:
    """Pause a beacon, and keep its config.

    Example:
        memusage: beacon.disabled
    """
    return _switch(ctx, name, False)


def _switch(ctx: ReadContext, name: str, on: bool) -> Plan:
    (found, expect), word = _read(ctx), "enabled" if on else "disabled"
    config = (found.pillar | found.own).get(name)
    if config is None:
        return Plan(comment=f"{name} not a configured beacon")
    if bool(options_of(config).get(SWITCH, True)) == on:
        return Plan(comment=f"Beacon {name} is already {word}.")
    if refusal := why_unchangeable(found, name):
        raise StateError(refusal)
    step = Step(
        op=Call.of("beacons.enable_beacon" if on else "beacons.disable_beacon", name),
        expect=expect,
        predicted=Change(f"Beacon {name} would be {word}.", {SWITCH: on}),
        done=Change(f"{word.title()} beacon {name}.", {SWITCH: on}),
    )
    return Plan([step])


def _read(ctx: ReadContext) -> tuple[BeaconSettings, Answer]:
    """The beacons, and the expectation that those outside pillar have not changed."""
    own = Call.of("beacons.list", return_yaml=False, include_pillar=False)
    found = BeaconSettings(
        own=ctx.call(own.function, **own.kwargs),
        pillar=ctx.call("beacons.list", return_yaml=False, include_opts=False),
    )
    return found, own.answering(found.own)


def _save(ctx: ReadContext, name: str) -> Step:
    """It expects nothing, since `beacons.save` writes whatever is running at that time."""
    changes = {"saved": saved_path(ctx)}
    predicted = Change(f"Beacon {name} would be saved", changes)
    done = Change(f"Beacon {name} saved", changes)
    return Step(op=Call.of("beacons.save"), predicted=predicted, done=done)
