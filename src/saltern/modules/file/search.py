"""Look for text in files."""

import os
import re
from typing import Any

from saltern.errors import ArgumentError, CommandError
from saltern.modules.file.edits.substitution import names_carriage_return
from saltern.modules.file.edits.text import compile_pattern, parse_flags, split_lines
from saltern.modules.file.textfile import TextFile
from saltern.registry import Context, ReadContext, execution


@execution("file.search", effect="reads")
def search(
    ctx: ReadContext,
    path: str,
    pattern: str,
    flags: Any = 8,
    bufsize: Any = None,
    ignore_if_missing: bool = False,
    multiline: bool = False,
) -> bool:
    """Tell whether a regular expression matches anywhere in a file.

    flags: names of Python's `re` flags, or their sum; MULTILINE by default.
    multiline: add MULTILINE to `flags`.

    Example: salt '*' file.search /etc/fstab '^/dev/sdb'
    """
    file = TextFile(path, raw_endings=names_carriage_return(pattern))
    if ignore_if_missing and not file.exists:
        return False
    combined = parse_flags(flags) | re.ASCII | (re.MULTILINE if multiline else 0)
    return compile_pattern(pattern, combined).search(file.require_text().text) is not None


@execution("file.contains", effect="reads")
def contains(ctx: ReadContext, path: str, text: str) -> bool:
    """Tell whether a file holds some text. False if it cannot be read.

    Example: salt '*' file.contains /etc/crontab backup.sh
    """
    content = _text_if_readable(path)
    return content is not None and text.strip() in content


@execution("file.contains_regex", effect="reads")
def contains_regex(ctx: ReadContext, path: str, regex: str, lchar: str = "") -> bool:
    """Tell whether any one line matches, once the characters in `lchar` are off its start.

    Example: salt '*' file.contains_regex /etc/passwd '^deploy:'
    """
    compiled = compile_pattern(regex)
    lines = split_lines(_text_if_readable(path) or "")
    return any(compiled.search(line.lstrip(lchar)) for line in lines)


@execution("file.contains_glob", effect="reads")
def contains_glob(ctx: ReadContext, path: str, glob_expr: str) -> bool:
    """Tell whether a glob matches a file's whole content.

    Example: salt '*' file.contains_glob /etc/hosts '*db0?*'
    """
    from fnmatch import fnmatchcase

    content = _text_if_readable(path)
    return bool(content) and fnmatchcase(content or "", glob_expr)


@execution("file.sed_contains", effect="reads")
def sed_contains(ctx: ReadContext, path: str, text: str, limit: str = "", flags: str = "g") -> bool:
    """Tell whether a line, among those that match `limit`, matches an extended POSIX expression.

    An `i` in `flags` ignores case.

    Example: salt '*' file.sed_contains /etc/crontab 'backup|restore'
    """
    from saltern.host.tools import run_tool

    def matching(pattern: str, lines: str, *options: str) -> str:
        # Not sed itself: a pattern could end its expression, and go on with a command.
        done = run_tool("grep", "-aE", *options, "-e", pattern, stdin=lines, check=False)
        if done.retcode > 1:
            raise CommandError(f"Cannot search for '{pattern}': {done.stderr.strip()}")
        return done.stdout

    lines = matching(limit, _text_if_readable(path) or "")
    return bool(matching(text, lines, *(["-i"] if "i" in flags.lower() else [])))


@execution("file.grep", effect="reads")
def grep(ctx: Context, path: str, pattern: str, *opts: Any) -> Any:
    """Run grep on a file or a glob, and return what cmd.run_all would.

    opts: grep's options, one to an argument.

    Example: salt '*' file.grep '/var/log/*.log' timeout -- -i -A2
    """
    from glob import glob

    from saltern.modules.cmd.executing import run_tool, split_words

    options = [split_words(str(option)) for option in opts]
    if crowded := next((words for words in options if len(words) > 1), None):
        raise ArgumentError(f"Pass each of these as an argument of its own: {' '.join(crowded)}")
    path = os.path.expanduser(path)
    words = [word for option in options for word in option]
    return run_tool(ctx, ["grep", *words, "-e", pattern, "--", *(sorted(glob(path)) or [path])])


def _text_if_readable(path: str) -> str | None:
    try:
        file = TextFile(path)
    except (OSError, CommandError):
        return None
    return file.text if file.exists else None
