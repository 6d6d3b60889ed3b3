"""archive.extracted."""

from functools import cached_property, partial
from hashlib import sha256
from typing import Any

from saltern.dialect.values import as_list
from saltern.errors import ArgumentError, StateError
from saltern.host import paths
from saltern.modules.archive.extraction import Extraction, Method
from saltern.modules.file.sources import (
    LocalSource,
    RemoteSource,
    Source,
    Verification,
    expected_checksum,
    fetch_verified,
    find_source,
    local_path_of,
)
from saltern.ops import Access, Call, Fetch, Parents, WriteFile
from saltern.registry import ArgumentGroup, Change, Plan, ReadContext, Step, reporter, state
from saltern.registry.types import AbsolutePath
from saltern.states.file.access import Ownership


class Policy(ArgumentGroup, frozen=True, kw_only=True):
    """When the archive is unpacked."""

    enforce_toplevel: bool = True
    overwrite: bool = False
    source_hash_update: bool = False
    skip_files_list_verify: bool = False


@state("archive.extracted")
def extracted(
    ctx: ReadContext,
    name: AbsolutePath,
    source: Any,
    *,
    verification: Verification,
    method: Method,
    policy: Policy,
    ownership: Ownership,
    if_missing: AbsolutePath | None = None,
    keep: bool = True,
) -> Plan:
    """Unpack a tar or zip archive into the folder `name`, if any of its paths is missing there.

    `source` and its verification are as for `file.managed`. Nothing is done if `if_missing` exists.
    `overwrite` unpacks in every run, and `source_hash_update` when the archive has changed. The
    archive must have one top folder, unless `enforce_toplevel` is off. `options` go to `tar` or
    `unzip`. Once the archive is unpacked in private, `clean` removes its old top paths,
    `clean_parent` everything in `name`, and `force` paths of the wrong type. The archive itself is
    never removed, and no member can be written outside `name`. Folders that were there before get
    the archive's modes, except for `name` itself.

    Example:
        /opt/app:
          archive.extracted:
            - source: https://example.com/app-1.0.tar.gz
            - source_hash: https://example.com/SHA256SUMS
            - options: --strip-components=1
            - enforce_toplevel: False
    """
    target = "/" + paths.normpath(name).lstrip("/")
    fetched = ctx.shared(_fetched).pop(target, None)
    method.check(target)
    if policy.skip_files_list_verify and verification.skip_verify:
        raise ArgumentError("Only one of 'skip_files_list_verify' and 'skip_verify' can be set")
    if if_missing is not None and ctx.host.exists(if_missing):
        return Plan(comment=f"Path {if_missing} exists")
    origin = fetched or find_source(ctx, source, verification)
    if not (keep and verification.keep_source):
        ctx.contents.afterwards(origin.discard)
    method.format_of(origin.url)  # bad arguments fail before any transfer
    record = Record(ctx, target, origin, verification)
    if policy.skip_files_list_verify and record.is_current() and ctx.host.is_folder(target):
        return Plan(comment=f"Archive {origin.url} has not changed since it was extracted")
    if not fetched and not isinstance(origin, LocalSource):
        # As in Salt, a dry run transfers no archive, so it cannot tell what is missing.
        content = ctx.contents.add_file(
            f"archive:{target}", partial(_fetch, ctx, target, origin, verification)
        )
        predicted = Change(f"Archive {origin.url} would be cached (if necessary) and checked")
        step = Step(op=Fetch(content), predicted=predicted)
        return Plan([step], warnings=ownership.warnings, partial=True)
    path = origin.local_path() if fetched else fetch_verified(ctx, origin, verification)
    job, owner = Extraction(ctx, path, origin.url, target, method), ownership.access()
    steps = _plan_steps(ctx, job, method, policy, owner, record, _local_inputs(verification))
    return Plan(steps, "All files in archive are already present", ownership.warnings)


class Record:
    """Which archive this state last unpacked into this target, by its digest."""

    def __init__(
        self, ctx: ReadContext, target: str, origin: Source, verification: Verification
    ) -> None:
        self._ctx, self._origin, self._verification = ctx, origin, verification
        state_id = ctx.state.chunk.id if ctx.state else None
        key = sha256(ascii((target, state_id)).encode()).hexdigest()
        self._path = paths.join(ctx.config.cachedir, "archive_hash", key)

    @cached_property
    def last(self) -> str | None:
        host = self._ctx.host
        return host.read_bytes(self._path).decode() if host.is_file(self._path) else None

    @cached_property
    def _stated(self) -> str | None:
        origin = self._origin
        checksum = origin.checksum or expected_checksum(self._ctx, origin.url, self._verification)
        return checksum.value if checksum else None

    @cached_property
    def digest(self) -> str:
        """The one that `source_hash` gives or, without that, the archive's own."""
        return self._stated or self._origin.digest()

    def is_current(self) -> bool:
        """Whether the archive is known to be the last one, without downloading it."""
        needs_download = isinstance(self._origin, RemoteSource) and not self._stated
        return self.last is not None and not needs_download and self.last == self.digest

    def plan_update(self) -> list[Step]:
        if self.last == self.digest:
            return []
        content = self._ctx.contents.add(self.digest.encode())
        write = WriteFile(self._path, content, parents=Parents(create=True))
        return [Step(op=write, predicted=Change(result=True))]


def _plan_steps(
    ctx: ReadContext,
    job: Extraction,
    method: Method,
    policy: Policy,
    owner: Access,
    record: Record,
    spare: list[str],
) -> list[Step]:
    contents = job.contents
    if policy.enforce_toplevel and (contents.top_level_dirs[1:] or contents.top_level_files):
        raise StateError(
            "Archive does not have a single top-level directory. "
            f"To unpack it into {job.target} all the same, set 'enforce_toplevel' to False"
        )
    missing, misfits = job.compare()
    job.in_the_way(misfits)  # raises if they may not be replaced
    reason = ""
    if missing:
        reason = ", due to absence of one or more files/dirs"
    elif policy.source_hash_update and record.last not in (None, record.digest):
        reason = ", due to source_hash update"
    is_watching = policy.source_hash_update or policy.skip_files_list_verify
    if reason or misfits or policy.overwrite:
        steps = [_extraction_step(ctx, job, method, owner, spare, reason)]
        # Recorded unasked too, since `source_hash_update` may come together with a new archive.
        owns_cache = ctx.host.uid in (0, ctx.host.inspect(ctx.config.cachedir, True).uid)
        return steps + (record.plan_update() if is_watching or owns_cache else [])
    # If the cache was lost, watching starts again from here.
    steps = record.plan_update() if is_watching and record.last is None else []
    if drift := job.ownership(owner):
        changes = {"updated ownership": True}
        predicted, done = Change("Ownership would be updated", changes), Change(changes=changes)
        steps += [Step(op=op, expect=found, predicted=predicted, done=done) for op, found in drift]
    return steps


def _extraction_step(
    ctx: ReadContext, job: Extraction, method: Method, owner: Access, spare: list[str], reason: str
) -> Step:
    archive, outcome = job.archive, f"extracted to {paths.join(job.target, '')}{reason}"
    given = method.given() | {"user": owner.user, "group": owner.group, "spare": spare}
    # `options` may hold unzip's password.
    secrets = {key: given.pop(key, None) for key in ("password", "options", "list_options")}
    call = Call.of("archive.extract", archive.path, job.target, shown_as=archive.shown_as, **given)
    return Step(
        op=call.with_secrets(ctx.contents, **{k: v for k, v in secrets.items() if v}),
        expect=ctx.host.inspect(archive.path, follow_symlinks=True).unmodified(),
        predicted=Change(f"Archive {archive.shown_as} would be {outcome}"),
        done=_extracted(f"{archive.shown_as} {outcome}"),
    )


@reporter
def _extracted(ctx: ReadContext, changes: dict[str, Any], comment: str) -> Change:
    return Change(comment, changes)


def _local_inputs(verification: Verification) -> list[str]:
    """The files of this host that the next run needs in order to verify the archive."""
    given = (verification.source_hash, verification.source_hash_sig, verification.keyring)
    urls = (url for each in (*given, verification.signature) for url in as_list(each))
    return [local_path_of(url) for url in urls if str(url).startswith(("/", "file://"))]


def _fetch(ctx: ReadContext, target: str, origin: Source, verification: Verification) -> str:
    path = fetch_verified(ctx, origin, verification)
    ctx.shared(_fetched)[target] = origin
    return path


def _fetched(ctx: ReadContext) -> dict[str, Source]:
    """By target, the archive that a state's first plan fetched and verified for its second."""
    return {}
