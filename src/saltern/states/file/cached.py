"""file.cached and file.not_cached."""

import os

from saltern.host.files import file_digest, remove_path
from saltern.modules.file.sources import (
    REMOTE_SCHEMES,
    RemoteSource,
    Verification,
    cache_path,
    fetch_verified,
    find_source,
    is_local,
    redact,
)
from saltern.registry import Change, Context, state
from saltern.registry.legacy import Plan
from saltern.states.file.steps import Action, Discovery


@state("file.cached")
def cached(ctx: Context, name: str, *, verification: Verification) -> Plan:
    """Keep a copy of a URL in the minion's cache; for a local path, only verify it.

    Example:
        https://example.com/app-1.0.tar.gz:
          file.cached:
            - source_hash: https://example.com/SHA256SUMS
    """
    source = find_source(ctx, name, verification)
    if not isinstance(source, RemoteSource):
        path = fetch_verified(ctx, source, verification)
        if is_local(name):
            return Plan(comment=f"File {path} is present on the minion")
        return Plan(comment=f"File is cached to {path}")
    algorithm = source.checksum.algorithm if source.checksum else "sha256"
    old = file_digest(source.cache, algorithm) if os.path.isfile(source.cache) else None
    if source.checksum and source.checksum.value == old and not verification.signature:
        return Plan(comment=f"File is already cached to {source.cache} with hash {old}")

    def fetch() -> Change:
        new = file_digest(fetch_verified(ctx, source, verification), algorithm)
        changes = {} if new == old else {"hash": {"old": old, "new": new}}
        return Change(f"File is cached to {source.local_path()}", changes)

    return Plan([Discovery(Change(f"File will be cached: {source.url}"), fetch)])


@state("file.not_cached")
def not_cached(ctx: Context, name: str) -> Plan:
    """Remove a downloaded URL from the minion's cache.

    Example:
        https://example.com/app-1.0.tar.gz: file.not_cached
    """
    if is_local(name):
        return Plan(comment=f"File {redact(name)} is a local path, no action taken")
    path = cache_path(ctx, name, ctx.saltenv)
    if not name.startswith(REMOTE_SCHEMES) or not os.path.isfile(path):
        return Plan(comment=f"{redact(name)} is not cached")
    predicted = Change(f"{path} would be deleted", {"deleted": True})
    done = Change(f"{path} was deleted", {"deleted": True})
    return Plan([Action(predicted, done, lambda: remove_path(path))])
