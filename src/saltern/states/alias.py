"""The states of mail aliases."""

from saltern.modules.aliases import read_target
from saltern.ops import Answer, Call
from saltern.registry import Change, Plan, ReadContext, Step, reporter, state
from saltern.registry.types import Texts
from saltern.states.file.showing import Showing


@state("alias.present")
def present(ctx: ReadContext, name: str, target: Texts, showing: Showing) -> Plan:
    """Keep mail for `name` going to a target, or to a list of them.

    Example:
        root:
          alias.present:
            - target: ops@example.com
    """
    wanted = read_target(name, target)
    if ctx.call("aliases.has_target", name, wanted):
        return Plan(comment=f"Alias {name} already present")
    subject = f"{name} -> {wanted}" if showing.shows_diff else name
    before = ctx.call("aliases.get_target", name)
    call = Call.of("aliases.set_target", name).with_secrets(ctx.contents, target=wanted)
    return _plan(
        call, name, before, f"Alias {subject} is set to be added", f"Set email alias {subject}"
    )


@state("alias.absent")
def absent(ctx: ReadContext, name: str) -> Plan:
    """Keep a mail alias removed.

    Example:
        intern:
          alias.absent: []
    """
    if not (before := ctx.call("aliases.get_target", name)):
        return Plan(comment=f"Alias {name} already absent")
    call = Call.of("aliases.rm_alias", name)
    return _plan(call, name, before, f"Alias {name} is set to be removed", f"Removed alias {name}")


def _plan(call: Call, name: str, before: str, prediction: str, report: str) -> Plan:
    expect = Call.of("aliases.get_target", name).answering(before)
    done = Change(report, {"alias": name})
    failed = _failed(name, expect, done)
    return Plan(
        [Step(op=call, expect=expect, predicted=Change(prediction), done=done, failed=failed)]
    )


@reporter
def _failed(ctx: ReadContext, cause: str, name: str, before: Answer, done: Change) -> Change:
    """`newaliases` can fail after the file has changed."""
    if before.call.answering(ctx.call("aliases.get_target", name)) == before:
        return Change(cause)
    return Change(f"{done.comment}, but {cause}", done.changes)
