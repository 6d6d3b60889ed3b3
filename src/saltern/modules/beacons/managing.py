"""Changing a running minion's beacons. Changes last until it restarts, unless they are saved."""

import os
from typing import Any

from msgspec import convert

from saltern.errors import CommandError, LinkError, SalternError
from saltern.messages.beacons import SWITCH, BeaconSettings, ChangeBeacons, ListBeacons, options_of
from saltern.modules.beacons.loading import available, open_beacon
from saltern.ops import WriteFile
from saltern.registry import Context, ReadContext, execution

Reply = dict[str, Any]


@execution("beacons.list", effect="reads")
def list_(
    ctx: Context, return_yaml: bool = True, include_pillar: bool = True, include_opts: bool = True
) -> Any:
    """List the minion's beacons, from pillar and from its own config.

    Example: salt '*' beacons.list return_yaml=False
    """
    found = _settings(ctx)
    beacons = (found.pillar if include_pillar else {}) | (found.own if include_opts else {})
    ctx.secrets.add_named(list(beacons.values()))
    return _as_yaml(beacons) if return_yaml else beacons


@execution("beacons.list_available", effect="reads")
def list_available(ctx: Context, return_yaml: bool = True) -> Any:
    """List the kinds of beacon that this minion has.

    Example: salt '*' beacons.list_available
    """
    return _as_yaml(available(ctx)) if return_yaml else available(ctx)


@execution("beacons.add", effect="writes")
def add(ctx: Context, name: str, beacon_data: Any, test: bool = False) -> Reply:
    """Start a beacon. Its config is checked first.

    Example: salt '*' beacons.add memusage '[{percent: 90%}, {interval: 60}]'
    """
    if name in list_(ctx, return_yaml=False):
        return _done(f"Beacon {name} is already configured.")
    if problem := _fault_in(ctx, name, beacon_data):
        return _failed(f"Beacon {name} configuration invalid, not adding.\n{problem}")
    if test:
        return _done(f"Beacon: {name} would be added.")
    ctx.node.ask(ChangeBeacons({name: beacon_data}))
    return _done(f"Added beacon: {name}.")


@execution("beacons.modify", effect="writes")
def modify(ctx: Context, name: str, beacon_data: Any, test: bool = False) -> Reply:
    """Replace a beacon's config.

    Example: salt '*' beacons.modify memusage '[{percent: 95%}]'
    """
    found = _settings(ctx)
    if refusal := why_unchangeable(found, name):
        return _failed(refusal)
    if problem := _fault_in(ctx, name, beacon_data):
        return _failed(f"Beacon {name} configuration invalid, not modifying.\n{problem}")
    if not (diff := difference(found.own[name], beacon_data)):
        return _done(f"Job {name} in correct state")
    if not test:
        ctx.node.ask(ChangeBeacons({name: beacon_data}))
    comment = f"Beacon: {name} would be modified." if test else f"Modified beacon: {name}."
    return _done(comment) | {"changes": {"diff": diff}}


@execution("beacons.delete", effect="writes")
def delete(ctx: Context, name: str, test: bool = False) -> Reply:
    """Stop a beacon and forget it.

    Example: salt '*' beacons.delete memusage
    """
    if name in (found := _settings(ctx)).pillar:
        return _failed(why_unchangeable(found, name))
    if test:
        return _done(f"Beacon: {name} would be deleted.")
    ctx.node.ask(ChangeBeacons(delete=[name]))
    return _done(f"Deleted beacon: {name}.")


@execution("beacons.reset", effect="writes")
def reset(ctx: Context, test: bool = False) -> Reply:
    """Delete every beacon but those of pillar.

    Example: salt '*' beacons.reset
    """
    own = _settings(ctx).own
    if test:
        return _done("Beacons would be reset.")
    ctx.node.ask(ChangeBeacons(delete=list(own)))
    return _done("Beacon configuration reset.")


@execution("beacons.enable", effect="writes")
def enable(ctx: Context, test: bool = False) -> Reply:
    """Undo `beacons.disable`.

    Example: salt '*' beacons.enable
    """
    return _switch_all(ctx, True, test)


@execution("beacons.disable", effect="writes")
def disable(ctx: Context, test: bool = False) -> Reply:
    """Pause all beacons, those of pillar too.

    Example: salt '*' beacons.disable
    """
    return _switch_all(ctx, False, test)


@execution("beacons.enable_beacon", effect="writes")
def enable_beacon(ctx: Context, name: str, test: bool = False) -> Reply:
    """Undo `beacons.disable_beacon`.

    Example: salt '*' beacons.enable_beacon memusage
    """
    return _switch(ctx, name, True, test)


@execution("beacons.disable_beacon", effect="writes")
def disable_beacon(ctx: Context, name: str, test: bool = False) -> Reply:
    """Pause one beacon.

    Example: salt '*' beacons.disable_beacon memusage
    """
    return _switch(ctx, name, False, test)


@execution("beacons.save", effect="writes")
def save(ctx: Context) -> Reply:
    """Write the beacons, except those of pillar, to `minion.d/beacons.conf`.

    Example: salt '*' beacons.save
    """
    from saltern.dialect.dumping import dump_settings
    from saltern.host.files import make_folders

    path = saved_path(ctx)
    with ctx.applier.hold(path):
        own = _settings(ctx).own
        make_folders(os.path.dirname(path))
        read_saved(ctx.read_only, "")  # the minion has none of a broken file's, so keep that file
        content = dump_settings({"beacons": own}, path) if own else b""
        ctx.applier.apply(WriteFile(path, ctx.contents.add(content)))
    return _done(f"Beacons saved to {path}.")


def _settings(ctx: Context) -> BeaconSettings:
    try:
        return convert(ctx.node.ask(ListBeacons()), BeaconSettings)
    except LinkError:
        raise CommandError("Beacons belong to a running salt-minion, and there is none") from None


def read_saved(ctx: ReadContext, name: str) -> dict[Any, Any] | None:
    """A beacon's options in `beacons.conf`, if it is there."""
    from saltern.dialect.yaml import load_yaml_file

    path = saved_path(ctx)
    content = load_yaml_file(path) if os.path.exists(path) else None
    config = options_of(options_of(content).get("beacons")).get(name)
    return None if config is None else options_of(config)


def saved_path(ctx: ReadContext) -> str:
    folder = os.path.dirname(ctx.opts.get("de_fault_include") or f"{ctx.config.conf_file}.d/*")
    return os.path.join(os.path.dirname(ctx.config.conf_file), folder, "beacons.conf")


def _fault_in(ctx: Context, name: str, config: Any) -> str:
    try:
        open_beacon(ctx, name, config)
    except SalternError as error:
        return str(error)
    return f"'{SWITCH}' cannot be a beacon's name" if name == SWITCH else ""


def why_unchangeable(found: BeaconSettings, name: str) -> str:
    if name in found.pillar:
        return f"Cannot change the beacon {name}: it is configured in pillar."
    return "" if name in found.own and name != SWITCH else f"Beacon {name} is not configured."


def difference(old: Any, new: Any) -> str:
    if options_of(old) == options_of(new):
        return ""
    import difflib

    before, after = ([f"{k}:{v}\n" for k, v in options_of(each).items()] for each in (old, new))
    return "".join(difflib.unified_diff(before, after))


def _switched(config: Any, on: bool) -> list[Any]:
    return [{key: value} for key, value in (options_of(config) | {SWITCH: on}).items()]


def _switch_all(ctx: Context, on: bool, test: bool) -> Reply:
    word = "enabled" if on else "disabled"
    _settings(ctx)  # which says so if no minion is running
    if test:
        return _done(f"Beacons would be {word}.")
    ctx.node.ask(ChangeBeacons({SWITCH: on}))
    return _done(f"{word.title()} beacons on minion.")


def _switch(ctx: Context, name: str, on: bool, test: bool) -> Reply:
    word, found = "enabled" if on else "disabled", _settings(ctx)
    if refusal := why_unchangeable(found, name):
        return _failed(refusal)
    if test:
        return _done(f"Beacon {name} would be {word}.")
    ctx.node.ask(ChangeBeacons({name: _switched(found.own[name], on)}))
    return _done(f"{word.title()} beacon {name} on minion.")


def _as_yaml(beacons: Any) -> str:
    from saltern.dialect.dumping import dump_yaml

    return dump_yaml({"beacons": beacons}, default_flow_style=False)


def _done(comment: str) -> Reply:
    return {"comment": comment, "result": True}


def _failed(comment: str) -> Reply:
    return {"comment": comment, "result": False}
