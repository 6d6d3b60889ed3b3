"""A file tree that is read straight from folders on this host."""

import errno
import os
import stat
from collections.abc import Callable, Hashable

from saltern.config import Config
from saltern.errors import ConfigError
from saltern.tree.backend import Backend, Found, Scan
from saltern.tree.urls import is_text, join, missing, normalize, unreadable

ANY_ENV = "__env__"

_ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG)

Inode = tuple[int, int]


class Roots(Backend):
    """`file_roots` or `pillar_roots`. Of an environment's roots, the first with a file wins."""

    def __init__(self, roots: dict[str, list[str]], config: Config) -> None:
        self._roots = roots
        self._expanded: dict[str, list[str]] = {}
        self._is_ignored = ignore_rule(config)
        self._leaves_root = config.fileserver_followsymlinks
        self._serves_links = not config.fileserver_ignoresymlinks
        self.has_unlisted = ANY_ENV in roots

    def environments(self) -> list[str]:
        return list(dict.fromkeys("base" if env == ANY_ENV else env for env in self._roots))

    def inspect(self, path: str, saltenv: str) -> Found | None:
        located = self._locate(path, saltenv)
        return _describe(located[1]) if located else None

    def revision(self, saltenv: str) -> Hashable | None:
        return None if self._roots_of(saltenv) else ()

    def commits(self, saltenv: str) -> list[str]:
        from saltern.tree.checkout import checked_out

        return list(filter(None, map(checked_out, self._roots_of(saltenv)[:1])))

    def local_path(self, path: str, saltenv: str) -> str:
        file = self._require(path, saltenv)
        if not os.access(file, os.R_OK, effective_ids=True):
            raise unreadable(path, saltenv, OSError(errno.EACCES, os.strerror(errno.EACCES)))
        return file

    def paths_for(self, file: str, saltenv: str) -> list[str]:
        """The paths in the tree of a file of this host; none if it lies outside the roots."""
        file = os.path.normpath(file)
        prefixes = (os.path.join(os.path.abspath(root), "") for root in self._roots_of(saltenv))
        return [file.removeprefix(prefix) for prefix in prefixes if file.startswith(prefix)]

    def read(self, path: str, saltenv: str) -> bytes:
        try:
            with open(self._require(path, saltenv), "rb", buffering=0) as file:
                return file.readall()
        except OSError as error:
            raise unreadable(path, saltenv, error) from None

    def scan(self, folder: str, saltenv: str) -> Scan:
        merged = Scan()
        if (start := normalize(folder)) is not None:
            for root in self._roots_of(saltenv):
                merged.add_missing(self._scan_root(root, start, saltenv))
        return merged

    def is_hidden(self, root: str, path: str) -> bool:
        """For a subclass that keeps some files back, wherever a link leads to them from."""
        return False

    def _roots_of(self, saltenv: str) -> list[str]:
        if saltenv in self._roots:
            if saltenv not in self._expanded:
                self._expanded[saltenv] = _expand(self._roots[saltenv], saltenv)
            return self._expanded[saltenv]
        # The name becomes part of a path, and a minion chooses it.
        is_plain = saltenv and normalize(saltenv) == saltenv
        return _expand(self._roots.get(ANY_ENV, []), saltenv) if is_plain else []

    def _require(self, path: str, saltenv: str) -> str:
        if located := self._locate(path, saltenv):
            return located[0]
        raise missing(path, saltenv)

    def _locate(self, path: str, saltenv: str) -> tuple[str, os.stat_result] | None:
        if not (plain := normalize(path)):
            return None
        for root in self._roots_of(saltenv):
            file = f"{root}/{plain}"
            if self._is_ignored(plain, file):
                continue
            try:
                status = os.stat(file)
            except OSError as error:
                if error.errno in _ABSENT:
                    continue
                raise unreadable(path, saltenv, error) from None
            if stat.S_ISREG(status.st_mode) and self._may_reach(root, plain):
                return file, status
        return None

    def _may_reach(self, root: str, path: str) -> bool:
        """Whether the symlink settings allow whatever links lie on this path."""
        if self.is_hidden(root, "") or self.is_hidden(root, path):
            return False
        if self._serves_links:
            return self._leaves_root or _is_inside(root, path)
        return os.path.realpath(f"{root}/{path}") == os.path.realpath(root) + (path and f"/{path}")

    def _scan_root(self, root: str, start: str, saltenv: str) -> Scan:
        scan = Scan()
        pending = [(start, _ancestors(root, start))] if self._may_reach(root, start) else []
        while pending:
            folder, above = pending.pop()
            try:
                for path, inode in self._scan_folder(root, folder, scan):
                    if inode not in above:  # else a link to a parent would loop
                        pending.append((path, above | {inode}))
            except OSError as error:
                if error.errno not in _ABSENT and not self._is_ignored(folder, f"{root}/{folder}"):
                    scan.problems[folder] = str(unreadable(folder, saltenv, error))
        return scan

    def _scan_folder(self, root: str, folder: str, scan: Scan) -> list[tuple[str, Inode]]:
        """Add one folder's entries to `scan`, and return the folders to enter."""
        below = []
        with os.scandir(f"{root}/{folder}".rstrip("/") or "/") as listing:
            entries = [entry for entry in listing if is_text(entry.name)]
        for entry in entries:
            path = join(folder, entry.name)
            # As in Salt, a pattern hides a folder's files only if it matches them too.
            ignored = self._is_ignored(path, entry.path)
            if ignored and entry.is_file(follow_symlinks=False):
                continue
            if not entry.is_file(follow_symlinks=False) and self.is_hidden(root, path):
                continue
            status = self._follow(root, path, entry, {} if ignored else scan.links)
            if status and stat.S_ISDIR(status.st_mode):
                below.append((path, (status.st_dev, status.st_ino)))
                if not ignored:
                    scan.folders.add(path)
            elif status and stat.S_ISREG(status.st_mode) and not ignored:
                scan.files[path] = _describe(status)
        return below

    def _follow(
        self, root: str, path: str, entry: "os.DirEntry[str]", links: dict[str, str]
    ) -> os.stat_result | None:
        """What an entry leads to, if that may be served. Notes a link in `links`."""
        try:
            if entry.is_symlink():
                if not self._serves_links:
                    return None
                inside = _is_inside(root, path)
                # A link that is followed out of the root is served as its target.
                if (inside or not self._leaves_root) and is_text(to := os.readlink(entry.path)):
                    links[path] = to
                if not inside and not self._leaves_root:
                    return None
            return entry.stat()
        except OSError as error:
            if error.errno in _ABSENT:
                return None
            raise


def ignore_rule(config: Config) -> Callable[[str, str], bool]:
    """Make the test for `file_ignore_*`, which takes a file's path in the tree and its full one."""
    if not config.file_ignore_glob and not config.file_ignore_regex:
        return lambda path, full: False
    import re

    from saltern.dialect.patterns import Pattern

    searches = [Pattern(glob, is_glob=True).match for glob in config.file_ignore_glob]
    try:
        searches += [Pattern(pattern).search for pattern in config.file_ignore_regex]
    except re.error as error:
        raise ConfigError(f"file_ignore_regex: {error.pattern!r}: {error.msg}") from None
    return lambda path, full: any(search(path) or search(full) for search in searches)


def _expand(patterns: list[str], saltenv: str) -> list[str]:
    roots = []
    for pattern in map(os.path.abspath, patterns):
        if any(letter in pattern for letter in "*?["):
            import glob

            roots += sorted(glob.glob(pattern.replace(ANY_ENV, glob.escape(saltenv))))
        else:
            roots.append(pattern.replace(ANY_ENV, saltenv))
    return roots


def _describe(status: os.stat_result) -> Found:
    # A second edit within one tick of the file system's clock leaves ctime as it was.
    tick = 0.05 if status.st_ctime_ns % 10**9 else 2
    version = (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return Found(status.st_size, stat.S_IMODE(status.st_mode), version, status.st_ctime + tick)


def _is_inside(root: str, path: str) -> bool:
    real_root = os.path.realpath(root)
    return os.path.commonpath([real_root, os.path.realpath(f"{root}/{path}")]) == real_root


def _ancestors(root: str, folder: str) -> frozenset[Inode]:
    """A folder and those above it in its root, as far as they can be seen."""
    inodes, path = set(), root
    for name in ["", *folder.split("/")]:
        path = os.path.join(path, name)
        try:
            status = os.stat(path)
        except OSError:
            break
        inodes.add((status.st_dev, status.st_ino))
    return frozenset(inodes)
