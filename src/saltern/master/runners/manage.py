"""Which minions are there. The master knows without asking them."""

from typing import Any

from saltern import __version__
from saltern.client.master import MasterClient
from saltern.dialect.versions import version_key
from saltern.messages.hierarchy import Member
from saltern.messages.operator import ListPresence
from saltern.registry import Context, runner


@runner("manage.status")
def status(
    ctx: Context,
    output: bool = True,
    tgt: Any = "*",
    tgt_type: str = "glob",
    timeout: float | None = None,
    gather_job_timeout: float | None = None,
) -> dict[str, list[str]]:
    """List the minions that are connected, and those that are not.

    Example: salt-run manage.status tgt='web*'
    """
    target = list(map(str, tgt)) if isinstance(tgt, list) else str(tgt)
    found = MasterClient(ctx.config).resolve(target, tgt_type)
    return {"up": found.connected, "down": sorted(set(found.matched) - set(found.connected))}


@runner("manage.up", "manage.present", "manage.alived")
def up(ctx: Context, tgt: Any = "*", tgt_type: str = "glob", **timeouts: Any) -> list[str]:
    """List the minions that are connected.

    Example: salt-run manage.up
    """
    return status(ctx, tgt=tgt, tgt_type=tgt_type)["up"]


@runner("manage.down", "manage.not_present", "manage.not_alived")
def down(
    ctx: Context, removekeys: bool = False, tgt: Any = "*", tgt_type: str = "glob", **timeouts: Any
) -> list[str]:
    """List the accepted minions that are not connected. `removekeys` deletes their keys.

    Example: salt-run manage.down
    """
    absent = status(ctx, tgt=tgt, tgt_type=tgt_type)["down"]
    if removekeys and absent:
        from saltern.master import keys
        from saltern.messages.operator import ReloadKeys
        from saltern.store.keys import KeyStore

        store = KeyStore.of(ctx.config)
        members = MasterClient(ctx.config).ask(ListPresence(), list[Member])
        syndics = {member.id for member in members if member.syndic}  # which share the key
        keys.apply(store, "delete", keys.matching(store, ",".join(set(absent) - syndics)))
        ctx.node.ask(ReloadKeys())
    return absent


@runner("manage.versions")
def versions(ctx: Context) -> dict[str, Any]:
    """Group the minions by how their release of Saltern compares with the master's.

    Example: salt-run manage.versions
    """
    groups: dict[str, Any] = {"Master": __version__}
    for member in MasterClient(ctx.config).ask(ListPresence(), list[Member]):
        if not member.syndic:
            groups.setdefault(_standing(member), {})[member.id] = (
                member.connected and member.version
            )
    return groups


def _standing(member: Member) -> str:
    if not member.connected:
        return "Minion offline"
    theirs, ours = version_key(member.version), version_key(__version__)
    if theirs == ours:
        return "Up to date"
    return "Minion requires update" if theirs < ours else "Minion newer than master"
