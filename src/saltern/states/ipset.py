"""The kernel's sets of addresses and ports. As in Salt, a change is reported under `locale`."""

from collections.abc import Callable, Sequence
from typing import Any

from saltern.errors import ArgumentError
from saltern.host.readiness import NotReadyError
from saltern.ops import Answer, Call
from saltern.registry import Change, Plan, ReadContext, Step, state
from saltern.registry.types import Texts
from saltern.states._calls import ask, done_if, set_only
from saltern.states._readiness import once_ready

_SUCCESSES = [True, "Success"]  # Salt's functions return any other text as an error


@state("ipset.set_present")
def set_present(
    ctx: ReadContext, name: str, set_type: str, family: str = "ipv4", **options: Any
) -> Plan:
    """Keep a set. Further keywords are as for `ipset.new_set`, and count only for a new one.

    Example:
        blocked:
          ipset.set_present:
            - set_type: hash:net
            - comment: True
    """
    predicted = f"ipset set {name} would be added for {family}"

    def plan() -> Plan:
        exists = Call.of("ipset.check_set", name)
        if ask(ctx, exists) is True:
            return Plan(comment=f"ipset set {name} already exists for {family}")
        creation = Call.of("ipset.new_set", name, set_type, family, **options)
        done = f"ipset set {name} created successfully for {family}"
        return Plan([_step(name, creation, exists.answering(False), predicted, done)])

    return once_ready(plan, predicted)


@state("ipset.set_absent")
def set_absent(ctx: ReadContext, name: str, family: str = "ipv4") -> Plan:
    """Delete a set. If a rule still uses it, this fails and the set keeps its entries.

    Example:
        blocked: ipset.set_absent
    """
    predicted = f"ipset set {name} for {family} would be removed"

    def plan() -> Plan:
        exists = Call.of("ipset.check_set", name)
        if ask(ctx, exists) is not True:
            return Plan(comment=f"ipset set {name} for {family} is already absent")
        deletion = Call.of("ipset.delete_set", name, family)
        done = f"ipset set {name} deleted successfully for family {family}"
        return Plan([_step(name, deletion, exists.answering(True), predicted, done)])

    return once_ready(plan, predicted)


@state("ipset.present")
def present(
    ctx: ReadContext,
    name: str,
    set_name: str,
    entry: Texts = (),
    family: str = "ipv4",
    **options: Any,
) -> Plan:
    """Keep entries in a set. Further keywords, such as `comment`, are for those that it adds.

    Example:
        scanners:
          ipset.present:
            - set_name: blocked
            - entry: [192.0.2.0/24, 198.51.100.7]
    """
    where = f"set {set_name} for family {family}"

    def add(each: str) -> Step | str:
        check = Call.of("ipset.check", set_name, each, family)
        if (answer := ask(ctx, check)) is True:
            return f"entry for {each} already in set {set_name} for {family}"
        call = Call.of("ipset.add", set_name, each, family, **options)
        words = f"entry {each} would be added to {where}", f"entry {each} added to {where}"
        return _step(name, call, check.answering(answer), *words)

    return once_ready(lambda: _plan_each(entry, add), f"entries would be added to {where}")


@state("ipset.absent")
def absent(
    ctx: ReadContext,
    name: str,
    set_name: str,
    entry: Texts = (),
    entries: Texts = (),
    family: str = "ipv4",
    comment: Any = None,
    timeout: Any = None,
) -> Plan:
    """Keep entries out of a set, whatever their `comment` or `timeout`.

    Example:
        pardoned:
          ipset.absent:
            - set_name: blocked
            - entry: 198.51.100.7
    """
    where = f"set {set_name} for {family}"

    def delete(each: str) -> Step | str:
        is_range = "-" in each or "/" in each
        check = Call.of("ipset.check", set_name, each, family, **set_only(partly=is_range))
        if ctx.call("ipset.check_set", set_name) is not True or ask(ctx, check) is not True:
            return f"ipset entry for {each} not present in {where}"
        call = Call.of("ipset.delete", set_name, each, family)
        words = (
            f"ipset entry {each} {verb} from {where}" for verb in ("would be removed", "removed")
        )
        return _step(name, call, check.answering(True), *words)

    predicted = f"ipset entries would be removed from {where}"
    return once_ready(lambda: _plan_each([*entry, *entries], delete), predicted)


@state("ipset.flush")
def flush(ctx: ReadContext, name: str, family: str = "ipv4") -> Plan:
    """Keep a set empty.

    Example:
        blocked: ipset.flush
    """
    predicted = f"ipset entries in set {name} for {family} would be flushed"

    def plan() -> Plan:
        exists = Call.of("ipset.check_set", name)
        if ask(ctx, exists) is not True:
            raise NotReadyError(f"ipset set {name} does not exist for {family}")
        if not ctx.call("ipset.count", name):
            return Plan(comment=f"ipset set {name} for {family} is already empty")
        done = f"Flushed ipset entries from set {name} for {family}"
        call = Call.of("ipset.flush", name, family)
        return Plan([_step(name, call, exists.answering(True), predicted, done)])

    return once_ready(plan, predicted)


def _plan_each(entries: Sequence[str], plan_one: Callable[[str], Step | str]) -> Plan:
    if not entries:
        raise ArgumentError("ipset entry must be specified")
    planned = [plan_one(each) for each in dict.fromkeys(entries)]
    comments = (each for each in planned if isinstance(each, str))
    return Plan([each for each in planned if isinstance(each, Step)], "\n".join(comments))


def _step(name: str, call: Call, seen: Answer, predicted: str, done: str) -> Step:
    changes = {"locale": name}
    report = done_if(_SUCCESSES, Change(done, changes))
    return Step(op=call, expect=seen, predicted=Change(predicted, changes), done=report)
