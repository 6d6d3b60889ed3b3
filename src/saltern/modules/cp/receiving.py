"""The minion's half of `salt-cp`."""

import os
import time
from contextlib import suppress
from typing import Any

from saltern.errors import ArgumentError, CommandError, describe_os_error
from saltern.host.files import digest_of, file_digest, make_folders
from saltern.host.labels import labelling
from saltern.logs import Log
from saltern.modules.file.placing import write_file
from saltern.registry import Context, execution

log = Log(__name__)

ABANDONED_AFTER = 86_400


@execution("cp.recv", effect="writes")
def recv(ctx: Context, files: Any, dest: str) -> dict[str, bool]:
    """Write files, given as a mapping of names to contents, to `dest` or into that folder.

    Tells for each path whether it was written.

    Example: salt '*' cp.recv '{motd: Welcome}' /etc
    """
    if not isinstance(files, dict):
        raise ArgumentError("'files' must map names to contents")
    is_folder = os.path.isdir(dest)
    if not is_folder and (len(files) > 1 or dest.endswith("/")):
        raise CommandError(f"{dest} is not a folder")
    written = {}
    for name, content in files.items():
        path = os.path.join(dest, os.path.basename(str(name))) if is_folder else dest
        try:
            written[path] = bool(write_file(ctx, path, _as_bytes(content)))
        except (OSError, CommandError) as error:
            cause = describe_os_error(error) if isinstance(error, OSError) else error
            log.error("cp.recv: %s", cause)
            written[path], ctx.retcode = False, 1
    return written


@execution("cp.recv_chunked", effect="writes")
def recv_chunked(
    ctx: Context,
    dest: str,
    chunk: Any,
    append: bool = False,
    final: bool = True,
    mode: int | None = None,
    digest: str | None = None,
    name: str = "",
) -> bool:
    """Take one piece of a file. `dest` is replaced in one step when the `final` piece is in.

    `append` is false for the first piece. `mode` is a number, as `stat` gives it. `digest` is the
    SHA-256 of the whole file, and guards against a lost piece. A `chunk` of None makes a folder.
    If `dest` is a folder, the file goes into it as `name`.

    Example: salt '*' cp.recv_chunked /etc/motd Welcome
    """
    if chunk is None:
        with labelling([dest]):
            make_folders(dest)
        return True
    if name and os.path.isdir(dest):
        dest = os.path.join(dest, os.path.basename(name))
    # Pieces gather where no other user can get at them, which is not true beside every `dest`.
    folder = os.path.join(ctx.config.cachedir, "incoming")
    draft = os.path.join(folder, digest_of([os.fsencode(os.path.abspath(dest))]))
    if not append:
        make_folders(folder, mode=0o700)
        _drop_abandoned(folder)
    elif not os.path.exists(draft):
        raise CommandError(f"The first part of {dest} never arrived")
    try:
        with open(draft, "ab" if append else "wb") as file:
            file.write(_as_bytes(chunk))
        if not final:
            return True
        if digest and file_digest(draft) != digest:
            raise CommandError(f"{dest} did not arrive whole, and was left as it was")
        bits = None if mode is None else mode & 0o7777
        write_file(ctx, dest, draft, makedirs=True, mode=bits)
    except (OSError, CommandError, ArgumentError):
        _drop(draft)  # so that no later piece can complete a file with a hole in it
        raise
    _drop(draft)
    return True


def _as_bytes(content: Any) -> bytes:
    if not isinstance(content, bytes | str):
        raise ArgumentError(f"A file's content must be text or bytes, not {content!r:.100}")
    return content.encode(errors="surrogateescape") if isinstance(content, str) else content


def _drop(draft: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(draft)


def _drop_abandoned(folder: str) -> None:
    for entry in os.scandir(folder):
        with suppress(FileNotFoundError):
            if time.time() - entry.stat().st_mtime > ABANDONED_AFTER:
                os.unlink(entry.path)
