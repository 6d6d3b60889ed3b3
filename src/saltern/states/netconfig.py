"""The configuration of a network device."""

from typing import Any

from saltern.modules.net.candidate import UNSUPPORTED, Manner, Templates, load, render
from saltern.modules.proxy.access import Reply, napalm_call
from saltern.registry import Context, Outcome, state
from saltern.registry.legacy import Opaque


@state("netconfig.managed", on="device", unsupported=UNSUPPORTED)
def managed(
    ctx: Context,
    name: str,
    template_name: Any = None,
    *,
    test: bool = False,
    templates: Templates,
    manner: Manner,
    **variables: Any,
) -> Opaque:
    """Merge rendered templates into the configuration or, with `replace`, make them all of it.

    A dry run loads the candidate, reports the device's own diff and discards it. So does any
    failure. With `revert_in` (such as 5m), the device undoes the change unless it is confirmed.
    Further arguments are variables for the templates.

    Example:
        ntp:
          netconfig.managed:
            - template_name: salt://ntp.jinja
            - servers: [192.0.2.7]
    """
    text = render(ctx, template_name, templates, variables)

    # Only the device can tell what would change, so this cannot be planned.
    def run(dry_run: bool) -> Outcome:
        return outcome_of(load(ctx, text, manner, test or dry_run), test or dry_run)

    return Opaque(run)


@state("netconfig.commit_confirmed", on="device")
def commit_confirmed(ctx: Context, name: str) -> Opaque:
    """Keep the commit that awaits confirmation, if there is one.

    Example:
        keep-it:
          netconfig.commit_confirmed:
            - onchanges: [ntp]
    """

    def run(dry_run: bool) -> Outcome:
        pending = napalm_call(ctx, "has_pending_commit")
        if not pending["result"]:
            return Outcome(False, pending["comment"])
        if not pending["out"]:
            return Outcome(True, "No commit awaits confirmation.")
        if dry_run:
            return Outcome(None, f"It would confirm commit #{name}")
        reply = ctx.call("net.confirm_commit", name)
        changes = {"confirmed": name} if reply["result"] else {}
        return Outcome(reply["result"], reply["comment"], changes)

    return Opaque(run)


def outcome_of(loaded: Reply, dry_run: bool) -> Outcome:
    """A state's outcome, from what `net.load_config` gives."""
    changes = {
        key: loaded[key] for key in ("diff", "commit_id", "loaded_config") if loaded.get(key)
    }
    if loaded["result"] and not dry_run and not loaded.get("already_configured", True):
        return Outcome(True, f"Configuration changed!\n{loaded['comment']}", changes)
    titles = {"diff": "Configuration diff", "loaded_config": "Loaded config"}
    shown = (f"\n\n{title}:\n\n{changes[key]}" for key, title in titles.items() if key in changes)
    comment = loaded["comment"] + "".join(shown)
    if not loaded["result"] or loaded.get("already_configured", True):
        return Outcome(bool(loaded["result"]), comment)
    return Outcome(None, comment, changes)
