"""Apply a diff with the host's `patch`."""

import os
from typing import Any

from saltern.errors import CommandError
from saltern.host.process import which
from saltern.registry import Context, execution


@execution("file.patch", effect="writes")
def patch(
    ctx: Context, originalfile: str, patchfile: str, options: Any = "", dry_run: bool = False
) -> Any:
    """Patch a file, or the files below a folder. Return what cmd.run_all would.

    options: further options for `patch`.

    Example: salt '*' file.patch /opt/app /tmp/fix.patch options=-p1
    """
    from saltern.modules.cmd.executing import run_tool, split_words

    words = [*split_words(options), "-i", patchfile, *(["--dry-run"] if dry_run else [])]
    return run_tool(ctx, patch_command(originalfile, words))


def patch_command(target: str, options: list[str]) -> list[str]:
    """A command that asks no questions, never reverses unbidden, and leaves no rejects about."""
    program = which("patch")
    if not program:
        raise CommandError("patch executable not found on minion")
    command = [program, "--batch", "--forward", *options]
    if not any(option.startswith(("-r", "--reject-file")) for option in options):
        command.append("--reject-file=-")
    if not os.path.isdir(target):
        return [*command, "--", target]
    strips = any(option.startswith(("-p", "--strip")) for option in options)
    return [*command, "-d", target, *([] if strips else ["--strip=0"])]
