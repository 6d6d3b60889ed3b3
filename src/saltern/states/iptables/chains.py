"""The states of whole chains."""

from saltern.host.inputs import operand
from saltern.registry import Change, Plan, ReadContext, Step, blocked, state
from saltern.states._calls import done_if
from saltern.states.iptables.planning import SUCCESSES, Edit, Place


@state("iptables.chain_present")
def chain_present(ctx: ReadContext, name: str, place: Place) -> Plan:
    """Keep a chain in a table.

    Example:
        SERVICES:
          iptables.chain_present
    """
    subject, family = f"iptables {name} chain in {place.table} table", place.family

    def plan() -> Plan:
        exists, seen = place.ask(ctx, "check_chain", name)
        if exists is True:
            where = f"in {place.table} table for {family}"
            return Plan(comment=f"iptables {name} chain is already exist {where}")
        edit = Edit(
            call=place.call("new_chain", name),
            expect=seen,
            predicted=f"{subject} needs to be set for {family}",
            done=f"{subject} create success for {family}",
        )
        return Plan([edit.step(name)])

    return place.plan(ctx, name, plan)


@state("iptables.chain_absent")
def chain_absent(ctx: ReadContext, name: str, place: Place) -> Plan:
    """Delete a chain, with its rules. No other rule may still jump to it.

    Example:
        SERVICES:
          iptables.chain_absent
    """
    subject, family = f"iptables {name} chain in {place.table} table", place.family

    def plan() -> Plan:
        if place.ask(ctx, "check_chain", name)[0] is not True:
            where = f"in {place.table} table for {family}"
            return Plan(comment=f"iptables {name} chain is already absent {where}")
        deletion = Edit(
            call=place.call("delete_chain", name),
            expect=None,
            predicted=f"{subject} needs to be removed {family}",
            done=f"{subject} delete success for {family}",
        )
        # Checked first: the chain would be left empty, and still in use.
        chains, seen = place.ask(ctx, "list_rules", "")
        rules = (rule for listed in chains.values() for rule in listed)
        is_used = any(name in rule.get("jump", rule.get("goto", ())) for rule in rules)
        if is_used or place.ask(ctx, "get_policy", name)[0] != "-":
            cause = f"The chain {name} is built in, or other rules jump to it"
            return Plan([blocked(Change(deletion.predicted, {"locale": name}), cause)])
        emptying = Step(
            op=place.call("flush", name), expect=seen, done=done_if(SUCCESSES, Change())
        )
        return Plan([emptying, deletion.step(name)])

    return place.plan(ctx, name, plan)


@state("iptables.set_policy")
def set_policy(ctx: ReadContext, name: str, chain: str, policy: str, place: Place) -> Plan:
    """Keep the policy of a built-in chain.

    Example:
        no-forwarding:
          iptables.set_policy:
            - chain: FORWARD
            - policy: DROP
    """
    family = place.family
    subject = f"iptables default policy for chain {chain} on table {place.table} for {family}"

    def plan() -> Plan:
        current, seen = place.ask(ctx, "get_policy", chain)
        if current == operand(policy, "policy"):
            return Plan(comment=f"{subject} already set to {policy}")
        edit = Edit(
            call=place.call("set_policy", chain, policy),
            expect=seen,
            predicted=f"{subject} needs to be set to {policy}",
            done=f"Set default policy for {chain} to {policy} family {family}",
        )
        return Plan([edit.step(name)])

    return place.plan(ctx, name, plan)


@state("iptables.flush")
def flush(ctx: ReadContext, name: str, place: Place, chain: str = "") -> Plan:
    """Keep a chain, or a whole table, free of rules.

    Example:
        no-nat:
          iptables.flush:
            - table: nat
    """
    rules = f"iptables rules in {place.table} table {chain} chain {place.family} family"

    def plan() -> Plan:
        chains, seen = place.ask(ctx, "list_rules", chain)
        if not any(chains.values()):
            return Plan(comment=f"There are no {rules}")
        edit = Edit(
            call=place.call("flush", chain),
            expect=seen,
            predicted=f"{rules} needs to be flushed",
            done=f"Flush {rules}",
        )
        return Plan([edit.step(name)])

    return place.plan(ctx, name, plan)
