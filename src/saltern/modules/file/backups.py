"""The copies that `backup: minion` keeps of files that are replaced."""

import os
import stat
from contextlib import suppress
from datetime import datetime
from typing import Any

from saltern.config import Config
from saltern.errors import ArgumentError
from saltern.host.files import look_at, make_folders, read_chunks, replace_file
from saltern.registry import Context, execution
from saltern.registry.types import absolute

_STAMP = "%a_%b_%d_%H:%M:%S_%f_%Y"


def back_up(config: Config, path: str, found: os.stat_result) -> None:
    copy = _stem(config, path) + datetime.now().strftime(_STAMP)
    make_folders(config.cachedir)
    make_folders(os.path.dirname(copy), mode=0o700)
    _copy(path, copy, found)


@execution("file.list_backups", "file.list_backup", effect="reads")
def list_backups(ctx: Context, path: str, limit: int | None = None) -> dict[int, dict[str, Any]]:
    """Number the copies that `backup: minion` has kept of a file, from 0 for the newest.

    Example: salt '*' file.list_backups /etc/app.conf
    """
    folder, prefix = os.path.split(_stem(ctx.config, absolute(path)))
    copies = []
    for entry in os.listdir(folder) if os.path.isdir(folder) else ():
        if entry.startswith(prefix):
            with suppress(ValueError):  # a copy of a file with a longer name
                moment = datetime.strptime(entry.removeprefix(prefix), _STAMP)
                copies.append((moment, os.path.join(folder, entry)))
    return {
        number: {
            "Backup Time": moment.strftime("%a %b %d %Y %H:%M:%S.%f"),
            "Size": os.path.getsize(copy),
            "Location": copy,
        }
        for number, (moment, copy) in enumerate(sorted(copies, reverse=True)[:limit])
    }


@execution("file.restore_backup", effect="writes")
def restore_backup(ctx: Context, path: str, backup_id: int) -> dict[str, Any]:
    """Put back a copy that `file.list_backups` numbers, with the owner and mode that it had.

    What it replaces becomes the newest copy.

    Example: salt '*' file.restore_backup /etc/app.conf 0
    """
    copy, path = _location(ctx, path, backup_id), absolute(path)
    if found := look_at(path):
        back_up(ctx.config, path, found)
    _copy(copy, os.path.realpath(path), os.stat(copy))
    return {"result": True, "comment": f"Successfully restored {copy} to {path}"}


@execution("file.delete_backup", "file.remove_backup", effect="writes")
def delete_backup(ctx: Context, path: str, backup_id: int) -> dict[str, Any]:
    """Remove a copy that `file.list_backups` numbers.

    Example: salt '*' file.delete_backup /etc/app.conf 3
    """
    copy = _location(ctx, path, backup_id)
    os.unlink(copy)
    return {"result": True, "comment": f"Successfully removed {copy}"}


def _location(ctx: Context, path: str, backup_id: int) -> str:
    if entry := list_backups(ctx, path).get(backup_id):
        return str(entry["Location"])
    raise ArgumentError(f"backup_id '{backup_id}' does not exist for {path}")


def _stem(config: Config, path: str) -> str:
    return os.path.join(config.cachedir, "file_backup", f"{os.path.abspath(path).lstrip('/')}_")


def _copy(source: str, destination: str, like: os.stat_result) -> None:
    mode = stat.S_IMODE(like.st_mode)
    replace_file(destination, read_chunks(source), mode=mode, uid=like.st_uid, gid=like.st_gid)
