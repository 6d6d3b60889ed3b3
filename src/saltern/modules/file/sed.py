"""Edit a file with the host's `sed`."""

import os
from typing import Any

from saltern.modules.file.editable_copy import editable_copy
from saltern.registry import Context, execution


@execution("file.sed", effect="writes")
def sed(
    ctx: Context,
    path: str,
    before: str,
    after: str,
    limit: str = "",
    backup: Any = ".bak",
    options: str = "-r -e",
    flags: str = "g",
    escape_all: bool = False,
    negate_match: bool = False,
) -> Any:
    """Run `s/before/after/flags` over a file. Return what cmd.run_all would; False if no file.

    limit: only on the lines that match this or, with `negate_match`, on the others.
    escape_all: take the patterns as plain text.

    Example: salt '*' file.sed /etc/httpd/httpd.conf 'LogLevel warn' 'LogLevel info'
    """
    from saltern.modules.cmd.executing import run_tool, split_words

    path = os.path.expanduser(path)
    if not os.path.exists(path):
        return False
    escapes = {ord(c): f"\\{c}" for c in ("/^.[$()|*+?{" if escape_all else "/")}
    before, after, limit = (text.translate(escapes) for text in (before, after, limit))
    address = (f"/{limit}/ " if limit else "") + ("!" if negate_match else "")
    script = f"{address}s/{before}/{after}/{flags}"
    command = ["sed", f"-i{'.bak' if backup is True else backup or ''}", *split_words(options)]
    with editable_copy(ctx, path) as copy:
        return run_tool(ctx, [*command, script, "--", copy])
