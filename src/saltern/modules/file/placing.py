"""Putting content at a path that a user has named."""

import os

from saltern.errors import CommandError
from saltern.ops import Access, Parents, WriteFile
from saltern.registry import Context


def write_file(
    ctx: Context,
    dest: str,
    content: bytes | str,
    *,
    makedirs: bool = False,
    mode: int | None = None,
    mode_if_new: int | None = None,
) -> str:
    """Write `dest`, or the file that it links to, and return `dest`.

    `content` is the bytes, or the path of a file that holds them.
    """
    found = ctx.host.inspect(os.path.realpath(dest))
    if found.exists and found.kind != "file":
        raise CommandError(f"{dest} exists and is not a regular file")
    access = Access(mode=mode_if_new if mode is None and not found.exists else mode)
    parents = Parents(create=makedirs, error=f"{dest}: No such file or directory")
    with ctx.contents.scope():
        if isinstance(content, bytes):
            digest = ctx.contents.add(content)
        else:
            digest = ctx.contents.add_file(ctx.host.digest(content), lambda: content)
        ctx.applier.apply(WriteFile(found.path, digest, access, parents))
    return dest
