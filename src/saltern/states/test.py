"""States that touch nothing: for trying out requisites, and for notices and checks in a tree."""

from typing import Any

from saltern.dialect.keypath import traverse
from saltern.engine.low import as_list
from saltern.errors import ArgumentError, StateError
from saltern.registry import Context, Outcome, state
from saltern.registry.legacy import Opaque, Plan


def _pretended() -> dict[str, Any]:
    return {"testing": {"old": "Unchanged", "new": "Something pretended to change"}}


def _either(real: Outcome, predicted: Outcome) -> Opaque:
    return Opaque(lambda dry_run: predicted if dry_run else real)


@state("test.nop", on="minion")
def nop(ctx: Context, name: str, **others: Any) -> Plan:
    """Do nothing. It takes any arguments, so it can hold them for `use`.

    Example:
        web-ready:
          test.nop:
            - require:
              - sls: nginx
    """
    return Plan(comment="Success!")


@state("test.succeed_without_changes", on="minion")
def succeed_without_changes(
    ctx: Context, name: str, comment: str = "Success!", **others: Any
) -> Plan:
    """Succeed, and report no changes.

    Example:
        all-is-well: test.succeed_without_changes
    """
    return Plan(comment=comment)


@state("test.fail_without_changes", on="minion")
def fail_without_changes(ctx: Context, name: str, comment: str = "Failure!", **others: Any) -> Plan:
    """Fail, and report no changes.

    Example:
        unsupported-platform:
          test.fail_without_changes:
            - comment: This role needs Debian
            - failhard: true
    """
    raise StateError(comment)


@state("test.succeed_with_changes", on="minion")
def succeed_with_changes(
    ctx: Context, name: str, comment: str = "Success!", **others: Any
) -> Opaque:
    """Succeed, and report a change that was never made.

    Example:
        always-restart: test.succeed_with_changes
    """
    predicted = Outcome(None, "A real run would succeed, with changes", _pretended())
    return _either(Outcome(True, comment, _pretended()), predicted)


@state("test.fail_with_changes", on="minion")
def fail_with_changes(ctx: Context, name: str, comment: str = "Failure!", **others: Any) -> Opaque:
    """Fail, and report a change that was never made.

    Example:
        half-done: test.fail_with_changes
    """
    predicted = Outcome(None, "A real run would fail, with changes", _pretended())
    return _either(Outcome(False, comment, _pretended()), predicted)


@state("test.configurable_test_state", on="minion")
def configurable_test_state(
    ctx: Context,
    name: str,
    changes: Any = True,
    result: Any = True,
    comment: str = "",
    warnings: Any = None,
    allow_test_mode_failure: bool = False,
) -> Opaque:
    """End as told. `changes` and `result` are each true, false or "Random".

    allow_test_mode_failure: let `result: false` fail a dry run too.

    Example:
        deprecated-role:
          test.configurable_test_state:
            - changes: false
            - warnings: Move this host to the role 'web'
    """
    changed = _pretended() if _choose("changes", changes) else {}
    notes = [str(each) for each in as_list(warnings or [])]
    forecast = True if changes is False else None
    if allow_test_mode_failure and result is False:
        forecast = False
    return _either(
        Outcome(_choose("result", result), comment, changed, notes),
        Outcome(forecast, comment or "This is a test", changed, notes),
    )


def _choose(keyword: str, value: object) -> bool:
    if isinstance(value, bool):
        return value
    if str(value).lower() != "random":
        raise ArgumentError(f"'{keyword}' must be true, false or Random, not {value!r}")
    import random

    return random.random() < 0.5


@state("test.show_notification", on="minion")
def show_notification(ctx: Context, name: str, text: Any = None, **others: Any) -> Plan:
    """Put a text in the run's output.

    Example:
        reminder:
          test.show_notification:
            - text: Reboot to load the new kernel
    """
    if not text:
        raise ArgumentError("test.show_notification needs the argument 'text'")
    return Plan(comment="\n".join(map(str, as_list(text))))


@state("test.check_pillar", on="minion")
def check_pillar(
    ctx: Context,
    name: str,
    present: Any = None,
    boolean: Any = None,
    integer: Any = None,
    string: Any = None,
    listing: Any = None,
    dictionary: Any = None,
    verbose: bool = False,
) -> Plan:
    """Fail unless pillar has these keys, with values of these types. Each takes a key or a list.

    verbose: also list the keys that pass.

    Example:
        database-settings:
          test.check_pillar:
            - string: [db:user, db:password]
            - integer: db:port
            - failhard: true
    """
    wanted: list[tuple[Any, type, str]] = [
        (present, object, "present"),
        (boolean, bool, "a boolean"),
        (integer, int, "an integer"),
        (string, str, "a string"),
        (listing, list, "a list"),
        (dictionary, dict, "a dictionary"),
    ]
    if not any(keys for keys, _, _ in wanted):
        raise ArgumentError("test.check_pillar needs at least one key to check")
    faults, passes = [], []
    for keys, kind, description in wanted:
        for key in as_list(keys or []):
            value = traverse(ctx.pillar, str(key))
            if value is None:
                faults.append(f'Pillar key "{key}" is missing.')
            elif not isinstance(value, kind):
                faults.append(f'Pillar key "{key}" is not {description}.')
            elif verbose:
                passes.append(f'Pillar key "{key}" is {description}.')
    if faults:
        raise StateError("\n".join(faults + passes))
    return Plan(comment="\n".join(passes))


@state("test.mod_watch", on="minion")
def mod_watch(
    ctx: Context,
    name: str,
    result: Any = True,
    comment: str = "Watch statement fired.",
    changes: Any = None,
    **others: Any,
) -> Opaque:
    """Report which watched states changed. The engine calls it for `watch` and `listen`.

    Example:
        noticed:
          test.nop:
            - watch:
              - file: /etc/motd
    """
    if not isinstance(changes, dict):
        changes = {} if changes is False else {"Requisites with changes": _changed_watches(ctx)}
    return Opaque(lambda dry_run: Outcome(_choose("result", result), comment, changes))


def _changed_watches(ctx: Context) -> list[str]:
    if ctx.state is None:
        return []
    watched = (ctx.state.chunk.triggers or {}).get("watch", ())
    results = ctx.state.run.results
    return [f"{each.module}: {each.id}" for each in watched if results[each.tag]["changes"]]
