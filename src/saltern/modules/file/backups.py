"""The copies that `backup: minion` keeps of files that are replaced, and restoring files."""

import os
from contextlib import suppress
from datetime import datetime
from typing import Any

from saltern.config import Config
from saltern.errors import ArgumentError, CommandError
from saltern.host.attributes import read_attributes
from saltern.ops import Access, Copy, Found, Parents, WriteFile
from saltern.registry import Context, ReadContext, Step, execution
from saltern.registry.types import AbsolutePath, absolute

_STAMP = "%a_%b_%d_%H:%M:%S_%f_%Y"


def plan_backups(ctx: ReadContext, backup: Any, found: Found) -> list[Step]:
    """Save a file, or each file in a folder, if `backup` or the config's `backup_mode` says so."""
    if (backup or ctx.config.backup_mode) not in ("minion", "both"):
        return []
    everything = ctx.host.walk(found) if found.kind == "folder" else [found]
    return [Step(op=_saving(ctx.config, f.path), expect=f) for f in everything if f.kind == "file"]


def _saving(config: Config, path: str) -> Copy:
    copy = _stem(config, path) + datetime.now().strftime(_STAMP)
    return Copy(copy, source=path, parents=Parents(create=True, access=Access(mode=0o700)))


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


@execution("file.list_backups_dir", effect="reads")
def list_backups_dir(ctx: Context, path: str, limit: int | None = None) -> dict[str, Any]:
    """Do as `file.list_backups` for each file of a folder, by name.

    As in Salt, the folder is all of `path` up to its last slash.

    Example: salt '*' file.list_backups_dir /etc/app/
    """
    folder = os.path.dirname(absolute(path))
    saved = os.path.dirname(_stem(ctx.config, os.path.join(folder, "any")))
    entries = os.listdir(saved) if os.path.isdir(saved) else []
    names = sorted({entry.rsplit("_", _STAMP.count("_") + 1)[0] for entry in entries})
    copies = {name: list_backups(ctx, os.path.join(folder, name), limit) for name in names}
    return {name: found for name, found in copies.items() if found}


@execution("file.restore_backup", effect="writes")
def restore_backup(ctx: Context, path: AbsolutePath, backup_id: int) -> dict[str, Any]:
    """Put back a copy that `file.list_backups` numbers, with the owner and mode that it had.

    What it replaces becomes the newest copy.

    Example: salt '*' file.restore_backup /etc/app.conf 0
    """
    copy, real = ctx.host.inspect(_location(ctx, path, backup_id)), os.path.realpath(path)
    content = ctx.contents.add_file(ctx.host.digest(copy.path), lambda: copy.path)
    with ctx.applier.hold(real):
        if os.path.exists(real):
            ctx.applier.apply(_saving(ctx.config, real))
        attributes = read_attributes(copy.path)
        ctx.applier.apply(WriteFile(real, content, Access.of(copy), attributes=attributes))
    return {"result": True, "comment": f"Successfully restored {copy.path} to {path}"}


@execution("file.delete_backup", "file.remove_backup", effect="writes")
def delete_backup(ctx: Context, path: str, backup_id: int) -> dict[str, Any]:
    """Remove a copy that `file.list_backups` numbers.

    Example: salt '*' file.delete_backup /etc/app.conf 3
    """
    copy = _location(ctx, path, backup_id)
    os.unlink(copy)
    return {"result": True, "comment": f"Successfully removed {copy}"}


@execution("file.restore_interrupted", effect="writes")
def restore_interrupted(ctx: Context) -> bool:
    """Restore the files that a crash left half written. The minion does so when it starts.

    Example: salt '*' file.restore_interrupted
    """
    if failed := ctx.applier.recover():
        raise CommandError(f"Cannot restore {', '.join(failed)}: the log has the cause")
    return True


def _location(ctx: Context, path: str, backup_id: int) -> str:
    if entry := list_backups(ctx, path).get(backup_id):
        return str(entry["Location"])
    raise ArgumentError(f"backup_id '{backup_id}' does not exist for {path}")


def _stem(config: Config, path: str) -> str:
    return os.path.join(config.cachedir, "file_backup", f"{os.path.abspath(path).lstrip('/')}_")
