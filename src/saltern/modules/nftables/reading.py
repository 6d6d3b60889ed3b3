"""The nftables functions that change nothing."""

import json
import os
import re
from typing import Any

from saltern.modules.file.systemfile import SystemFile
from saltern.modules.nftables.rules import build
from saltern.modules.nftables.ruleset import (
    Table,
    handles_of,
    identifier,
    nft,
    nft_family,
    rules_in,
    saved_path,
    text_to_save,
)
from saltern.registry import Context, execution

Verdict = dict[str, Any]


@execution("nftables.version", effect="reads")
def version(ctx: Context) -> str:
    """Give the version of nft.

    Example: salt '*' nftables.version
    """
    return nft("--version").split()[1]


@execution("nftables.build_rule", effect="reads")
def build_rule(
    ctx: Context,
    table: str | None = None,
    chain: str | None = None,
    command: str | None = None,
    position: str = "",
    full: bool = False,
    family: str = "ipv4",
    **keywords: Any,
) -> Verdict:
    """Write the rule that the keywords of nftables.append mean; with `full`, as a whole command.

    Example: salt '*' nftables.build_rule proto=tcp dport=22 jump=accept
    """
    rule = build(keywords, nft_family(family))
    if full:
        verb = identifier(command, "command").lower()
        place = f"{nft_family(family)} {identifier(table, 'table')} {identifier(chain, 'chain')}"
        place += f" position {position}" if position and verb == "insert" else ""
        rule = f"nft {verb} rule {place} {rule}"
    return {"comment": "Successfully built rule", "rule": rule, "result": True}


@execution("nftables.list_tables", effect="reads")
def list_tables(ctx: Context, family: str = "ipv4") -> list[dict[str, Any]]:
    """Describe the tables of a family.

    Example: salt '*' nftables.list_tables inet
    """
    listed = json.loads(nft("--json", "list", "tables", nft_family(family)))["nftables"]
    return [item["table"] for item in listed if "table" in item]


@execution("nftables.get_rules", effect="reads")
def get_rules(ctx: Context, family: str = "ipv4") -> list[str]:
    """Give each table of a family as nft lists it.

    Example: salt '*' nftables.get_rules
    """
    tables = (line.split()[2] for line in nft("list", "tables", nft_family(family)).splitlines())
    return [Table(name, family).listing("--numeric").rstrip() for name in tables]


@execution("nftables.get_rules_json", effect="reads")
def get_rules_json(ctx: Context, family: str = "ipv4") -> Any:
    """Give the ruleset of a family in nft's JSON form.

    Example: salt '*' nftables.get_rules_json
    """
    return json.loads(nft("--numeric", "--json", "list", "ruleset", nft_family(family)))["nftables"]


@execution("nftables.list_rules", effect="reads")
def list_rules(
    ctx: Context, table: str = "filter", family: str = "ipv4"
) -> dict[str, dict[str, str]]:
    """Give the rules of a table, by chain and handle.

    Example: salt '*' nftables.list_rules filter
    """
    return {name: rules_in(body) for name, body in Table(table, family).chains().items()}


@execution("nftables.get_saved_rules", effect="reads")
def get_saved_rules(ctx: Context, conf_file: str | None = None) -> list[str]:
    """Give the lines of the saved ruleset, without comments.

    Example: salt '*' nftables.get_saved_rules
    """
    lines = SystemFile(saved_path(conf_file)).require_text().text.splitlines(keepends=True)
    return [line for line in lines if line.strip() and not line.lstrip().startswith("#")]


@execution("nftables.is_saved", effect="reads")
def is_saved(ctx: Context, filename: str | None = None) -> bool:
    """Tell whether the file has what `nftables.save` would write.

    Example: salt '*' nftables.is_saved
    """
    path = saved_path(filename)
    return os.path.isfile(path) and SystemFile(path).text == text_to_save()


@execution("nftables.check_table", effect="reads")
def check_table(ctx: Context, table: str | None = None, family: str = "ipv4") -> Verdict:
    """Tell whether a table exists.

    Example: salt '*' nftables.check_table filter
    """
    found = Table(table, family)
    return _existence(found.describe(), found.exists())


@execution("nftables.check_chain", effect="reads")
def check_chain(
    ctx: Context, table: str = "filter", chain: str | None = None, family: str = "ipv4"
) -> Verdict:
    """Tell whether a chain exists.

    Example: salt '*' nftables.check_chain filter input
    """
    found = Table(table, family)
    return _existence(found.describe(chain), identifier(chain, "chain") in found.chains())


@execution("nftables.check", effect="reads")
def check(
    ctx: Context,
    table: str = "filter",
    chain: str | None = None,
    rule: str = "",
    family: str = "ipv4",
) -> Verdict:
    """Tell whether a chain has a rule.

    Example: salt '*' nftables.check filter input 'tcp dport 22 accept'
    """
    exists = get_rule_handle(ctx, table, chain, rule, family)["result"]
    return _existence(f"Rule {rule} in chain {chain} in table {table} in family {family}", exists)


@execution("nftables.get_rule_handle", effect="reads")
def get_rule_handle(
    ctx: Context,
    table: str = "filter",
    chain: str | None = None,
    rule: str = "",
    family: str = "ipv4",
) -> Verdict:
    """Give a rule's handle, which is what the other functions take as `position`.

    Example: salt '*' nftables.get_rule_handle filter input 'tcp dport 22 accept'
    """
    body = Table(table, family).chains().get(identifier(chain, "chain"), "")
    if handles := handles_of(rule, body):
        return {"result": True, "handle": handles[0]}
    return {"result": False, "comment": f"Could not find rule {rule}"}


@execution("nftables.get_policy", effect="reads")
def get_policy(
    ctx: Context, table: str = "filter", chain: str | None = None, family: str = "ipv4"
) -> str | None:
    """Give a chain's policy; None if there is no such chain, or it has no hook.

    Example: salt '*' nftables.get_policy filter input
    """
    body = Table(table, family).chains().get(identifier(chain, "chain"), "")
    found = re.search(r"^\t\ttype .*; policy (\w+);", body, re.MULTILINE)
    return found[1] if found else None


def _existence(subject: str, exists: bool) -> Verdict:
    return {"comment": f"{subject} {'exists' if exists else 'does not exist'}", "result": exists}
