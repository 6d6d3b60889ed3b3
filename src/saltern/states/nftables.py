"""nftables. As in Salt, a change is reported under the key `locale`."""

from collections.abc import Callable
from typing import Any

from saltern.errors import StateError
from saltern.host.readiness import NotReadyError
from saltern.modules.nftables.changing import ALREADY_EXISTS
from saltern.ops import Answer, Call
from saltern.registry import ArgumentGroup, Change, Plan, ReadContext, Step, reporter, state
from saltern.states._calls import ask, given
from saltern.states._readiness import once_ready

_OUTCOMES = ("would be", "successfully")


class Saving(ArgumentGroup, frozen=True, kw_only=True):
    """`save` is True for the usual file, or a path."""

    save: Any = False
    save_filename: str | None = None


@state("nftables.table_present")
def table_present(ctx: ReadContext, name: str, saving: Saving, family: str = "ipv4") -> Plan:
    """Keep a table.

    Example:
        filter:
          nftables.table_present:
            - family: inet
    """
    subject = f"nftables table {name}"

    def plan() -> Step | str:
        exists, seen = _check(ctx, "check_table", name, family=family)
        if exists:
            return f"{subject} already exists in family {family}"
        words = (f"{subject} {verb} created in family {family}" for verb in _OUTCOMES)
        return _step(name, Call.of("nftables.new_table", name, family=family), seen, *words)

    return _planned(ctx, name, saving, plan)


@state("nftables.table_absent")
def table_absent(ctx: ReadContext, name: str, saving: Saving, family: str = "ipv4") -> Plan:
    """Delete a table, with all that is in it.

    Example:
        nat: nftables.table_absent
    """
    subject = f"nftables table {name}"

    def plan() -> Step | str:
        exists, seen = _check(ctx, "check_table", name, family=family)
        if not exists:
            return f"{subject} is already absent from family {family}"
        words = (f"{subject} {verb} deleted from family {family}" for verb in _OUTCOMES)
        return _step(name, Call.of("nftables.delete_table", name, family=family), seen, *words)

    return _planned(ctx, name, saving, plan)


@state("nftables.chain_present")
def chain_present(
    ctx: ReadContext,
    name: str,
    saving: Saving,
    table: str = "filter",
    table_type: str | None = None,
    hook: str | None = None,
    priority: str | None = None,
    family: str = "ipv4",
) -> Plan:
    """Keep a chain in a table. `table_type`, `hook` and `priority` count only for a new one.

    Example:
        input:
          nftables.chain_present:
            - table_type: filter
            - hook: input
            - priority: 0
    """

    def plan() -> Step | str:
        exists, seen = _check(ctx, "check_chain", table, name, family=family)
        if exists:
            return f"nftables {name} chain is already exist in {table} table for {family}"
        hooking = given(table_type=table_type, hook=hook, priority=priority)
        return _step(
            name,
            Call.of("nftables.new_chain", table, name, family=family, **hooking),
            seen,
            f"nftables chain {name} would be created in table {table} for family {family}",
            f"nftables {name} chain in {table} table create success for {family}",
        )

    return _planned(ctx, name, saving, plan)


@state("nftables.chain_absent")
def chain_absent(
    ctx: ReadContext, name: str, saving: Saving, table: str = "filter", family: str = "ipv4"
) -> Plan:
    """Delete a chain, with its rules. No other rule may still jump to it.

    Example:
        services: nftables.chain_absent
    """

    def plan() -> Step | str:
        exists, seen = _check(ctx, "check_chain", table, name, family=family)
        if not exists:
            return f"nftables {name} chain is already absent in {table} table for {family}"
        return _step(
            name,
            Call.of("nftables.delete_chain", table, name, family),
            seen,
            f"nftables chain {name} would be deleted from table {table} for family {family}",
            f"nftables {name} chain in {table} table delete success for {family}",
        )

    return _planned(ctx, name, saving, plan)


@state("nftables.set_policy")
def set_policy(
    ctx: ReadContext,
    name: str,
    chain: str,
    policy: str,
    saving: Saving,
    table: str = "filter",
    family: str = "ipv4",
) -> Plan:
    """Keep the policy of a chain that has a hook.

    Example:
        closed:
          nftables.set_policy:
            - chain: input
            - policy: drop
    """
    subject = f"nftables default policy for chain {chain} on table {table} for {family}"

    def plan() -> Step | str:
        getter = Call.of("nftables.get_policy", table, chain, family)
        if (current := ask(ctx, getter)) == policy.lower():
            return f"{subject} already set to {policy}"
        return _step(
            name,
            Call.of("nftables.set_policy", table, chain, policy.lower(), family),
            getter.answering(current),
            f"{subject} needs to be set to {policy}",
            f"Set default policy for {chain} to {policy} family {family}",
        )

    return _planned(ctx, name, saving, plan)


@state("nftables.flush")
def flush(
    ctx: ReadContext,
    name: str,
    saving: Saving,
    table: str = "filter",
    chain: str = "",
    family: str = "ipv4",
    ignore_absence: bool = False,
) -> Plan:
    """Keep a chain, or a whole table, free of rules.

    Example:
        no-nat:
          nftables.flush:
            - table: nat
            - ignore_absence: True
    """
    rules = f"nftables rules in {table} table {chain} chain {family} family"

    def plan() -> Step | str:
        check = ("check_chain", table, chain) if chain else ("check_table", table)
        exists, seen = _check(ctx, *check, family=family)
        if not (exists or ignore_absence):
            raise NotReadyError(f"Failed to flush {rules}: it does not exist")
        chains = ctx.call("nftables.list_rules", table, family)
        if not any(listed for each, listed in chains.items() if chain in ("", each)):
            return f"There are no {rules}"
        call = Call.of("nftables.flush", table, chain, family)
        return _step(name, call, seen, f"{rules} needs to be flushed", f"Flush {rules}")

    return _planned(ctx, name, saving, plan)


class Place(ArgumentGroup, frozen=True, kw_only=True):
    """A chain, and in it the handle of a rule."""

    chain: str
    table: str = "filter"
    family: str = "ipv4"
    position: int | None = None


@state("nftables.append")
def append(ctx: ReadContext, name: str, place: Place, saving: Saving, **keywords: Any) -> Plan:
    """Keep a rule in a chain, adding it at the end. Further keywords make up the rule.

    They are `if`, `of`, `proto`, `source`, `destination`, `sport`, `dport`, `connstate`,
    `icmp-type`, `icmpv6-type`, `pkttype`, `counter`, `jump`, `to-source`, `to-destination`,
    `to-ports`, `redirect-to`, `reject-with` and `comment`.

    Example:
        ssh:
          nftables.append:
            - chain: input
            - proto: tcp
            - dport: 22
            - jump: accept
    """
    return _planned(ctx, name, saving, lambda: _adding(ctx, name, place, "add", keywords))


@state("nftables.insert")
def insert(ctx: ReadContext, name: str, place: Place, saving: Saving, **keywords: Any) -> Plan:
    """Do as nftables.append, adding the rule first, or before the one with the handle `position`.

    Example:
        loopback:
          nftables.insert:
            - chain: input
            - if: lo
            - jump: accept
    """
    return _planned(ctx, name, saving, lambda: _adding(ctx, name, place, "insert", keywords))


@state("nftables.delete")
def delete(ctx: ReadContext, name: str, place: Place, saving: Saving, **keywords: Any) -> Plan:
    """Keep a rule out of a chain. It is given as for nftables.append, or by `position` alone.

    Example:
        telnet:
          nftables.delete:
            - chain: input
            - proto: tcp
            - dport: 23
            - jump: accept
    """
    table, chain, family = place.table, place.chain, place.family

    def plan() -> Step | str:
        if keywords or not place.position:
            rule, command = _build(ctx, place, "delete", keywords)
            exists, seen = _check(ctx, "check", table, chain, rule, family)
            which: dict[str, Any] = {"rule": rule}
        else:
            listing = Call.of("nftables.list_rules", table, family)
            chains = ask(ctx, listing)
            exists, seen = str(place.position) in chains.get(chain, ()), listing.answering(chains)
            command, which = f"handle {place.position}", {"position": place.position}
        if not exists:
            return f"nftables rule for {name} already absent for {family} ({command})"
        return _step(
            name,
            Call.of("nftables.delete", table, chain, family=family, **which),
            seen,
            f"nftables rule for {name} needs to be deleted for {family} ({command})",
            f"Delete nftables rule for {name} {command}",
        )

    return _planned(ctx, name, saving, plan)


def _adding(
    ctx: ReadContext, name: str, place: Place, verb: str, keywords: dict[str, Any]
) -> Step | str:
    table, chain, family = place.table, place.chain, place.family
    rule, command = _build(ctx, place, verb, keywords)
    exists, seen = _check(ctx, "check", table, chain, rule, family)
    if exists:
        return f"nftables rule for {name} already set ({command}) for {family}"
    if verb == "add":
        call = Call.of("nftables.append", table, chain, rule, family)
    else:
        call = Call.of("nftables.insert", table, chain, place.position, rule, family)
    predicted = f"nftables rule for {name} needs to be set ({command}) for {family}"
    done = f"Set nftables rule for {name} to: {command} for {family}"
    return _step(name, call, seen, predicted, done)


def _build(ctx: ReadContext, place: Place, verb: str, keywords: dict[str, Any]) -> tuple[str, str]:
    """The rule, and the whole command for comments."""
    if taken := keywords.keys() & {"command", "full"}:  # by `nftables.build_rule` itself
        raise StateError(f"'{min(taken)}' is not a keyword of an nftables rule")
    where = given(table=place.table, chain=place.chain, position=place.position)
    rule, command = (
        ctx.call("nftables.build_rule", family=place.family, **more, **keywords)["rule"]
        for more in ({}, {"full": True, "command": verb, **where})
    )
    return rule, command


def _check(ctx: ReadContext, function: str, *args: Any, **kwargs: Any) -> tuple[bool, Answer]:
    call = Call.of(f"nftables.{function}", *args, **kwargs)
    answer = ask(ctx, call)
    return answer["result"], call.answering(answer)


def _step(name: str, call: Call, seen: Answer, predicted: str, done: str) -> Step:
    changes = {"locale": name}
    report = _judged(Change(done, changes))
    return Step(op=call, expect=seen, predicted=Change(predicted, changes), done=report)


@reporter
def _judged(ctx: ReadContext, answer: Any, done: Change) -> Change:
    verdict = answer if isinstance(answer, dict) else {"result": answer, "comment": "It failed"}
    if verdict["result"]:
        return done
    return Change(verdict["comment"], result=verdict["comment"].endswith(ALREADY_EXISTS))


def _planned(ctx: ReadContext, name: str, saving: Saving, plan: Callable[[], Step | str]) -> Plan:
    """`plan` gives the step that is needed, or says why none is."""

    def with_saving() -> Plan:
        planned = plan()
        steps, comment = ([], planned) if isinstance(planned, str) else ([planned], "")
        path = saving.save if isinstance(saving.save, str) else saving.save_filename
        where = given(filename=path)
        is_saved = Call.of("nftables.is_saved", **where)
        if saving.save and (steps or not ask(ctx, is_saved)):
            step = Step(
                op=Call.of("nftables.save", **where),
                expect=None if steps else is_saved.answering(False),
                predicted=Change("The rules would be saved", {"locale": name}),
                done=Change("Saved the rules", {"locale": name}),
            )
            steps.append(step)
        return Plan(steps, comment)

    return once_ready(with_saving, f"nftables needs to be set up for {name}")
