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
from saltern.host.folders import is_within, move_over, staging_area
from saltern.host.process import run
from saltern.modules.archive.contents import Containment, inner_path
from saltern.modules.archive.reading import Archive, Member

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
    return Options(words, int(strip[1]) if strip else 0, keep)


def _flags(word: str) -> list[str]:
    if word.startswith("--"):
        return [word.partition("=")[0]] if word != "--" else []
    return list(word[1:]) if word.startswith("-") else []


@contextmanager
def staged(target: str, uid: int | None = None) -> Iterator[str]:
    """Lend an empty private folder inside `target`. A failure takes back the folders made."""
    created = make_folders(target, uid=uid)
    try:
        with staging_area(target) as staging:
            # One level down: an archive's "." member may open up the folder that it lands in.
            os.mkdir(unpacked := os.path.join(staging, "unpacked"))
            yield unpacked
    except BaseException:
        for folder in reversed(created):
            with suppress(OSError):
                os.rmdir(folder)
        raise


def unpack(
    archive: Archive, folder: str, keep_modes: bool = True, excludes: Collection[str] = ()
) -> list[str]:
    """Write the members into an empty folder, and name them."""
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
    return names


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


def plan_moves(
    unpacked: str, place: str, target: str, cleared: Collection[str] = ()
) -> list[tuple[str, str]]:
    """The renames that merge `unpacked` into `place`, once the `cleared` paths are gone."""
    moves = []
    for name in sorted(os.listdir(unpacked)):
        new, old = os.path.join(unpacked, name), os.path.join(place, name)
        is_folder = os.path.isdir(new) and not os.path.islink(new)
        if old in cleared or not os.path.lexists(old):
            moves.append((new, old))
        elif is_folder and os.path.isdir(old):
            if not is_within(old, target):
                raise CommandError(f"{old} is a symbolic link that leads out of {target}")
            os.chmod(new, 0o700)  # it is only emptied
            moves += plan_moves(new, old, target, cleared)
        elif is_folder or (os.path.isdir(old) and not os.path.islink(old)):
            raise CommandError(f"{old} is not of the type that the archive has for it")
        else:
            moves.append((new, old))
    return moves


def make_moves(moves: list[tuple[str, str]], target: str, keep_existing: bool = False) -> None:
    for new, old in moves:
        # Checked anew: an earlier move may have redirected a link on the way.
        if not is_within(os.path.dirname(old), target):
            raise CommandError(f"{old} lies behind a symbolic link that leads out of {target}")
        if keep_existing and os.path.lexists(old):
            continue
        if os.path.isdir(new) and not os.path.islink(new) and not os.access(new, os.W_OK):
            mode = os.stat(new).st_mode & 0o7777  # moving a folder writes to it
            os.chmod(new, 0o700)
            move_over(new, old)
            os.chmod(old, mode)
        else:
            move_over(new, old)


def trimmed(names: list[str], trim_output: bool | int, with_note: bool) -> list[str]:
    limit = 100 if trim_output is True else trim_output
    if not isinstance(limit, int):
        raise ArgumentError("Invalid value for trim_output, must be True/False or an integer")
    if not limit or len(names) <= limit:
        return names
    return names[:limit] + ([f"List trimmed after {limit} files."] if with_note else [])
