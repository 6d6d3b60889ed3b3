"""Letting a program such as `sed` edit a file, without the damage that replacing it would do."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from saltern.host.found import inspect
from saltern.modules.file.textfile import Backup, TextFile
from saltern.ops import Access, Remove
from saltern.registry import Context

_ANY_BYTES = "latin-1"


@contextmanager
def editable_copy(ctx: Context, path: str) -> Iterator[str]:
    """Yield the path of a private copy, and then give the file the changes made to that.

    So the file keeps its links and ACL, and no parallel edit is lost. If the program makes a backup
    of the copy, the file gets one with the same suffix.
    """
    from tempfile import TemporaryDirectory

    with (
        TextFile.locked(ctx, path, _ANY_BYTES, raw_endings=True) as file,
        TemporaryDirectory() as folder,
    ):
        name, mode = os.path.basename(file.found.path), file.found.mode & 0o777
        with open(copy := os.path.join(folder, name), "wb") as draft:
            draft.write(file.text.encode(_ANY_BYTES))
        os.chmod(copy, mode)
        yield copy
        for other in os.listdir(folder):
            if other != name and other.startswith(name):
                for op in file.backup_ops(Backup(other.removeprefix(name))):
                    ctx.applier.apply(op)
        if not (after := inspect(copy)).exists:
            ctx.applier.apply(Remove(file.found.path), file.found)
            return
        text = TextFile(copy, _ANY_BYTES, raw_endings=True).text
        if text != file.text or after.mode != mode:
            file.write(ctx, text, access=Access(mode=None if after.mode == mode else after.mode))
