"""file.cached and file.not_cached."""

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
from saltern.ops import Fetch, Remove
from saltern.registry import Change, Plan, ReadContext, Step, reporter, state


@state("file.cached")
def cached(ctx: ReadContext, name: str, *, verification: Verification) -> Plan:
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
    old = ctx.host.digest(source.cache, algorithm) if ctx.host.is_file(source.cache) else None
    if source.checksum and source.checksum.value == old and not verification.signature:
        return Plan(comment=f"File is already cached to {source.cache} with hash {old}")
    content = ctx.contents.add_file(
        source.content_name(), lambda: fetch_verified(ctx, source, verification)
    )
    predicted = Change(f"File will be cached: {source.url}")
    done = _fetched(source.cache, algorithm, old)
    return Plan([Step(op=Fetch(content), predicted=predicted, done=done)])


@reporter
def _fetched(ctx: ReadContext, _: None, path: str, algorithm: str, old: str | None) -> Change:
    new = ctx.host.digest(path, algorithm)
    changes = {} if new == old else {"hash": {"old": old, "new": new}}
    return Change(f"File is cached to {path}", changes)


@state("file.not_cached")
def not_cached(ctx: ReadContext, name: str) -> Plan:
    """Remove a downloaded URL from the minion's cache.

    Example:
        https://example.com/app-1.0.tar.gz: file.not_cached
    """
    if is_local(name):
        return Plan(comment=f"File {redact(name)} is a local path, no action taken")
    found = ctx.host.inspect(cache_path(ctx, name, ctx.saltenv))
    if not name.startswith(REMOTE_SCHEMES) or found.kind != "file":
        return Plan(comment=f"{redact(name)} is not cached")
    predicted = Change(f"{found.path} would be deleted", {"deleted": True})
    done = Change(f"{found.path} was deleted", {"deleted": True})
    return Plan([Step(op=Remove(found.path), expect=found, predicted=predicted, done=done)])
