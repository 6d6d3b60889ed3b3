"""The states of single rules."""

from collections.abc import Callable
from typing import Any

from msgspec import structs

from saltern.errors import ArgumentError
from saltern.ops import Call
from saltern.registry import Plan, ReadContext, Step, state
from saltern.registry.binding import Signature
from saltern.states.iptables.planning import Edit, Place, when_installed

# Takes a state's arguments, and gives the edit that is needed or says why none is.
RulePlanner = Callable[..., Edit | str]


@state("iptables.append")
def append(
    ctx: ReadContext,
    name: str,
    place: Place,
    chain: str = "",
    rules: Any = None,
    position: Any = None,
    **keywords: Any,
) -> Plan:
    """Keep a rule in a chain, adding it at the end. Further keywords are the options of iptables.

    A value that starts with `!` or `not ` is negated. `connstate`, `dports`, `sports` and `comment`
    load their own match; `if` and `of` are the interfaces. `rules` lists the keywords of several.

    Example:
        ssh:
          iptables.append:
            - chain: INPUT
            - protocol: tcp
            - dport: 22
            - jump: ACCEPT
            - save: True
    """
    if rules is not None:
        return _plan_each(ctx, _appending, name, place, rules)
    return _plan_one(ctx, _appending, name, place, keywords | {"chain": chain})


@state("iptables.insert")
def insert(
    ctx: ReadContext,
    name: str,
    place: Place,
    chain: str = "",
    rules: Any = None,
    position: int = 1,
    **keywords: Any,
) -> Plan:
    """Do as iptables.append, adding the rule at `position`; -1 is before the last rule.

    Example:
        loopback:
          iptables.insert:
            - position: 1
            - chain: INPUT
            - if: lo
            - jump: ACCEPT
    """
    if rules is not None:
        return _plan_each(ctx, _inserting, name, place, rules)
    return _plan_one(
        ctx, _inserting, name, place, keywords | {"chain": chain, "position": position}
    )


@state("iptables.delete")
def delete(
    ctx: ReadContext,
    name: str,
    place: Place,
    chain: str = "",
    rules: Any = None,
    position: int | None = None,
    **keywords: Any,
) -> Plan:
    """Keep a rule out of a chain. With `position` alone, every run deletes the rule that is there.

    Example:
        telnet:
          iptables.delete:
            - chain: INPUT
            - protocol: tcp
            - dport: 23
            - jump: ACCEPT
    """
    if rules is not None:
        return _plan_each(ctx, _deleting, name, place, rules)
    return _plan_one(ctx, _deleting, name, place, keywords | {"chain": chain, "position": position})


def _plan_one(
    ctx: ReadContext, planner: RulePlanner, name: str, place: Place, keywords: dict[str, Any]
) -> Plan:
    def plan() -> Plan:
        edit = planner(ctx, name, place, **keywords)
        return Plan(comment=edit) if isinstance(edit, str) else Plan([edit.step(name)])

    return place.plan(ctx, name, plan)


def _plan_each(ctx: ReadContext, planner: RulePlanner, name: str, place: Place, rules: Any) -> Plan:
    if not isinstance(rules, list) or not all(isinstance(rule, dict) for rule in rules):
        raise ArgumentError("'rules' must be a list of mappings")
    signature, shared = Signature(planner), {"name": name, **structs.asdict(place)}

    def plan() -> Plan:
        steps: list[Step] = []
        comments, places = [], []
        for rule in rules:
            (rule_name, rule_place, *args), keywords = signature.bind((), shared | rule)
            places.append(rule_place)
            edit = planner(ctx, rule_name, rule_place, *args, **keywords)
            if isinstance(edit, str):
                comments.append(edit)
            elif edit.call.function == "iptables.delete":  # by position, which each deletion shifts
                unchecked = structs.replace(edit, expect=None)
                steps.append((unchecked if steps else edit).step([rule_name]))
            elif all(step.expect != edit.expect for step in steps):  # a rule may be listed twice
                steps.append(edit.step([rule_name]))
        files = {(each.family, str(each.save)): each for each in places}
        saving = [step for each in files.values() for step in each.saving(ctx, bool(steps))]
        return Plan([*steps, *saving], "\n".join(comments))

    return when_installed(name, plan)


def _appending(
    ctx: ReadContext,
    name: str,
    place: Place,
    chain: str = "",
    position: Any = None,
    **keywords: Any,
) -> Edit | str:
    return _adding(ctx, name, place, chain, None, keywords)


def _inserting(
    ctx: ReadContext, name: str, place: Place, chain: str = "", position: int = 1, **keywords: Any
) -> Edit | str:
    return _adding(ctx, name, place, chain, position, keywords)


def _adding(
    ctx: ReadContext,
    name: str,
    place: Place,
    chain: str,
    position: int | None,
    keywords: dict[str, Any],
) -> Edit | str:
    rule, family = _rule(ctx, place, keywords), place.family
    command = _command(ctx, place, "A" if position is None else "I", chain, position, keywords)
    exists, seen = place.ask(ctx, "check", chain, rule)
    if exists is True:
        return f"iptables rule for {name} already set ({command}) for {family}"
    if position is None:
        call = place.call("append", chain, rule)
    else:
        call = place.call("insert", chain, position, rule)
    return Edit(
        call=call,
        expect=seen,
        predicted=f"iptables rule for {name} needs to be set ({command}) for {family}",
        done=f"Set iptables rule for {name} to: {command} for {family}",
    )


def _deleting(
    ctx: ReadContext,
    name: str,
    place: Place,
    chain: str = "",
    position: int | None = None,
    **keywords: Any,
) -> Edit | str:
    family = place.family
    if keywords or not position:
        rule = _rule(ctx, place, keywords)
        command = _command(ctx, place, "D", chain, None, keywords)
        exists, seen = place.ask(ctx, "check", chain, rule)
        call = place.call("delete_all", chain, rule)
    else:
        if position < 0:
            raise ArgumentError(f"'{position}' is not a valid position")
        command = _command(ctx, place, "D", chain, position, {})
        chains, seen = place.ask(ctx, "list_rules", chain)
        exists = len(chains.get(chain, ())) >= position
        call = Call.of("iptables.delete", place.table, chain, position=position, family=family)
    if exists is not True:
        return f"iptables rule for {name} already absent for {family} ({command})"
    return Edit(
        call=call,
        expect=seen,
        predicted=f"iptables rule for {name} needs to be deleted for {family} ({command})",
        done=f"Delete iptables rule for {name} {command}",
    )


def _rule(ctx: ReadContext, place: Place, keywords: dict[str, Any]) -> str:
    if taken := keywords.keys() & {"command", "full"}:  # by `iptables.build_rule` itself
        raise ArgumentError(f"{min(taken)!r} is not an option of iptables")
    if rule := ctx.call("iptables.build_rule", family=place.family, **keywords):
        return str(rule)
    raise ArgumentError("A rule needs to be specified")


def _command(
    ctx: ReadContext,
    place: Place,
    action: str,
    chain: str,
    position: int | None,
    keywords: dict[str, Any],
) -> str:
    """The whole command line, for comments."""
    where = {"table": place.table, "chain": chain, "family": place.family}
    where |= {} if position is None else {"position": str(position)}
    return str(ctx.call("iptables.build_rule", full=True, command=action, **where, **keywords))
