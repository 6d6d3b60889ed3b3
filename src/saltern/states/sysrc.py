"""The states of variables in FreeBSD's rc.conf."""

from typing import Any

from saltern.errors import StateError
from saltern.modules.sysrc import Place, Variables, read_value
from saltern.ops import Call
from saltern.registry import Change, Plan, ReadContext, Step, reporter, state
from saltern.states._calls import ask


@state("sysrc.managed")
def managed(ctx: ReadContext, name: str, value: Any, *, place: Place) -> Plan:
    """Keep a variable set, in rc.conf or in `file`, on the host or in a `jail`.

    Example:
        syslogd_flags:
          sysrc.managed:
            - value: -ss
    """
    text, question = read_value(value), Call.of("sysrc.get", name=name, **place.given())
    old = ask(ctx, question)
    if text in _values(old, name).values():
        return Plan(comment=f"{name} is already set to the desired value.")
    predicted = {"old": old, "new": f"{name} = {text} will be set."}
    step = Step(
        op=Call.of("sysrc.set", name=name, value=text, **place.given()),
        expect=question.answering(old),
        predicted=Change(f'The value of "{name}" will be changed!', predicted),
        done=_changed(name, text, old),
    )
    return Plan([step])


@reporter
def _changed(ctx: ReadContext, new: Any, name: str, text: str, old: Any) -> Change:
    if text not in _values(new, name).values():
        raise StateError(f'"{name}" did not take the new value: {new}')
    return Change(f'The value of "{name}" was changed!', {"old": old, "new": new})


@state("sysrc.absent")
def absent(ctx: ReadContext, name: str, *, place: Place) -> Plan:
    """Keep a variable unset, so that the system's default holds.

    Example:
        syslogd_flags:
          sysrc.absent
    """
    question = Call.of("sysrc.get", name=name, **place.given())
    old = ask(ctx, question)
    if not _values(old, name).keys() - {"/etc/defaults/rc.conf"}:
        return Plan(comment=f'"{name}" is already absent.')
    step = Step(
        op=Call.of("sysrc.remove", name=name, **place.given()),
        expect=question.answering(old),
        predicted=Change(
            f'"{name}" will be removed!', {"old": old, "new": f'"{name}" will be removed.'}
        ),
        done=Change(f'"{name}" was removed!', {"old": old, "new": f"{name} removed"}),
    )
    return Plan([step])


def _values(variables: Variables | None, name: str) -> dict[str, str]:
    """By file."""
    return {file: found[name] for file, found in (variables or {}).items() if name in found}
