"""Which minions are there. The master knows without asking them."""

from typing import Any

from saltern import __version__
from saltern.client.master import MasterClient
from saltern.dialect.versions import version_key
from saltern.errors import ArgumentError
from saltern.messages.hierarchy import Member
from saltern.messages.operator import ListPresence
from saltern.registry import Context, runner


@runner("manage.status", effect="reads")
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


@runner("manage.up", effect="reads")
def up(
    ctx: Context,
    tgt: Any = "*",
    tgt_type: str = "glob",
    timeout: float | None = None,
    gather_job_timeout: float | None = None,
) -> list[str]:
    """List the minions that are connected.

    Example: salt-run manage.up
    """
    return status(ctx, tgt=tgt, tgt_type=tgt_type)["up"]


@runner("manage.down", effect="writes")
def down(
    ctx: Context,
    removekeys: Any = False,
    tgt: Any = "*",
    tgt_type: str = "glob",
    timeout: float | None = None,
    gather_job_timeout: float | None = None,
) -> list[str]:
    """List the accepted minions that are not connected. `removekeys` deletes their keys.

    Example: salt-run manage.down
    """
    if removekeys not in (True, False, None):  # `manage.down 'web*'` must not delete every key
        raise ArgumentError(f"removekeys is True or False, not {removekeys!r}; a target is tgt=")
    absent = status(ctx, tgt=tgt, tgt_type=tgt_type)["down"]
    if removekeys and absent:
        from saltern.master.fleet import keys
        from saltern.messages.operator import ReloadKeys
        from saltern.store.keys import KeyStore

        store = KeyStore.of(ctx.config)
        members = MasterClient(ctx.config).ask(ListPresence(), list[Member])
        syndics = {member.id for member in members if member.syndic}  # which share the key
        keys.apply(store, "delete", keys.matching(store, ",".join(set(absent) - syndics)))
        ctx.node.ask(ReloadKeys())
    return absent


@runner("manage.present", "manage.alived", effect="reads")
def present(ctx: Context, subset: Any = None, show_ip: bool = False) -> list[str]:
    """List the minions that are connected, of all or of the ids in `subset`.

    Example: salt-run manage.present subset=web1,web2
    """
    if show_ip:
        raise ArgumentError("show_ip is not supported; cache.grains gives each minion's ipv4")
    return _status_among(ctx, subset)["up"]


@runner("manage.not_present", "manage.not_alived", effect="reads")
def not_present(ctx: Context, subset: Any = None, show_ip: bool = False) -> list[str]:
    """List the accepted minions that are not connected, of all or of the ids in `subset`.

    Example: salt-run manage.not_present
    """
    return _status_among(ctx, subset)["down"]


def _status_among(ctx: Context, subset: Any) -> dict[str, list[str]]:
    return status(ctx) if subset is None else status(ctx, tgt=subset, tgt_type="list")


@runner("manage.versions", effect="reads")
def versions(ctx: Context) -> dict[str, Any]:
    """Group the minions by how their release of Saltern compares with the master's.

    Example: salt-run manage.versions
    """
    groups: dict[str, Any] = {"Master": __version__}
    for member in MasterClient(ctx.config).ask(ListPresence(), list[Member]):
        if not member.syndic:
            groups.setdefault(_version_group(member), {})[member.id] = (
                member.connected and member.version
            )
    return groups


def _version_group(member: Member) -> str:
    if not member.connected:
        return "Minion offline"
    theirs, ours = version_key(member.version), version_key(__version__)
    if theirs == ours:
        return "Up to date"
    return "Minion requires update" if theirs < ours else "Minion newer than master"
