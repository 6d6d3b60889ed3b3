"""The nftables functions that change the ruleset, or save it."""

import re

from saltern.errors import ArgumentError, CommandError
from saltern.modules._guarding import guarded_files
from saltern.modules.file.systemfile import SystemFile
from saltern.modules.nftables.reading import Verdict
from saltern.modules.nftables.rules import checked
from saltern.modules.nftables.ruleset import (
    Table,
    handles_of,
    identifier,
    rules_in,
    saved_path,
    text_to_save,
)
from saltern.registry import Context, execution

ALREADY_EXISTS = "already exists"


@execution("nftables.save", effect="writes")
def save(ctx: Context, filename: str | None = None, family: str = "ipv4") -> str:
    """Save the ruleset of every family, by default in or below /etc/nftables, and return it.

    Example: salt '*' nftables.save /etc/nftables.conf
    """
    path = saved_path(filename)
    with guarded_files(ctx, [path]), SystemFile.locked(ctx, path) as file:
        file.store(ctx, text := text_to_save())
    return text


@execution("nftables.new_table", effect="writes")
def new_table(ctx: Context, table: str, family: str = "ipv4") -> Verdict:
    """Create a table.

    Example: salt '*' nftables.new_table filter family=inet
    """
    found = Table(table, family)
    if found.exists():
        return _done(f"{found.describe()} exists")
    found.change(ctx, "add", "table")
    return _done(f"{found.describe()} created")


@execution("nftables.delete_table", effect="writes")
def delete_table(ctx: Context, table: str, family: str = "ipv4") -> Verdict:
    """Delete a table, with all that is in it.

    Example: salt '*' nftables.delete_table nat
    """
    found = Table(table, family)
    if not found.exists():
        return _refused(f"{found.describe()} does not exist")
    found.change(ctx, "delete", "table")
    return _done(f"{found.describe()} deleted")


@execution("nftables.new_chain", effect="writes")
def new_chain(
    ctx: Context,
    table: str = "filter",
    chain: str | None = None,
    table_type: str | None = None,
    hook: str | None = None,
    priority: str | None = None,
    family: str = "ipv4",
) -> Verdict:
    """Create a chain. One that packets enter by themselves has `table_type`, `hook`, `priority`.

    Example: salt '*' nftables.new_chain filter input table_type=filter hook=input priority=0
    """
    found, words = Table(table, family), [identifier(chain, "chain")]
    if chain in found.chains():
        return _refused(f"{found.describe(chain)} {ALREADY_EXISTS}")
    if table_type or hook or priority:
        if not (table_type and hook and priority):
            raise ArgumentError("Table_type, hook, and priority required.")
        words += ["{", checked(f"type {table_type} hook {hook} priority {priority}"), ";", "}"]
    found.change(ctx, "add", "chain", *words)
    return _done(f"{found.describe(chain)} created")


@execution("nftables.delete_chain", effect="writes")
def delete_chain(
    ctx: Context, table: str = "filter", chain: str | None = None, family: str = "ipv4"
) -> Verdict:
    """Delete a chain, with its rules. If another rule jumps to it, nothing changes.

    Example: salt '*' nftables.delete_chain filter services
    """
    found, name = Table(table, family), identifier(chain, "chain")
    if name not in found.chains():
        return _refused(f"{found.describe(name)} does not exist")
    deletion = ["delete", "chain", found.family, found.name, name]
    found.change(ctx, "flush", "chain", name, ";", *deletion)  # one transaction
    return _done(f"{found.describe(name)} deleted")


@execution("nftables.set_policy", effect="writes")
def set_policy(
    ctx: Context,
    table: str = "filter",
    chain: str | None = None,
    policy: str | None = None,
    family: str = "ipv4",
) -> bool:
    """Set the policy of a chain that has a hook.

    Example: salt '*' nftables.set_policy filter forward drop
    """
    found, wanted = Table(table, family), identifier(policy, "policy").lower()
    if not (hook := re.search(r"^\t\t(type [^;]*;)", found.body(chain), re.MULTILINE)):
        raise CommandError(f"{found.describe(chain)} has no hook, so it has no policy")
    found.change(ctx, "add", "chain", str(chain), f"{{ {hook[1]} policy {wanted}; }}")
    return True


@execution("nftables.append", effect="writes")
def append(
    ctx: Context,
    table: str = "filter",
    chain: str | None = None,
    rule: str = "",
    family: str = "ipv4",
) -> Verdict:
    """Add a rule at the end of a chain, unless the chain has it.

    Example: salt '*' nftables.append filter input 'tcp dport 22 accept'
    """
    return _add(ctx, table, identifier(chain, "chain"), rule, family, "add")


@execution("nftables.insert", effect="writes")
def insert(
    ctx: Context,
    table: str = "filter",
    chain: str | None = None,
    position: int | None = None,
    rule: str = "",
    family: str = "ipv4",
) -> Verdict:
    """Add a rule at the start of a chain, or before the rule whose handle is `position`.

    Example: salt '*' nftables.insert filter input rule='iifname lo accept'
    """
    before = ["position", str(position)] if position else []
    return _add(ctx, table, identifier(chain, "chain"), rule, family, "insert", *before)


@execution("nftables.delete", effect="writes")
def delete(
    ctx: Context,
    table: str,
    chain: str | None = None,
    position: int | None = None,
    rule: str = "",
    family: str = "ipv4",
) -> Verdict:
    """Delete every copy of a rule, or the rule whose handle is `position`.

    Example: salt '*' nftables.delete filter input rule='tcp dport 23 accept'
    """
    if position and rule:
        raise ArgumentError("Only specify a position or a rule, not both")
    found = Table(table, family)
    body, where = found.body(chain), f"chain {chain} in table {table} in family {family}"
    if position:
        handles = [handle for handle in rules_in(body) if handle == str(position)]
    else:
        handles = handles_of(rule, body)
    if not handles:
        return _refused(f"Rule {rule or position} {where} does not exist")
    for handle in handles:
        found.change(ctx, "delete", "rule", str(chain), "handle", handle)
    return _done(f'Deleted rule "{rules_in(body)[handles[0]]}" in {where}.')


@execution("nftables.flush", effect="writes")
def flush(ctx: Context, table: str = "filter", chain: str = "", family: str = "ipv4") -> Verdict:
    """Delete every rule of a chain, or of the whole table.

    Example: salt '*' nftables.flush filter input
    """
    found, where = Table(table, family), f"table {table} in family {family}"
    if not (chain in found.chains() if chain else found.exists()):
        return _refused(f"{found.describe(chain)} does not exist")
    if chain:
        found.change(ctx, "flush", "chain", chain)
        return _done(f"Flushed rules from chain {chain} in {where}.")
    found.change(ctx, "flush", "table")
    return _done(f"Flushed rules from {where}.")


def _add(
    ctx: Context, table: str, chain: str, rule: str, family: str, verb: str, *before: str
) -> Verdict:
    found, where = Table(table, family), f"chain {chain} in table {table} in family {family}"
    with ctx.applier.hold_named("nftables"):  # or two jobs could both add it
        if not handles_of(rule, body := found.body(chain)):
            old = rules_in(body)
            found.change(ctx, verb, "rule", chain, *before, checked(rule))
            # nft may have reworded it into a rule that was there, which must not pile up.
            new = rules_in(found.body(chain)).items()
            copies = [handle for handle, text in new if handle not in old and text in old.values()]
            if not copies:
                return _done(f'Added rule "{rule}" {where}.')
            found.change(ctx, "delete", "rule", chain, "handle", copies[0])
    return _refused(f"Rule {rule} {where} {ALREADY_EXISTS}")


def _done(comment: str) -> Verdict:
    return {"comment": comment, "result": True}


def _refused(comment: str) -> Verdict:
    return {"comment": comment, "result": False}
