"""The environment that later states' commands inherit."""

from typing import Any

from saltern.errors import ArgumentError
from saltern.modules.environ import wanted_values
from saltern.ops import Call
from saltern.registry import Change, Plan, ReadContext, Step, reporter, state
from saltern.states._sealed import sealed


@state("environ.setenv")
def setenv(
    ctx: ReadContext,
    name: str,
    value: Any,
    false_unsets: bool = False,
    clear_all: bool = False,
    update_minion: bool = False,
    permanent: Any = False,
) -> Plan:
    """Set the variable `name` to `value`, or each variable of a mapping, for the rest of the run.

    The other arguments are those of the `environ.setenv` function.

    Example:
        DEBIAN_FRONTEND:
          environ.setenv:
            - value: noninteractive
    """
    if not (isinstance(value, str | dict) or value is False):
        raise ArgumentError("Environ value must be string, dict or False")
    given, current = value if isinstance(value, dict) else {name: value}, ctx.call("environ.items")
    wanted = wanted_values(given, false_unsets, current if clear_all else ())
    differing = {key: text for key, text in wanted.items() if current.get(key) != text}
    if not differing:
        return Plan(comment="Environ values were already set with the correct values")
    options = {"false_unsets": false_unsets, "clear_all": clear_all, "update_minion": update_minion}
    op = Call.of("environ.setenv", **{key: True for key, is_set in options.items() if is_set})
    step = Step(
        op=op.with_secrets(ctx.contents, environ=given),
        expect=Call.of("environ.items").answering(current),
        # Salt's dry run counts this as a success, since the host itself does not change.
        predicted=sealed(ctx, Change("Environ values will be changed", differing, result=True)),
        done=_were_set(),
    )
    return Plan([step])


@reporter
def _were_set(ctx: ReadContext, values: Any) -> Change:
    return Change("Environ values were set", values)
