"""Giving what an archive holds to a user and a group, without losing set-ID bits."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress

from saltern.host.files import digest_of, set_access
from saltern.host.found import Found, inspect
from saltern.modules.archive.contents import inner_path
from saltern.modules.archive.reading import Archive
from saltern.ops import Access, SetAccess

_SET_ID = stat.S_ISUID | stat.S_ISGID


def own_unpacked(tops: Iterable[str], owner: Access) -> bool:
    """Change the owner in a private folder, where each mode is the archive's. Tell if any did."""
    ids, changed = owner.resolve(), False
    uid, gid = ids["uid"], ids["gid"]
    for found in _drifted(tops, Access(user=uid, group=gid)):
        set_access(found.path, uid=uid, gid=gid, mode=found.mode, follow_symlinks=False)
        changed = True
    return changed


def plan_ownership(
    tops: Iterable[str], owner: Access, archive: Archive, target: str, strip_components: int
) -> list[tuple[SetAccess, Found]]:
    """Each change of owner that is due, with what it expects.

    A change of owner drops the set-ID bits of another user's file, who may have planted it. They
    stay where the archive has those bits too, on the very same content.
    """
    drifted = {found.identity: found for found in _drifted(tops, owner)}
    accesses = dict.fromkeys(drifted, owner)
    if any(found.kind == "file" and found.mode & _SET_ID for found in drifted.values()):
        for path, mode, digest in _set_id_members(archive, strip_components):
            found = drifted.get(inspect(os.path.join(target, path)).identity)
            if found and not found.mode & _SET_ID & ~mode:
                found = found.with_content()
                if found.digest == digest:
                    drifted[found.identity] = found
                    accesses[found.identity] = owner.with_mode(found.mode)
    return [(SetAccess(found.path, accesses[key]), found) for key, found in drifted.items()]


def _set_id_members(archive: Archive, strip_components: int) -> Iterator[tuple[str, int, str]]:
    with closing(archive.read()) as members:
        for member, content in members:
            if member.kind == "file" and member.mode and member.mode & _SET_ID:
                yield inner_path(member.name, strip_components), member.mode, digest_of(content)


def _drifted(tops: Iterable[str], owner: Access) -> Iterator[Found]:
    if owner != Access():
        for top in tops:
            yield from filter(owner.drift, _tree(top))


def _tree(path: str) -> Iterator[Found]:
    """A folder comes after its content, so that its new owner cannot change that meanwhile."""
    with suppress(PermissionError):  # an ordinary user cannot look into a closed folder
        found = inspect(path)
        if found.kind == "folder":
            with suppress(PermissionError):
                for name in sorted(os.listdir(path)):
                    yield from _tree(os.path.join(path, name))
        if found.exists:
            yield found
