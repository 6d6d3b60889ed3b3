"""The iptables functions. `family` is ipv4 or ipv6, and a `rule` is written as for iptables."""

from typing import Any

from saltern.errors import ArgumentError, CommandError
from saltern.host.inputs import operand
from saltern.host.process import run
from saltern.modules.cmd.executing import split_words
from saltern.modules.iptables.firewall import SavedRules, Table, program, running_rules
from saltern.modules.iptables.rules import parse_saved, rule_words, show
from saltern.registry import Context, execution


@execution("iptables.version", effect="reads")
def version(ctx: Context, family: str = "ipv4") -> str:
    """Give the version of iptables.

    Example: salt '*' iptables.version
    """
    return run([program(family), "--version"], check=True).stdout.split()[1]


@execution("iptables.build_rule", effect="reads")
def build_rule(
    ctx: Context,
    table: str = "filter",
    chain: str = "",
    command: str = "",
    position: str = "",
    full: bool = False,
    family: str = "ipv4",
    **keywords: Any,
) -> str:
    """Write the rule that the keywords of iptables.append mean; with `full`, as a whole command.

    Example: salt '*' iptables.build_rule protocol=tcp dport=22 jump=ACCEPT
    """
    words = rule_words({k: v for k, v in keywords.items() if k not in ("name", "save", "state")})
    if not full:
        return show(words)
    action = ("-" if len(command) == 1 else "--") + operand(command, "command")
    return show(Table(table, family).command(action, chain, [*filter(None, [position]), *words]))


@execution("iptables.get_rules", effect="reads")
def get_rules(ctx: Context, family: str = "ipv4") -> dict[str, Any]:
    """Give the running rules, by table and chain.

    Example: salt '*' iptables.get_rules
    """
    return parse_saved(running_rules(family))


@execution("iptables.list_rules", effect="reads")
def list_rules(
    ctx: Context, table: str = "filter", chain: str = "", family: str = "ipv4"
) -> dict[str, list[Any]]:
    """Give the running rules of a table, or of one chain of it, by chain and without counters.

    Example: salt '*' iptables.list_rules filter INPUT
    """
    chains = ctx.call_internal("iptables.get_rules", family=family).get(table, {})
    return {name: each["rules"] for name, each in chains.items() if chain in ("", name)}


@execution("iptables.get_saved_rules", effect="reads")
def get_saved_rules(
    ctx: Context, conf_file: str | None = None, family: str = "ipv4"
) -> dict[str, Any]:
    """Give the saved rules, by table and chain.

    Example: salt '*' iptables.get_saved_rules
    """
    return parse_saved(SavedRules(ctx, family, conf_file).read())


@execution("iptables.get_policy", effect="reads")
def get_policy(
    ctx: Context, table: str = "filter", chain: str = "", family: str = "ipv4"
) -> str | None:
    """Give a chain's policy; None if there is no such chain.

    Example: salt '*' iptables.get_policy filter INPUT
    """
    return Table(table, family).policy(chain)


@execution("iptables.get_saved_policy", effect="reads")
def get_saved_policy(
    ctx: Context,
    table: str = "filter",
    chain: str = "",
    conf_file: str | None = None,
    family: str = "ipv4",
) -> Any:
    """Give a chain's policy in the saved rules.

    Example: salt '*' iptables.get_saved_policy filter INPUT
    """
    chains = get_saved_rules(ctx, conf_file, family).get(table, {})
    return chains.get(operand(chain, "chain"), {}).get("policy")


@execution("iptables.set_policy", effect="writes")
def set_policy(
    ctx: Context, table: str = "filter", chain: str = "", policy: str = "", family: str = "ipv4"
) -> str:
    """Set a chain's policy.

    Example: salt '*' iptables.set_policy filter FORWARD DROP
    """
    Table(table, family).change(ctx, "-P", chain, [operand(policy, "policy")])
    return ""


@execution("iptables.save", effect="writes")
def save(ctx: Context, filename: str | None = None, family: str = "ipv4") -> str:
    """Save the running rules, but for lines that match the setting `iptables.save_filters`.

    Example: salt '*' iptables.save
    """
    saved = SavedRules(ctx, family, filename)
    return f'Wrote {saved.write(ctx)} lines to "{saved.path}"'


@execution("iptables.is_saved", effect="reads")
def is_saved(ctx: Context, filename: str | None = None, family: str = "ipv4") -> bool:
    """Tell whether the file has the rules that `iptables.save` would write.

    Example: salt '*' iptables.is_saved
    """
    return SavedRules(ctx, family, filename).is_current()


@execution("iptables.check", effect="reads")
def check(
    ctx: Context, table: str = "filter", chain: str = "", rule: Any = None, family: str = "ipv4"
) -> bool:
    """Tell whether a chain has a rule.

    Example: salt '*' iptables.check filter INPUT rule='-p tcp --dport 22 -j ACCEPT'
    """
    return Table(table, family).has_rule(chain, _words(rule))


@execution("iptables.check_chain", effect="reads")
def check_chain(ctx: Context, table: str = "filter", chain: str = "", family: str = "ipv4") -> bool:
    """Tell whether a chain exists.

    Example: salt '*' iptables.check_chain filter SERVICES
    """
    return Table(table, family).listing(chain) is not None


@execution("iptables.new_chain", effect="writes")
def new_chain(ctx: Context, table: str = "filter", chain: str = "", family: str = "ipv4") -> bool:
    """Create a chain.

    Example: salt '*' iptables.new_chain filter SERVICES
    """
    Table(table, family).change(ctx, "-N", chain)
    return True


@execution("iptables.delete_chain", effect="writes")
def delete_chain(
    ctx: Context, table: str = "filter", chain: str = "", family: str = "ipv4"
) -> bool:
    """Delete an empty chain.

    Example: salt '*' iptables.delete_chain filter SERVICES
    """
    Table(table, family).change(ctx, "-X", chain)
    return True


@execution("iptables.append", effect="writes")
def append(
    ctx: Context, table: str = "filter", chain: str = "", rule: Any = None, family: str = "ipv4"
) -> bool:
    """Add a rule at the end of a chain; False if the chain has it already.

    Example: salt '*' iptables.append filter INPUT rule='-p tcp --dport 22 -j ACCEPT'
    """
    with ctx.applier.hold_named("iptables"):  # or two jobs could both add it
        if check(ctx, table, chain, rule, family):
            return False
        Table(table, family).change(ctx, "-A", chain, _words(rule))
    return True


@execution("iptables.insert", effect="writes")
def insert(
    ctx: Context,
    table: str = "filter",
    chain: str = "",
    position: int = 1,
    rule: Any = None,
    family: str = "ipv4",
) -> str | bool:
    """Add a rule at a position, where -1 is before the last; False if the chain has it already.

    Example: salt '*' iptables.insert filter INPUT 1 rule='-i lo -j ACCEPT'
    """
    with ctx.applier.hold_named("iptables"):  # or two jobs could both add it
        if check(ctx, table, chain, rule, family):
            return False
        Table(table, family).insert(ctx, chain, position, _words(rule))
    return ""


@execution("iptables.delete", effect="writes")
def delete(
    ctx: Context,
    table: str,
    chain: str = "",
    position: int | None = None,
    rule: Any = None,
    family: str = "ipv4",
) -> str:
    """Delete a rule, given by its position or written out.

    Example: salt '*' iptables.delete filter INPUT position=3
    """
    if position and rule:
        raise ArgumentError("Only specify a position or a rule, not both")
    words = [operand(str(position), "position")] if position else _words(rule)
    Table(table, family).change(ctx, "-D", chain, words)
    return ""


@execution("iptables.delete_all", effect="writes")
def delete_all(ctx: Context, table: str, chain: str, rule: Any, family: str = "ipv4") -> str:
    """Delete every copy of a rule, where `iptables.delete` takes only the first.

    Example: salt '*' iptables.delete_all filter INPUT '-p tcp --dport 23 -j ACCEPT'
    """
    before = None
    while ctx.call_internal("iptables.check", table, chain, rule, family) is True:
        if (rules := list_rules(ctx, table, chain, family)) == before:
            raise CommandError("The rule is still there after it was deleted")
        if error := ctx.call_internal("iptables.delete", table, chain, rule=rule, family=family):
            raise CommandError(str(error))
        before = rules
    return ""


@execution("iptables.flush", effect="writes")
def flush(ctx: Context, table: str = "filter", chain: str = "", family: str = "ipv4") -> str:
    """Delete every rule of a chain, or of the whole table.

    Example: salt '*' iptables.flush filter SERVICES
    """
    Table(table, family).change(ctx, "-F", chain or None)
    return ""


def _words(rule: Any) -> list[str]:
    if words := split_words(rule):
        return words
    raise ArgumentError("A rule needs to be specified")
