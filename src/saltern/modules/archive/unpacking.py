"""Unpacking an archive in two moves: all of it into a private folder, and then into place.

So a damaged archive, a wrong password or a full disk leaves the target as it was.
"""

import os
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress

from msgspec import Struct

from saltern.errors import ArgumentError, CommandError
from saltern.host.files import (
    make_folders,
    replace_file,
    replace_hardlink,
    replace_symlink,
    set_access,
)
from saltern.host.folders import staging_area
from saltern.host.labels import labelling
from saltern.host.merging import entry_of, names_needed_by, plan_merge, sparing
from saltern.host.process import run
from saltern.modules.archive.contents import Containment, inner_path
from saltern.modules.archive.reading import Archive, Member
from saltern.ops import MergeFolder
from saltern.registry import Context

# Options that would take the tool out of the private folder, or that look at the old files.
_REFUSED = {
    "tar": ("C", "P", "--directory", "--absolute-names", "--keep-newer-files"),
    "zip": (":", "d", "f", "u"),
}
_KEEPING = {"tar": ("k", "--keep-old-files", "--skip-old-files"), "zip": ("n",)}


class Options(Struct, frozen=True):
    """Options for the `tar` or `unzip` command."""

    words: list[str]
    strip_components: int = 0
    keep_existing: bool = False
    sets_folder_modes: bool = True


def parse_options(text: str | None, archive_format: str) -> Options:
    import re
    import shlex

    try:
        words = shlex.split(text or "")
    except ValueError as error:
        raise ArgumentError(f"'options' is malformed: {error}") from None
    if words and archive_format == "tar" and not words[0].startswith("-"):
        words[0] = "-" + words[0]  # tar's old style, as in "xzf"
    if archive_format == "tar":  # the action, the listing and the archive are ours to give
        words = [re.sub("[xvf]", "", w) if re.fullmatch("-[a-zA-Z]+", w) else w for w in words]
        words = [word for word in words if word not in ("-", "--verbose")]
    flags = {flag for word in words for flag in _flags(word)}
    for flag in sorted(flags):
        if any(refused.startswith(flag) for refused in _REFUSED[archive_format]):
            raise ArgumentError(f"Saltern does not support '{flag}' in 'options'")
    strip = re.search(r"--strip[a-z-]*[ =](\d+)", " ".join(words))
    keep = not flags.isdisjoint(_KEEPING[archive_format])
    return Options(words, int(strip[1]) if strip else 0, keep, "--no-overwrite-dir" not in flags)


def _flags(word: str) -> list[str]:
    if word.startswith("--"):
        return [word.partition("=")[0]] if word != "--" else []
    return list(word[1:]) if word.startswith("-") else []


class Staging(Struct, frozen=True):
    """An empty private folder inside the target, from which renames move things into place."""

    folder: str
    target: str
    new_folders: list[str]  # the target and its parents, if they had to be made

    @classmethod
    @contextmanager
    def inside(cls, target: str, uid: int | None = None) -> Iterator["Staging"]:
        """A failure takes back the folders that were made."""
        with labelling([target]):
            created = make_folders(target, uid=uid)
        try:
            with staging_area(target) as private:
                # One level down: an archive's "." member may open up the folder that it lands in.
                os.mkdir(folder := os.path.join(private, "unpacked"))
                yield cls(folder, target, created)
        except BaseException:
            for path in reversed(created):
                with suppress(OSError):
                    os.rmdir(path)
            raise

    def move_into_place(
        self,
        ctx: Context,
        *,
        spared: Collection[str],
        with_modes: Collection[str],
        doomed: Collection[str] = (),
        keep_existing: bool = False,
    ) -> list[str]:
        """Remove what is `doomed`, except for the `spared` files, and tell what went."""
        folder, target = self.folder, self.target
        needed = set().union(*map(names_needed_by, spared))
        removed = sparing(target, doomed, needed)
        os.chmod(folder, 0o700)
        merge = plan_merge(
            folder, target, removed=set(removed), with_modes=with_modes, keep_existing=keep_existing
        )
        names = {os.path.basename(path) for path in needed}
        for path in merge.moved:
            if os.path.basename(path) in names and entry_of(target, path) in needed:
                raise CommandError(f"Refusing to replace {target}/{path}: the source would be lost")
        ctx.applier.apply(
            MergeFolder(target, source=folder, merge=merge, new_folders=self.new_folders)
        )
        return removed


def unpack(
    archive: Archive, folder: str, keep_modes: bool = True, excludes: Collection[str] = ()
) -> tuple[list[str], set[str]]:
    """Write the members into an empty folder. Give their names, and the folders that got a mode."""
    names, folders, containment = [], [], Containment()
    with closing(archive.read()) as members:
        for member, content in members:
            if member.name in excludes:
                continue
            names.append(member.name)
            if inner := containment.admit(member):
                path = os.path.join(folder, inner)
                _write(member, content, path, folder)
                if member.kind == "folder":
                    folders.append((path, member))
                elif member.kind != "hardlink":
                    _restore_status(path, member, keep_modes)
    for path, member in sorted(folders, key=lambda pair: pair[0], reverse=True):
        _restore_status(path, member, keep_modes)  # last, since a folder may be read-only
    stated = (member for _, member in folders if keep_modes and member.mode is not None)
    return names, {inner_path(member.name) for member in stated}


def _write(member: Member, content: Iterator[bytes], path: str, folder: str) -> None:
    os.makedirs(path if member.kind == "folder" else os.path.dirname(path), exist_ok=True)
    if member.kind == "file":
        replace_file(path, content)
    elif member.kind == "symlink":
        replace_symlink(path, member.link)
    elif member.kind == "hardlink":
        replace_hardlink(path, os.path.join(folder, inner_path(member.link)))
    elif member.kind == "special":
        raise CommandError(
            f"The archive's member {member.name!r} is a device or a pipe. "
            "To have the tar command make it, give 'options', such as --same-permissions"
        )


def _restore_status(path: str, member: Member, keep_modes: bool) -> None:
    uid, gid = (member.uid, member.gid) if os.geteuid() == 0 else (None, None)
    mode = member.mode if keep_modes else None
    try:
        set_access(path, mode=mode, uid=uid, gid=gid, follow_symlinks=False)
        if member.mtime is not None:
            os.utime(path, (member.mtime, member.mtime), follow_symlinks=False)
    except (OverflowError, ValueError) as error:
        raise CommandError(f"The archive's member {member.name!r} is malformed: {error}") from None


def unpack_with_tool(archive: Archive, folder: str, options: Options) -> list[str]:
    """As `unpack`, but by `tar` or `unzip`. The caller must have vetted the members."""
    path = os.path.abspath(archive.path)
    if archive.format == "tar":
        command = ["tar", "-xv", *options.words, "-f", path]
    else:
        password = ["-P", archive.password] if archive.password else []
        command = ["unzip", *password, *options.words, path]
    finished = run(command, cwd=folder)
    if finished.retcode:  # not `check`, whose message could quote the password
        raise CommandError(f"{command[0]} failed on {archive.shown_as}: {finished.stderr.strip()}")
    return finished.stdout.splitlines()


def trimmed(names: list[str], trim_output: bool | int, with_note: bool) -> list[str]:
    limit = 100 if trim_output is True else trim_output
    if not isinstance(limit, int):
        raise ArgumentError("Invalid value for trim_output, must be True/False or an integer")
    if not limit or len(names) <= limit:
        return names
    return names[:limit] + ([f"List trimmed after {limit} files."] if with_note else [])
