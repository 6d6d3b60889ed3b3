"""Which minions are there, and which release they run."""

from typing import Any

from saltern import __version__
from saltern.client.master import MasterClient
from saltern.dialect.versions import version_key
from saltern.errors import ArgumentError, CommandError
from saltern.messages.hierarchy import Member
from saltern.messages.operator import ListPresence
from saltern.registry import Context, runner
from saltern.registry.types import Duration

_UPGRADE = "saltutil.upgrade"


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


# Salt keeps these names from a transport that told such states apart.
_SYNONYMS = ("alived", "allowed", "joined", "reaped")


@runner("manage.present", "manage.list_state", *(f"manage.{n}" for n in _SYNONYMS), effect="reads")
def present(ctx: Context, subset: Any = None, show_ip: bool = False) -> list[str]:
    """List the minions that are connected, of all or of the ids in `subset`.

    Example: salt-run manage.present subset=web1,web2
    """
    if show_ip:
        raise ArgumentError("show_ip is not supported; cache.grains gives each minion's ipv4")
    return _status_among(ctx, subset)["up"]


@runner(
    "manage.not_present",
    "manage.list_not_state",
    *(f"manage.not_{n}" for n in _SYNONYMS),
    effect="reads",
)
def not_present(ctx: Context, subset: Any = None, show_ip: bool = False) -> list[str]:
    """List the accepted minions that are not connected, of all or of the ids in `subset`.

    Example: salt-run manage.not_present
    """
    return _status_among(ctx, subset)["down"]


def _status_among(ctx: Context, subset: Any) -> dict[str, list[str]]:
    return status(ctx) if subset is None else status(ctx, tgt=subset, tgt_type="list")


@runner("manage.safe_accept", effect="writes")
def safe_accept(
    ctx: Context, target: Any, tgt_type: str = "glob", salt_call: str = "salt-call"
) -> list[dict[str, str]]:
    """Accept the pending keys whose fingerprints the roster's hosts confirm over SSH.

    It gives two mappings: the accepted hosts with their fingerprints, and the others with why.
    `salt_call` is that command on the hosts, with any `-c FOLDER`.

    Example: salt-run manage.safe_accept 'web*'
    """
    from saltern.master.runners._confirming import accept_confirmed

    accepted, failures = accept_confirmed(ctx, target, tgt_type, salt_call)
    ctx.retcode = int(bool(failures))
    return [accepted, failures]


@runner("manage.versions", effect="reads")
def versions(ctx: Context) -> dict[str, Any]:
    """Group the minions by how their release of Saltern compares with the master's.

    Those on which an upgrade is running are under `Minion upgrading`.

    Example: salt-run manage.versions
    """
    from saltern.master.workers.node import open_store

    jobs = ctx.shared(open_store).jobs
    targets = jobs.open_targets()
    records = filter(None, map(jobs.job, {target.jid for target in targets}))
    upgrades = {record.job.jid for record in records if record.job.function == _UPGRADE}
    upgrading = {target.minion for target in targets if target.jid in upgrades}
    groups: dict[str, Any] = {"Master": __version__}
    for member in MasterClient(ctx.config).ask(ListPresence(), list[Member]):
        if not member.syndic:
            group = "Minion upgrading" if member.id in upgrading else _version_group(member)
            groups.setdefault(group, {})[member.id] = member.connected and member.version
    return groups


@runner("manage.upgrade", effect="writes")
def upgrade(
    ctx: Context,
    tgt: Any,
    source: str,
    tgt_type: str = "glob",
    source_hash: str | None = None,
    batch: Any = "10%",
    batch_wait: Duration = 0,
    timeout: Duration = 60,
    saltenv: str | None = None,
) -> dict[str, dict[str, Any]]:
    """Move minions to a bundle from the file tree, `batch` at a time, until one of them fails.

    Each goes back to its old bundle by itself unless the new one links within `timeout` seconds.

    Example: salt-run manage.upgrade 'web*' salt://bundles/saltern-1.0-linux-x86_64.tar.xz batch=5
    """
    from saltern.client.jobs import job_for
    from saltern.modules.saltutil.publishing import Pace, publish
    from saltern.modules.saltutil.upgrade import find_bundle, require_positive

    require_positive(timeout)
    _, saltenv, digest = find_bundle(ctx, source, source_hash, saltenv)
    arguments = {"source_hash": f"sha256={digest}", "timeout": timeout, "saltenv": saltenv}
    job = job_for(tgt, tgt_type, _UPGRADE, [source], arguments)
    # A minion is silent while it waits for the new bundle, and then while it goes back.
    pace = Pace(timeout=3 * timeout + 30, batch=batch, batch_wait=batch_wait, failhard=True)
    groups: dict[str, dict[str, Any]] = {}
    for result in publish(ctx, job, pace):
        said = result.shown()
        if result.ok:
            group, said = "Upgraded" if said["changed"] else "Up to date", said["new"]
        elif result.state in ("unreachable", "expired"):
            group, said = "Not started", result.cause
        else:
            group, said = "Failed", str(said).removeprefix("ERROR: ")
        groups.setdefault(group, {})[result.minion] = said
    if not groups:
        raise CommandError("No minion matches the target")
    if upgraded := list(groups.get("Upgraded", ())):
        list(publish(ctx, job_for(upgraded, "list", "saltutil.prune_bundles", [], {}), Pace()))
    ctx.retcode = int("Failed" in groups or "Not started" in groups)
    return groups


def _version_group(member: Member) -> str:
    if not member.connected:
        return "Minion offline"
    theirs, ours = version_key(member.version), version_key(__version__)
    if theirs == ours:
        return "Up to date"
    return "Minion requires update" if theirs < ours else "Minion newer than master"
