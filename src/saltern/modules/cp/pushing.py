"""Sending this host's files to its master."""

import os
from collections.abc import Iterator
from fnmatch import fnmatchcase

from saltern.errors import CommandError, SalternError
from saltern.logs import Log
from saltern.messages.files import PIECE_SIZE, PushChunk
from saltern.registry import Context, execution

log = Log(__name__)


@execution("cp.push", effect="writes")
def push(
    ctx: Context,
    path: str,
    keep_symlinks: bool = False,
    upload_path: str | None = None,
    remove_source: bool = False,
) -> bool:
    """Send a file to `cachedir/minions/ID/files` on the master, which must set `file_recv`.

    Gives False if `path` is not the absolute path of a file, or if either path contains `..`.

    keep_symlinks: store it under `path` as given, and not under the path that a link leads to.
    upload_path: store it under this path instead.
    remove_source: delete the file once the master has it on disk.

    Example: salt '*' cp.push /etc/fstab
    """
    if problem := _path_problem(path, upload_path):
        return _nothing_sent(ctx, problem)
    path = path if keep_symlinks else os.path.realpath(path)
    if not os.path.isfile(path):
        return _nothing_sent(ctx, f"{path} is not a file")
    sent = _send(ctx, path, upload_path or path)
    if remove_source:
        if _version(os.stat(path)) != _version(sent):
            raise CommandError(f"{path} was pushed, but changed meanwhile and was not removed")
        os.unlink(path)
    return True


@execution("cp.push_dir", effect="writes")
def push_dir(
    ctx: Context, path: str, glob: str | None = None, upload_path: str | None = None
) -> bool:
    """Send the files below a folder to the master, as `cp.push` does; False if there are none.

    glob: send only the files whose names match this.
    upload_path: store the folder under this path instead.

    Example: salt '*' cp.push_dir /etc/modprobe.d glob='*.conf'
    """
    if problem := _path_problem(path, upload_path):
        return _nothing_sent(ctx, problem)
    top = os.path.realpath(path)
    if not os.path.isdir(top):
        return push(ctx, top, upload_path=upload_path)
    files = sorted(_files_below(top, "*" if glob is None else glob))
    for file in files:
        moved = upload_path and os.path.join(upload_path, os.path.relpath(file, top))
        _send(ctx, file, moved or os.path.realpath(file))
    return bool(files) or _nothing_sent(ctx, f"{top} holds no matching file")


def _path_problem(path: str, upload_path: str | None) -> str:
    if not os.path.isabs(path):
        return f"{path} is not an absolute path"
    for each in (path, upload_path or ""):
        if ".." in each.split("/"):
            return f"{each} contains '..'"
    return ""


def _nothing_sent(ctx: Context, cause: str) -> bool:
    log.error("Nothing was pushed: %s", cause)
    ctx.retcode = 1
    return False


def _files_below(top: str, glob: str) -> Iterator[str]:
    """Sockets, devices and broken links are left out. An unreadable folder is an error."""

    def fail(error: OSError) -> None:
        raise error

    for folder, _, names in os.walk(top, onerror=fail):
        paths = (os.path.join(folder, name) for name in names if fnmatchcase(name, glob))
        yield from filter(os.path.isfile, paths)


def _send(ctx: Context, path: str, destination: str) -> os.stat_result:
    """Give the status that the file had before it was read."""
    name, upload = os.fsencode(os.path.normpath(destination).lstrip("/")), os.urandom(16).hex()
    with open(path, "rb") as file:
        before, offset, is_last = os.fstat(file.fileno()), 0, False
        # Read to the end and not to `st_size`, which is wrong for files in /proc and /sys.
        while not is_last:
            data = file.read(PIECE_SIZE)
            is_last = len(data) < PIECE_SIZE
            if is_last and _was_rewritten(before, os.fstat(file.fileno())):
                raise CommandError(f"Cannot push {path}. It was rewritten while it was being read")
            _ask(ctx, path, PushChunk(upload, name, before.st_size, offset, data, is_last))
            offset += len(data)
    return before


def _ask(ctx: Context, path: str, chunk: PushChunk) -> None:
    try:
        ctx.node.ask(chunk)
    except SalternError as error:
        advice = "; upgrade the master" if "does not offer" in str(error) else ""
        raise CommandError(f"Cannot push {path}. {error}{advice}") from None


def _was_rewritten(before: os.stat_result, after: os.stat_result) -> bool:
    """A file that has grown is taken to be a log, whose earlier bytes still hold."""
    return after.st_size <= before.st_size and _version(after) != _version(before)


def _version(status: os.stat_result) -> tuple[int, int, int, int]:
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns
