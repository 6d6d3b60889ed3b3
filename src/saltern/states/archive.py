"""archive.extracted."""

import os
import stat
from contextlib import suppress
from typing import Any

from msgspec import Struct

from saltern.errors import ArgumentError, StateError
from saltern.host.files import digest_of, look_at, make_folders, remove_path, replace_file
from saltern.host.folders import is_within
from saltern.modules.archive import reading, unpacking
from saltern.modules.archive.contents import Containment, Contents, summarize
from saltern.modules.archive.reading import Archive
from saltern.modules.file.sources import (
    LocalSource,
    Source,
    Verification,
    expected_checksum,
    fetch_verified,
    find_source,
)
from saltern.registry import ArgumentGroup, Change, Context, state
from saltern.registry.legacy import Plan, Step
from saltern.registry.types import absolute
from saltern.states._oldfile.access import Access, Ownership
from saltern.states._oldfile.cleaning import walk
from saltern.states._oldfile.directory import Drift, find_drift
from saltern.states.file.steps import Discovery, apply_plan


class Method(ArgumentGroup, frozen=True, kw_only=True):
    """How the archive is read and unpacked."""

    archive_format: str | None = None
    options: str | None = None
    list_options: str | None = None
    password: str | None = None
    use_cmd_unzip: bool = False
    extract_perms: bool = True
    trim_output: Any = False


class Policy(ArgumentGroup, frozen=True, kw_only=True):
    """When the archive is unpacked, and what may make way for it."""

    enforce_toplevel: bool = True
    enforce_ownership_on: str | None = None
    overwrite: bool = False
    force: bool = False
    clean: bool = False
    clean_parent: bool = False
    source_hash_update: bool = False
    skip_files_list_verify: bool = False


@state("archive.extracted")
def extracted(
    ctx: Context,
    name: str,
    source: Any,
    *,
    verification: Verification,
    method: Method,
    policy: Policy,
    ownership: Ownership,
    if_missing: str | None = None,
    keep: bool = True,
) -> Plan:
    """Unpack a tar or zip archive into the folder `name`, if any of its paths is missing there.

    `source` and its verification are as for `file.managed`. Nothing is done if `if_missing` exists.
    `overwrite` unpacks in every run, and `source_hash_update` when the archive has changed. The
    archive must have one top folder, unless `enforce_toplevel` is off. `options` go to `tar` or
    `unzip`. Before unpacking, `clean` removes the archive's top paths, `clean_parent` everything
    in `name`, and `force` paths of the wrong type. No member can be written outside `name`.

    Example:
        /opt/app:
          archive.extracted:
            - source: https://example.com/app-1.0.tar.gz
            - source_hash: https://example.com/SHA256SUMS
            - options: --strip-components=1
            - enforce_toplevel: False
    """
    target = os.path.abspath(absolute(name))
    _check_arguments(target, policy, verification)
    if if_missing is not None and os.path.exists(absolute(if_missing)):
        return Plan(comment=f"Path {if_missing} exists")
    origin = find_source(ctx, source, verification)
    form = reading.archive_format(method.archive_format, origin.url)
    if method.password and form != "zip":
        raise ArgumentError("The 'password' argument is only supported for zip archives")
    options = unpacking.parse_options(method.options, form)
    job = Extraction(
        ctx, target, origin, verification, form, options, method, policy, ownership.access()
    )
    if policy.skip_files_list_verify and job.is_recorded():
        return Plan(comment=f"Archive {origin.url} has not changed since it was extracted")
    if isinstance(origin, LocalSource):
        return job.plan()

    def fetch_and_converge() -> Change:
        done = apply_plan(job.plan())
        if not (keep and verification.keep_source):
            origin.discard()
        return done

    # As in Salt, a dry run transfers no archive, so it cannot tell what is missing.
    forecast = f"Archive {origin.url} would be cached (if necessary) and checked"
    return Plan([Discovery(Change(forecast), fetch_and_converge)], warnings=ownership.warnings)


def _check_arguments(target: str, policy: Policy, verification: Verification) -> None:
    if os.path.exists(target) and not os.path.isdir(target):
        raise StateError(f"{target} exists and is not a directory")
    if policy.clean and policy.clean_parent:
        raise ArgumentError("Only one of 'clean' and 'clean_parent' can be set to True")
    if policy.clean_parent and os.path.realpath(target) == "/":
        raise ArgumentError("Refusing to use 'clean_parent' on \"/\"")
    if policy.skip_files_list_verify and verification.skip_verify:
        raise ArgumentError("Only one of 'skip_files_list_verify' and 'skip_verify' can be set")
    if policy.enforce_ownership_on and not is_within(absolute(policy.enforce_ownership_on), target):
        raise ArgumentError(f"Value for 'enforce_ownership_on' must be within {target}")


class Extraction(Struct, frozen=True):
    ctx: Context
    target: str
    source: Source
    verification: Verification
    format: str
    options: unpacking.Options
    method: Method
    policy: Policy
    access: Access

    @property
    def shown_target(self) -> str:
        return os.path.join(self.target, "")

    def plan(self) -> Plan:
        path = fetch_verified(self.ctx, self.source, self.verification)
        method = self.method
        archive = Archive(path, self.format, self.source.url, method.password, method.list_options)
        contents = self._vet(archive)
        missing, misfits = compare(self.target, contents)
        doomed = self._make_way(contents, misfits)
        reason = ""
        if missing:
            reason = ", due to absence of one or more files/dirs"
        elif self.policy.source_hash_update and self._record() not in (None, self._checksum()):
            reason = ", due to source_hash update"
        steps: list[Step] = []
        if reason or misfits or self.policy.overwrite:
            forecast = (
                f"Archive {self.source.url} would be extracted to {self.shown_target}{reason}"
            )
            steps = [Discovery(Change(forecast), lambda: self._extract(archive, doomed, reason))]
            steps.append(Discovery(Change(), lambda: self._hand_over(contents)))
            return Plan(steps)
        if self._record() is None:  # the cache was lost, so start to watch from here
            self._keep_record()
        if self._ownership_drift(contents):
            predicted = Change("Ownership would be updated", {"updated ownership": True})
            steps = [Discovery(predicted, lambda: self._hand_over(contents))]
        return Plan(steps, "All files in archive are already present")

    def is_recorded(self) -> bool:
        """Whether this very archive was the last to be unpacked here."""
        recorded = self._record()
        return recorded is not None and recorded == self._checksum() and os.path.isdir(self.target)

    def _vet(self, archive: Archive) -> Contents:
        members, containment = archive.members(), Containment()
        for member in members:
            containment.admit(member)
        contents = summarize(members, self.options.strip_components)
        if not (contents.dirs or contents.files or contents.links):
            raise StateError(f"No files would be extracted from {self.source.url}")
        if self.policy.enforce_toplevel and (
            contents.top_level_dirs[1:] or contents.top_level_files
        ):
            raise StateError(
                "Archive does not have a single top-level directory. "
                f"To unpack it into {self.target} all the same, set 'enforce_toplevel' to False"
            )
        return contents

    def _make_way(self, contents: Contents, misfits: list[str]) -> list[str]:
        """What must be removed if the archive is unpacked, as relative paths."""
        if self.policy.clean_parent:
            return os.listdir(self.target) if os.path.isdir(self.target) else []
        if self.policy.clean:
            return [top for top in contents.top_level if os.path.lexists(self._path(top))]
        if misfits and not self.policy.force:
            raise StateError(
                f"These paths in {self.target} are of the incorrect type. Set 'force' to True to "
                "replace them:" + "".join(f"\n- {path}" for path in misfits)
            )
        return misfits

    def _extract(self, archive: Archive, doomed: list[str], reason: str) -> Change:
        uid = self.access.resolve()["uid"]
        is_new = not os.path.isdir(self.target)
        by_tool = bool(self.method.options) or (self.format == "zip" and self.method.use_cmd_unzip)
        with unpacking.staged(self.target, uid) as folder:
            if by_tool:
                names = unpacking.unpack_with_tool(archive, folder, self.options)
            else:
                names = unpacking.unpack(
                    archive, folder, self.method.extract_perms or self.format == "tar"
                )
            names = unpacking.trimmed(names, self.method.trim_output, self.format == "zip")
            cleared = {self._path(path) for path in doomed}
            moves = unpacking.plan_moves(folder, self.target, self.target, cleared)
            for path in sorted(cleared):
                if is_within(os.path.dirname(path), self.target):
                    remove_path(path)
            unpacking.make_moves(moves, self.target, self.options.keep_existing)
        self._keep_record()
        changes: dict[str, Any] = {}
        if self.policy.clean_parent and not is_new:
            changes["removed"] = (
                f"Directory {self.shown_target} was removed prior to the extraction"
            )
        elif doomed:
            changes["removed"] = [os.path.join(self.target, path) for path in doomed]
        if is_new or self.policy.clean_parent:
            changes["directories_created"] = [self.shown_target]
        comment = f"{self.source.url} extracted to {self.shown_target}{reason}"
        return Change(comment, changes | {"extracted_files": names})

    def _ownership_drift(self, contents: Contents) -> list[Drift]:
        if self.access == Access():
            return []
        chosen = self.policy.enforce_ownership_on
        paths = []
        for top in [chosen] if chosen else map(self._path, contents.top_level):
            paths += [top] if os.path.islink(top) else [top, *(path for path, _ in walk(top))]
        return [drift for path in paths for drift in find_drift(path, self.access)]

    def _hand_over(self, contents: Contents) -> Change:
        drifts = self._ownership_drift(contents)
        for drift in drifts:
            self.access.impose(drift.path, drift.found)
        return Change(changes={"updated ownership": True} if drifts else {})

    def _path(self, relative: str) -> str:
        return os.path.join(self.target, relative.rstrip("/"))

    # The record says which archive this state last unpacked into this target.

    def _checksum(self) -> str:
        stated = self.source.checksum or expected_checksum(
            self.ctx, self.source.url, self.verification
        )
        return stated.value if stated else ""

    def _record_path(self) -> str:
        state_id = self.ctx.state.chunk.id if self.ctx.state else None
        key = digest_of([ascii((self.target, state_id)).encode()])
        return os.path.join(self.ctx.config.cachedir, "archive_hash", key)

    def _record(self) -> str | None:
        with suppress(FileNotFoundError), open(self._record_path(), encoding="ascii") as file:
            return file.read() if self._checksum() else None
        return None

    def _keep_record(self) -> None:
        watching = self.policy.source_hash_update or self.policy.skip_files_list_verify
        if watching and (checksum := self._checksum()):
            make_folders(os.path.dirname(self._record_path()))
            replace_file(self._record_path(), checksum.encode())


def compare(target: str, contents: Contents) -> tuple[bool, list[str]]:
    """Whether any of the archive's paths is missing, and which are there as another type."""
    missing, misfits = False, []
    for paths, wanted in (
        (contents.dirs, stat.S_IFDIR),
        (contents.files, None),
        (contents.links, stat.S_IFLNK),
    ):
        for path in paths:
            found = look_at(os.path.join(target, path.rstrip("/")), follow_symlinks=False)
            if found is None:
                missing = True
                continue
            kind = stat.S_IFMT(found.st_mode)
            if (kind if kind in (stat.S_IFDIR, stat.S_IFLNK) else None) != wanted:
                misfits.append(path)
    return missing, misfits
