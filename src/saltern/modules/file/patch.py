"""Apply a diff with the host's `patch`."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from saltern.errors import CommandError
from saltern.host import process
from saltern.host.folders import is_within, staging_area
from saltern.host.found import inspect
from saltern.host.pinned import read_found
from saltern.modules.file.editable_copy import editable_copy
from saltern.ops import Access, WriteFile
from saltern.registry import Context, execution

if TYPE_CHECKING:
    from saltern.modules.cmd.executing import Ran


@execution("file.patch", effect="writes")
def patch(
    ctx: Context,
    originalfile: str,
    patchfile: str,
    options: Any = "",
    dry_run: bool = False,
    stdin: str | None = None,
) -> "Ran":
    """Patch a file, or the files below a folder. Return what cmd.run_all would.

    options: further options for `patch`.
    stdin: the diff itself, if `patchfile` is "-".

    Example: salt '*' file.patch /opt/app /tmp/fix.patch options=-p1
    """
    from saltern.modules.cmd.executing import report, split_words
    from saltern.modules.cmd.options import Options

    words = [*split_words(options), "-i", patchfile]
    if dry_run:
        ran = try_patch(originalfile, words, stdin)
    elif os.path.isfile(originalfile):
        with editable_copy(ctx, originalfile) as copy:
            ran = _run(copy, words, stdin)
        ran["stdout"] = ran["stdout"].replace(copy, originalfile)
    else:
        files = _files_changed(originalfile, words, stdin)
        with ctx.applier.hold(os.path.realpath(originalfile), *files), ExitStack() as inodes:
            for path in files:
                if (found := inspect(path)).kind == "file" and found.link_count > 1:
                    inodes.enter_context(_keeping_inode(ctx, path))
            ran = _run(originalfile, words, stdin)
    return report(ctx, ran, Options())


def _files_changed(folder: str, options: list[str], diff: str | None) -> list[str]:
    # Of two options that contradict each other, the later one counts.
    said = try_patch(folder, [*options, "--verbose", "--quoting-style=literal"], diff)["stdout"]
    names = re.findall(r"^checking file (.+)$", said, re.MULTILINE)
    paths = {os.path.join(os.path.realpath(folder), name) for name in names}
    return sorted(path for path in paths if is_within(path, folder))


@contextmanager
def _keeping_inode(ctx: Context, path: str) -> Iterator[None]:
    """`patch` makes a new file. Afterwards, bring back the old one and give it the new content."""
    with staging_area(os.path.dirname(path)) as staging:
        os.link(path, old := os.path.join(staging, "old"))
        yield
        if (new := inspect(path)).kind == "file" and new.identity != inspect(old).identity:
            content = ctx.contents.add(b"".join(read_found(new)))
            os.replace(old, path)
            ctx.applier.apply(WriteFile(path, content, Access(mode=new.mode)))


def try_patch(target: str, options: list[str], diff: str | None) -> "Ran":
    """What `patch` says that it would do."""
    is_link = os.path.islink(target)  # which it would refuse
    return _run(os.path.realpath(target) if is_link else target, [*options, "--dry-run"], diff)


def _run(target: str, options: list[str], diff: str | None) -> "Ran":
    done = process.run(patch_command(target, options), stdin=diff, env={"LC_ALL": "C"})
    out, err = done.stdout.rstrip(), done.stderr.rstrip()
    return {"pid": done.pid, "retcode": done.retcode, "stdout": out, "stderr": err}


def patch_command(target: str, options: list[str]) -> list[str]:
    """A command that asks nothing, never reverses a patch by itself, and writes no rejects."""
    program = process.which("patch")
    if not program:
        raise CommandError("patch executable not found on minion")
    command = [program, "--batch", "--forward", *options]
    if not any(option.startswith(("-r", "--reject-file")) for option in options):
        command.append("--reject-file=-")
    if not os.path.isdir(target):
        return [*command, "--", target]
    strips = any(option.startswith(("-p", "--strip")) for option in options)
    return [*command, "-d", target, *([] if strips else ["--strip=0"])]
