"""The Linux firewall. As in Salt, a change is reported under the key `locale`."""

from collections.abc import Callable, Sequence
from typing import Any

from saltern.errors import ArgumentError, StateError
from saltern.host.handover import operand
from saltern.modules.iptables.firewall import SavedRules, Table
from saltern.modules.iptables.rules import rule_words, show
from saltern.registry import ArgumentGroup, Change, Context, state
from saltern.registry.legacy import Plan, Step
from saltern.states._readiness import once_ready
from saltern.states.file.steps import Action, Discovery, apply_steps, combine


class Place(ArgumentGroup, frozen=True, kw_only=True):
    """`save` is True for the file that the system loads at boot, or a path."""

    table: str = "filter"
    family: str = "ipv4"
    save: Any = False

    def open(self) -> Table:
        return Table(self.table, self.family)

    def plan(self, ctx: Context, name: str, observe: Callable[[], Plan]) -> Plan:
        """Add saving to a plan. It is due after a change, and if the file is out of date."""

        def with_saving() -> Plan:
            plan = observe()
            if not self.save:
                return plan
            saved = SavedRules(ctx, self.family, None if self.save is True else str(self.save))
            if not plan.steps and saved.is_current():
                return plan
            predicted = Change(f"The rules would be saved in {saved.path}")
            done = Change(f"Saved the rules in {saved.path}")
            return Plan([*plan.steps, Action(predicted, done, saved.write)])

        return once_ready(with_saving, f"iptables needs to be set up for {name}")


@state("iptables.append")
def append(
    ctx: Context,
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
        return _plan_each(ctx, "iptables.append", name, place, rules)
    return place.plan(ctx, name, lambda: _plan_rule(name, place, chain, None, _rule(keywords)))


@state("iptables.insert")
def insert(
    ctx: Context,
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
        return _plan_each(ctx, "iptables.insert", name, place, rules)
    return place.plan(ctx, name, lambda: _plan_rule(name, place, chain, position, _rule(keywords)))


@state("iptables.delete")
def delete(
    ctx: Context,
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
        return _plan_each(ctx, "iptables.delete", name, place, rules)
    table, family = place.open(), place.family
    words = _rule(keywords) if keywords or not position else [operand(str(position), "position")]

    def remove() -> None:
        table.change("-D", chain, words)
        while keywords and table.has_rule(chain, words):
            table.change("-D", chain, words)

    def plan() -> Plan:
        command = show(table.command("-D", chain, words))
        if not (table.has_rule(chain, words) if keywords else table.count(chain) >= int(words[0])):
            return Plan(comment=f"iptables rule for {name} already absent for {family} ({command})")
        predicted = f"iptables rule for {name} needs to be deleted for {family} ({command})"
        return _one_step(name, predicted, f"Delete iptables rule for {name} {command}", remove)

    return place.plan(ctx, name, plan)


@state("iptables.chain_present")
def chain_present(ctx: Context, name: str, place: Place) -> Plan:
    """Keep a chain in a table.

    Example:
        SERVICES:
          iptables.chain_present
    """
    table, family = place.open(), place.family

    def plan() -> Plan:
        if table.listing(name) is not None:
            where = f"in {table.name} table for {family}"
            return Plan(comment=f"iptables {name} chain is already exist {where}")
        return _one_step(
            name,
            f"iptables {name} chain in {table.name} table needs to be set for {family}",
            f"iptables {name} chain in {table.name} table create success for {family}",
            lambda: table.change("-N", name),
        )

    return place.plan(ctx, name, plan)


@state("iptables.chain_absent")
def chain_absent(ctx: Context, name: str, place: Place) -> Plan:
    """Delete a chain, with its rules. No other rule may still jump to it.

    Example:
        SERVICES:
          iptables.chain_absent
    """
    table, family = place.open(), place.family

    def remove() -> None:
        # Checked first: the chain would be left empty, and still in use.
        jumps = (f" {option} {name} " for option in ("-j", "-g"))
        rules = " \n".join([*(table.listing(None) or ()), ""])
        if table.policy(name) != "-" or any(jump in rules for jump in jumps):
            raise StateError(f"The chain {name} is built in, or other rules jump to it")
        table.change("-F", name)
        table.change("-X", name)

    def plan() -> Plan:
        if table.listing(name) is None:
            where = f"in {table.name} table for {family}"
            return Plan(comment=f"iptables {name} chain is already absent {where}")
        subject = f"iptables {name} chain in {table.name} table"
        predicted, done = f"needs to be removed {family}", f"delete success for {family}"
        return _one_step(name, f"{subject} {predicted}", f"{subject} {done}", remove)

    return place.plan(ctx, name, plan)


@state("iptables.set_policy")
def set_policy(ctx: Context, name: str, chain: str, policy: str, place: Place) -> Plan:
    """Keep the policy of a built-in chain.

    Example:
        no-forwarding:
          iptables.set_policy:
            - chain: FORWARD
            - policy: DROP
    """
    table, family = place.open(), place.family
    subject = f"iptables default policy for chain {chain} on table {table.name} for {family}"

    def plan() -> Plan:
        if table.policy(chain) == operand(policy, "policy"):
            return Plan(comment=f"{subject} already set to {policy}")
        return _one_step(
            name,
            f"{subject} needs to be set to {policy}",
            f"Set default policy for {chain} to {policy} family {family}",
            lambda: table.change("-P", chain, [policy]),
        )

    return place.plan(ctx, name, plan)


@state("iptables.flush")
def flush(ctx: Context, name: str, place: Place, chain: str = "") -> Plan:
    """Keep a chain, or a whole table, free of rules.

    Example:
        no-nat:
          iptables.flush:
            - table: nat
    """
    table = place.open()
    rules = f"iptables rules in {table.name} table {chain} chain {place.family} family"

    def plan() -> Plan:
        if not table.count(chain or None):
            return Plan(comment=f"There are no {rules}")
        predicted, done = f"{rules} needs to be flushed", f"Flush {rules}"
        return _one_step(name, predicted, done, lambda: table.change("-F", chain or None))

    return place.plan(ctx, name, plan)


def _rule(keywords: dict[str, Any]) -> list[str]:
    if words := rule_words(keywords):
        return words
    raise ArgumentError("A rule needs to be specified")


def _plan_rule(name: str, place: Place, chain: str, position: int | None, words: list[str]) -> Plan:
    table, family = place.open(), place.family
    action, where = ("-A", []) if position is None else ("-I", [str(position)])
    command = show(table.command(action, chain, [*where, *words]))
    if table.has_rule(chain, words):
        return Plan(comment=f"iptables rule for {name} already set ({command}) for {family}")

    def add() -> None:
        if position is None:
            table.change("-A", chain, words)
        else:
            table.insert(chain, position, words)

    predicted = f"iptables rule for {name} needs to be set ({command}) for {family}"
    return _one_step(
        name, predicted, f"Set iptables rule for {name} to: {command} for {family}", add
    )


def _plan_each(ctx: Context, function: str, name: str, place: Place, rules: Any) -> Plan:
    if not isinstance(rules, list) or not all(isinstance(rule, dict) for rule in rules):
        raise ArgumentError("'rules' must be a list of mappings")
    shared = {"name": name, "table": place.table, "family": place.family, "save": place.save}

    def plan_of(rule: dict[str, Any]) -> Plan:
        plan: Plan = ctx.function(function, "states").call(ctx, (), shared | rule)
        return plan

    def gather(reports: Sequence[Change]) -> Change:
        names = [report.changes["locale"] for report in reports if report.changes]
        return Change(combine(reports).comment, {"locale": names} if names else {})

    plans = [plan_of(rule) for rule in rules]
    predictions = [step.predict() for plan in plans for step in plan.steps]
    if not predictions:
        return Plan(comment="\n".join(plan.comment for plan in plans))

    def apply() -> Change:  # each is planned anew, since the same rule may be listed twice
        return gather(apply_steps(step for rule in rules for step in plan_of(rule).steps))

    return Plan([Discovery(gather(predictions), apply)])


def _one_step(name: str, predicted: str, done: str, work: Callable[[], None]) -> Plan:
    step: Step = Action(Change(predicted, {"locale": name}), Change(done, {"locale": name}), work)
    return Plan([step])
