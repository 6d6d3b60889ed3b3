"""States that touch nothing: for trying out requisites, and for notices and checks in a tree."""

from typing import Any

from saltern.dialect.keypath import traverse
from saltern.errors import ArgumentError, StateError
from saltern.ops.encoding import plain
from saltern.registry import Change, Plan, ReadContext, Step, state
from saltern.registry.types import Texts


def _pretended() -> dict[str, Any]:
    return {"testing": {"old": "Unchanged", "new": "Something pretended to change"}}


@state("test.nop", on="minion")
def nop(ctx: ReadContext, name: str, **others: Any) -> Plan:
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
    ctx: ReadContext, name: str, comment: str = "Success!", **others: Any
) -> Plan:
    """Succeed, and report no changes.

    Example:
        all-is-well: test.succeed_without_changes
    """
    return Plan(comment=comment)


@state("test.fail_without_changes", on="minion")
def fail_without_changes(
    ctx: ReadContext, name: str, comment: str = "Failure!", **others: Any
) -> Plan:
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
    ctx: ReadContext, name: str, comment: str = "Success!", **others: Any
) -> Plan:
    """Succeed, and report a change that was never made.

    Example:
        always-restart: test.succeed_with_changes
    """
    predicted = Change("A real run would succeed, with changes", _pretended())
    return Plan([Step(predicted=predicted, done=Change(comment, _pretended()))])


@state("test.fail_with_changes", on="minion")
def fail_with_changes(
    ctx: ReadContext, name: str, comment: str = "Failure!", **others: Any
) -> Plan:
    """Fail, and report a change that was never made.

    Example:
        half-done: test.fail_with_changes
    """
    predicted = Change("A real run would fail, with changes", _pretended())
    return Plan([Step(predicted=predicted, done=Change(comment, _pretended(), result=False))])


@state("test.configurable_test_state", on="minion")
def configurable_test_state(
    ctx: ReadContext,
    name: str,
    changes: Any = True,
    result: Any = True,
    comment: str = "",
    warnings: Texts = (),
    allow_test_mode_failure: bool = False,
) -> Plan:
    """End as told. `changes` and `result` are each true, false or "Random".

    allow_test_mode_failure: let `result: false` fail a dry run too.

    Example:
        deprecated-role:
          test.configurable_test_state:
            - changes: false
            - warnings: Move this host to the role 'web'
    """
    changed = _pretended() if _choose("changes", changes) else {}
    dry_result = True if changes is False else None
    if allow_test_mode_failure and result is False:
        dry_result = False
    predicted = Change(comment or "This is a test", changed, dry_result)
    done = Change(comment, changed, _choose("result", result))
    return Plan(
        [Step(predicted=predicted, done=done)], warnings=[each for each in warnings if each]
    )


def _choose(keyword: str, value: object) -> bool:
    if isinstance(value, bool):
        return value
    if str(value).lower() != "random":
        raise ArgumentError(f"'{keyword}' must be true, false or Random, not {value!r}")
    import random

    return random.random() < 0.5


@state("test.show_notification", on="minion")
def show_notification(ctx: ReadContext, name: str, text: Texts = (), **others: Any) -> Plan:
    """Put a text in the run's output.

    Example:
        reminder:
          test.show_notification:
            - text: Reboot to load the new kernel
    """
    if not any(text):
        raise ArgumentError("test.show_notification needs the argument 'text'")
    return Plan(comment="\n".join(text))


@state("test.check_pillar", on="minion")
def check_pillar(
    ctx: ReadContext,
    name: str,
    present: Texts = (),
    boolean: Texts = (),
    integer: Texts = (),
    string: Texts = (),
    listing: Texts = (),
    dictionary: Texts = (),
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
    wanted: list[tuple[Texts, type, str]] = [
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
        for key in keys:
            value = traverse(ctx.pillar, key)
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
    ctx: ReadContext,
    name: str,
    result: Any = True,
    comment: str = "Watch statement fired.",
    changes: Any = None,
    **others: Any,
) -> Plan:
    """Report which watched states changed. The engine calls it for `watch` and `listen`.

    Example:
        noticed:
          test.nop:
            - watch:
              - file: /etc/motd
    """
    if not isinstance(changes, dict):
        changes = {} if changes is False else {"Requisites with changes": _changed_watches(ctx)}
    change = Change(comment, plain(changes), _choose("result", result))
    return Plan([Step(predicted=change, done=change)])


def _changed_watches(ctx: ReadContext) -> list[str]:
    if ctx.state is None:
        return []
    watched = (ctx.state.chunk.triggers or {}).get("watch", ())
    results = ctx.state.run.results
    return [f"{each.module}: {each.id}" for each in watched if results[each.tag]["changes"]]
