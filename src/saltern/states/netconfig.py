"""The configuration of a network device."""

from typing import Any, cast

from saltern.errors import ArgumentError, StateError
from saltern.modules.file.edits.substitution import Substitution
from saltern.modules.net.candidate import UNSUPPORTED, LoadOptions, Templates
from saltern.modules.proxy.access import Reply
from saltern.ops import Call
from saltern.registry import Change, Outcome, Plan, ReadContext, Step, reporter, state
from saltern.states._device import read_device


@state("netconfig.managed", on="device", unsupported=UNSUPPORTED)
def managed(
    ctx: ReadContext,
    name: str,
    template_name: Any = None,
    *,
    test: bool = False,
    templates: Templates,
    options: LoadOptions,
    **variables: Any,
) -> Plan:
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
    secrets = {"template_name": template_name} | templates.given() | variables

    def load(test: bool) -> Call:
        call = Call.of("net.load_template", test=test, **options.given())
        return call.with_secrets(ctx.contents, **secrets)

    # Only the device can tell what would change.
    step = Step(op=load(test), preview=load(True), predicted=_loaded(True), done=_loaded(test))
    return Plan([step])


@state("netconfig.replace_pattern", on="device", unsupported=("path", "search_only"))
def replace_pattern(
    ctx: ReadContext,
    name: str,
    pattern: str,
    repl: str,
    *,
    how: Substitution,
    source: str = "running",
    show_changes: bool = True,
    test: bool = False,
    replace: bool = True,
    debug: bool = False,
    commit: bool = True,
) -> Plan:
    """Edit the device's configuration as `file.replace` edits a file.

    Example:
        rename-policy:
          netconfig.replace_pattern:
            - pattern: OLD-POLICY
            - repl: NEW-POLICY
    """
    if not show_changes:
        raise ArgumentError("netconfig.replace_pattern cannot hide the device's diff")
    options = {"source": source, "replace": replace, "debug": debug, "commit": commit}

    def load(test: bool) -> Call:
        call = Call.of("net.replace_pattern", test=test, **options)
        return call.with_secrets(ctx.contents, pattern=pattern, repl=repl, **how.given())

    step = Step(op=load(test), preview=load(True), predicted=_loaded(True), done=_loaded(test))
    return Plan([step])


@state("netconfig.saved")
def saved(ctx: ReadContext, name: str, source: str = "running", **file: Any) -> Plan:
    """Keep a copy of the configuration in a file. Further arguments are those of `file.managed`.

    The file is on the proxy's host, so `proxy_allow_host_functions` must list this state.

    Example:
        /var/backups/{{ opts.id }}.cfg:
          netconfig.saved:
            - mode: '0600'
    """
    contents = read_device(ctx, "net.config", source=source)[0][source]
    arguments = {"allow_empty": False} | file | {"name": name, "contents": contents}
    plan: Plan = ctx.function("file.managed", "states").call(cast(Any, ctx), (), arguments)
    return plan


@state("netconfig.commit_confirmed", on="device")
def commit_confirmed(ctx: ReadContext, name: str) -> Plan:
    """Keep the commit that awaits confirmation, if there is one.

    Example:
        keep-it:
          netconfig.commit_confirmed:
            - onchanges: [ntp]
    """
    pending = ctx.call("net.has_pending_commit")
    if not pending["result"]:
        raise StateError(pending["comment"])
    if not pending["out"]:
        return Plan(comment="No commit awaits confirmation.")
    step = Step(
        op=Call.of("net.confirm_commit", name),
        expect=Call.of("net.has_pending_commit").answering(pending),
        predicted=Change(f"It would confirm commit #{name}"),
        done=Change(f"Commit #{name} confirmed.", {"confirmed": name}),
    )
    return Plan([step])


@reporter
def _loaded(ctx: ReadContext, loaded: Reply, test: bool) -> Change:
    outcome = outcome_of(loaded, test)
    # With its own `test` argument, the state's result is None in a real run too.
    extra = {"result": None} if outcome.result is None else {}
    return Change(outcome.comment, outcome.changes, outcome.result, extra)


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
