"""Taking a job's journal entries back, last first, except where a path was edited since."""

import errno
from collections.abc import Sequence

from saltern.errors import ConflictError
from saltern.host.found import Found, inspect
from saltern.ops import MergeFolder, Op, Remove
from saltern.ops.applying import Applier
from saltern.ops.journal import Entry
from saltern.ops.marks import Scope, covers, covers_content, differences, redirected, scope_of


def took_effect(entry: Entry) -> bool:
    """An operation that fails changes nothing, unless it works through a tree."""
    failed = entry.ending is not None and entry.ending.failed
    return not failed or isinstance(entry.op, MergeFolder | Remove)


class Reverter:
    """Call `revert` for the entries, last first. A dry run takes the same decisions."""

    def __init__(self, applier: Applier, entries: Sequence[Entry], dry_run: bool) -> None:
        self._applier, self._dry_run = applier, dry_run
        self._entries = [each for each in entries if each.undo and each.ending]
        # Found beforehand, so that a file whose content was edited keeps its mode too.
        self._edited: set[str] = set()
        while self._find_edits():
            pass
        self._reverted = _Reverted()

    def revert(self, entry: Entry) -> bool:
        """False if it is as before the job already. Raises ConflictError if it is left alone."""
        scope = _scope(entry)
        if edited := self._edits_in(scope):
            if self._is_as_before(scope):
                return False
            raise ConflictError(_describe(entry, edited))
        if self._dry_run:
            return True
        applier = self._applier
        with applier.hold(*scope), applier.contents.scope():
            # The operations must meet what was judged, even if a folder is swapped for a link.
            judged = {path: inspect(path) for path in scope}
            if edited := _redirected(entry) or self._reverted.unexplained(entry):
                self._edited.update(edited)
                raise ConflictError(_describe(entry, edited))
            for digest, data in entry.contents.items():
                applier.contents.add(data, digest)
            self._reverted.add(entry)
            try:
                for op in entry.undo or ():
                    expect, *_ = [judged.pop(path, None) for path in op.paths()]
                    self._apply(op, expect)
            except Exception:
                self._edited.update(scope)  # the entries before it no longer fit
                raise
            self._reverted.add(entry)
        if any(inspect(path).identity != inode for path, inode in entry.shared.items()):
            raise ConflictError("It was restored, but its former hard links keep the job's change")
        return True

    def _apply(self, op: Op, expect: Found | None) -> None:
        # A parent that the job made stays if something else has been put in it, or in its place.
        if (parent := _made_parent(op)) and inspect(parent).kind != "folder":
            return
        try:
            self._applier.apply(op, expect)
        except OSError as error:
            if not parent or error.errno != errno.ENOTEMPTY:
                raise

    def _find_edits(self) -> bool:
        """Go through the entries as an undo would, and tell whether that found new edits."""
        known, reverted = len(self._edited), _Reverted()
        for entry in reversed(self._entries):
            scope = _scope(entry)
            if self._edits_in(scope):
                continue
            if edited := reverted.unexplained(entry):
                self._edited.update(edited)
            else:
                reverted.add(entry)
        return len(self._edited) > known

    def _edits_in(self, scope: Scope) -> list[str]:
        return sorted(path for path in self._edited if covers(scope, path))

    def _is_as_before(self, scope: Scope) -> bool:
        for path, deep in scope.items():
            first = next(each for each in self._entries if covers(_scope(each), path))
            if deep and not covers_content(_scope(first), path):
                # Only its owner or mode changed at first, so a later entry has its old content.
                later = next(e for e in self._entries if covers_content(_scope(e), path))
                if any(in_content for _, in_content in differences({path: True}, later.found)):
                    return False
                deep = False
            if any(differences({path: deep}, first.found)):
                return False
        return True


class _Reverted:
    """What an undo has put back so far, and so need not be as an earlier entry left it."""

    def __init__(self) -> None:
        self._scope: Scope = {}
        self._inodes: dict[tuple[int, int], bool] = {}  # of files that have further names
        self._parents: set[str] = set()  # what else is in one is still judged by itself

    def add(self, entry: Entry) -> None:
        self._parents.update(filter(None, map(_made_parent, entry.undo or ())))
        for path, deep in _scope(entry).items():
            self._scope[path] = deep or self._scope.get(path, False)
            if (found := inspect(path)).kind == "file" and found.link_count > 1:
                self._inodes[found.identity] = deep or self._inodes.get(found.identity, False)

    def unexplained(self, entry: Entry) -> list[str]:
        """The paths that are not as the entry left them, for no reason that the undo knows."""
        found = differences(_scope(entry), entry.ending.left if entry.ending else {})
        differing = dict(found) | dict.fromkeys(_redirected(entry), True)
        return [path for path, deep in differing.items() if not self._explains(path, deep)]

    def _explains(self, path: str, in_content: bool) -> bool:
        if path in self._parents or (covers_content if in_content else covers)(self._scope, path):
            return True
        deep = self._inodes.get(inspect(path).identity)
        return deep is not None and (deep or not in_content)


def _scope(entry: Entry) -> Scope:
    return scope_of(entry.undo or ())


def _redirected(entry: Entry) -> list[str]:
    """Another folder can have a file with the same mark, or lack one just the same."""
    return redirected(_scope(entry), entry.ending.linked if entry.ending else {})


def _made_parent(op: Op) -> str | None:
    return op.path if isinstance(op, Remove) and not op.recursive else None


def _describe(entry: Entry, edited: Sequence[str]) -> str:
    if paths := _redirected(entry):
        return f"Left alone, because {paths[0]} now leads to another folder"
    more = f" and {len(edited) - 1} more" if len(edited) > 1 else ""
    return f"Left alone, because of later changes to {edited[0]}{more}"
