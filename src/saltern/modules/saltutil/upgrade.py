"""Moving this minion to another bundle.

The job does the work and outlives the minion's restart, so the old release is what judges the
new one. The link changes only after the new one has passed a trial beside the running minion.
So a crash or a reboot at any moment starts a bundle that is known to link.
"""

import os
from typing import Any

from saltern.errors import ArgumentError, CommandError, SalternError
from saltern.host.bundles import MINION, Bundles, digest_of
from saltern.host.files import file_digest
from saltern.modules.file.checksums import find_checksum, parse_checksum
from saltern.modules.saltutil._daemon import MinionDaemon
from saltern.registry import Context, execution
from saltern.registry.types import Duration
from saltern.tree.urls import parse_salt_url


@execution("saltutil.upgrade", effect="writes")
def upgrade(
    ctx: Context,
    source: str,
    source_hash: str | None = None,
    timeout: Duration = 60,
    saltenv: str | None = None,
) -> dict[str, Any]:
    """Switch this minion to a bundle from the file tree, or leave it on its own and say why.

    The new bundle has `timeout` seconds to link. `salt-run manage.upgrade` runs this in batches.

    Example: salt web1 saltutil.upgrade salt://bundles/saltern-1.0-linux-x86_64.tar.xz
    """
    require_positive(timeout)
    path, saltenv, digest = find_bundle(ctx, source, source_hash, saltenv)
    minion = MinionDaemon(ctx.config, timeout)
    old = minion.bundle
    if not os.path.isdir(os.path.join(old, "python")):
        raise CommandError(f"This minion runs from {old}, which is not a bundle")
    bundles = Bundles(ctx.config.bundle_link)
    with bundles.locked():
        if digest_of(old) == digest:
            bundles.switch_to(old)
            return {"changed": False, "old": old, "new": old}
        bundles.prune()
        try:
            archive = ctx.files.local_path(path, saltenv)
            _require_digest(source, file_digest(archive), digest)
            new = bundles.unpack(archive, digest)
            minion.try_bundle(new)
            _switch(bundles, minion, new)
        finally:
            bundles.prune()
    return {"changed": True, "old": old, "new": new}


@execution("saltutil.prune_bundles", effect="writes")
def prune_bundles(ctx: Context) -> list[str]:
    """Remove the bundles that upgrades have unpacked and that nothing uses now, and list them.

    Example: salt '*' saltutil.prune_bundles
    """
    bundles = Bundles(ctx.config.bundle_link)
    with bundles.locked():
        return bundles.prune()


def require_positive(timeout: float) -> None:
    if not timeout > 0:
        raise ArgumentError(f"'timeout' must be above 0, not {timeout:g}")


def find_bundle(
    ctx: Context, source: str, source_hash: str | None, saltenv: str | None
) -> tuple[str, str, str]:
    """A bundle's path and environment in the tree, and its checked SHA-256. Nothing is fetched."""
    if not source.startswith("salt://"):
        raise ArgumentError(f"A bundle is named by a salt:// URL, not {source!r}")
    path, saltenv = parse_salt_url(source, saltenv or ctx.saltenv)
    if not ctx.files.find(path, saltenv):
        raise CommandError(f"There is no {source} in the environment '{saltenv}'")
    if not source_hash and ctx.files.find(f"{path}.sha256", saltenv):
        listing = ctx.files.read(f"{path}.sha256", saltenv).decode(errors="replace")
        if not (checksum := find_checksum(listing, [path])):
            raise CommandError(f"salt://{path}.sha256 holds no digest")
        source_hash = checksum.value
    digest = ctx.files.digest(path, saltenv)
    if source_hash:
        if (wanted := parse_checksum(source_hash)).algorithm != "sha256":
            raise ArgumentError(f"A bundle is checked by SHA-256, not {wanted.algorithm}")
        _require_digest(source, digest, wanted.value)
    return path, saltenv, digest


def _require_digest(source: str, found: str, wanted: str) -> None:
    if found != wanted:
        raise CommandError(f"{source} is truncated or altered: SHA-256 {found}, not {wanted}")


def _switch(bundles: Bundles, minion: MinionDaemon, new: str) -> None:
    linked_before = bundles.current
    bundles.switch_to(new)
    try:
        minion.restart_into(new)
    except SalternError as error:
        bundles.switch_to(linked_before)
        raise CommandError(f"The minion stays on {minion.bundle}. {error}") from None
    if problem := minion.await_link(new):
        bundles.switch_to(linked_before)
        minion.bring_back()
        raise CommandError(f"Went back to {minion.bundle}, because {new}/{MINION} {problem}")
