"""Edit text files in place."""

import os
from typing import Any

from saltern.errors import ArgumentError
from saltern.modules.file.edits.additions import append_lines, prepend_lines
from saltern.modules.file.edits.blocks import (
    MARKER_END,
    MARKER_START,
    Placement,
    block_body,
    replace_block,
)
from saltern.modules.file.edits.comments import Commenter
from saltern.modules.file.edits.lines import LineEdit, edit_line
from saltern.modules.file.edits.substitution import Substitution, names_carriage_return, substitute
from saltern.modules.file.edits.text import compile_pattern, diff_lines, split_lines
from saltern.modules.file.textfile import Backup, TextFile, backup_as, dated_backup
from saltern.registry import Context, execution
from saltern.registry.types import Texts


@execution("file.replace", effect="writes")
def replace(
    ctx: Context,
    path: str,
    pattern: str,
    repl: str,
    *,
    backup: Any = ".bak",
    dry_run: bool = False,
    search_only: bool = False,
    show_changes: bool = True,
    ignore_if_missing: bool = False,
    preserve_inode: bool = True,
    how: Substitution,
) -> str | bool:
    """Replace what a regular expression matches, and return the diff.

    The arguments are those of the state, and:
    dry_run: change nothing.
    search_only: only tell whether the pattern is there.
    show_changes: False returns whether anything changed, in place of the diff.
    preserve_inode: has no effect; a file keeps its inode whenever it has other names.

    Example: salt '*' file.replace /etc/app.conf '^port=.*' 'port=8080'
    """
    with TextFile.locked(ctx, path, how.encoding, names_carriage_return(pattern, repl)) as file:
        if ignore_if_missing and not file.exists:
            return False
        file.require_text()
        if search_only:
            if how.append_if_not_found or how.prepend_if_not_found:
                raise ArgumentError("search_only cannot be used with append/prepend_if_not_found")
            return compile_pattern(pattern, how.regex_flags()).search(file.text) is not None
        text = substitute(file.text, pattern, repl, how)
        return _commit(ctx, file, text, backup_as(backup, "both"), show_changes, dry_run)


@execution("file.line", effect="writes")
def line(
    ctx: Context,
    path: str,
    content: str | None = None,
    match: str | None = None,
    mode: str | None = None,
    location: str | None = None,
    before: str | None = None,
    after: str | None = None,
    show_changes: bool = True,
    backup: bool = False,
    quiet: bool = False,
    indent: bool = True,
) -> str | bool:
    """Ensure, replace, delete or insert one line, as the state does. Return the diff, or False.

    quiet: return False if there is no such file.

    Example: salt '*' file.line /etc/hosts '10.0.0.5 db' mode=ensure after=localhost
    """
    if quiet and not os.path.isfile(os.path.expanduser(path)):
        return False
    edit = LineEdit(
        content=content,
        match=match,
        mode=mode,
        location=location,
        before=before,
        after=after,
        indent=indent,
    )
    with TextFile.locked(ctx, path) as file:
        text = edit_line(file.require_text().text, edit)
        return _commit(ctx, file, text, dated_backup(backup), show_changes) or False


@execution("file.blockreplace", effect="writes")
def blockreplace(
    ctx: Context,
    path: str,
    marker_start: str = MARKER_START,
    marker_end: str = MARKER_END,
    content: str = "",
    *,
    backup: Any = ".bak",
    dry_run: bool = False,
    show_changes: bool = True,
    append_newline: bool | None = False,
    where: Placement,
) -> str | bool:
    """Replace the text between two marker lines, as the state does, and return the diff.

    append_newline: unlike the state, this adds none after `content` unless asked.

    Example: salt '*' file.blockreplace /etc/hosts '# BEGIN' '# END' '::1 me' append_newline=True
    """
    body = block_body(content, append_newline)
    with TextFile.locked(ctx, path) as file:
        text = replace_block(file.require_text().text, marker_start, marker_end, body, where)
        return _commit(ctx, file, text, backup_as(backup, "link"), show_changes, dry_run)


@execution("file.append", effect="writes")
def append(ctx: Context, path: str, *lines: Any, args: Texts | None = None) -> str:
    """Add lines to the end of a file, whether or not it has them.

    args: the lines as a list, for those that would be taken for keyword arguments.

    Example: salt '*' file.append /etc/motd 'Maintenance tonight.' 'Back at six.'
    """
    added = list(map(str, lines if args is None else args))
    with TextFile.locked(ctx, path) as file:
        _commit(ctx, file, append_lines(file.require_text().text, added))
    return f'Wrote {len(added)} lines to "{file.path}"'


@execution("file.prepend", effect="writes")
def prepend(ctx: Context, path: str, *lines: Any, args: Texts | None = None) -> str:
    """Add lines to the start of a file, creating it if need be. `args` is as for file.append.

    Example: salt '*' file.prepend /etc/motd 'Authorised use only.'
    """
    added = list(map(str, lines if args is None else args))
    with TextFile.locked(ctx, path) as file:
        file.write(ctx, prepend_lines(file.text, added))
    return f'Prepended {len(added)} lines to "{file.path}"'


@execution("file.comment_line", effect="writes")
def comment_line(
    ctx: Context, path: str, regex: str, char: str = "#", cmnt: bool = True, backup: Any = ".bak"
) -> str | bool:
    """Comment out the lines that start with `regex`, or with cmnt=False bring them back.

    Returns a diff of those lines alone, or False if there are none.

    Example: salt '*' file.comment_line /etc/modules '^pcspkr'
    """
    commenter = Commenter(regex, char)
    with TextFile.locked(ctx, path) as file:
        file.require_text()
        text = commenter.comment(file.text) if cmnt else commenter.uncomment(file.text)
        if not _commit(ctx, file, text, backup_as(backup)):
            return False
    pairs = zip(split_lines(file.text), split_lines(text), strict=False)
    changed = [(old, new) for old, new in pairs if old != new]
    return diff_lines([old for old, _ in changed], [new for _, new in changed])


@execution("file.comment", effect="writes")
def comment(
    ctx: Context, path: str, regex: str, char: str = "#", backup: Any = ".bak"
) -> str | bool:
    """Comment out the lines that start with `regex`; see file.comment_line.

    Example: salt '*' file.comment /etc/modules pcspkr
    """
    return comment_line(ctx, path, regex, char, True, backup)


@execution("file.uncomment", effect="writes")
def uncomment(
    ctx: Context, path: str, regex: str, char: str = "#", backup: Any = ".bak"
) -> str | bool:
    """Bring back the commented lines that start with `regex`; see file.comment_line.

    Example: salt '*' file.uncomment /etc/locale.gen en_GB.UTF-8
    """
    return comment_line(ctx, path, regex, char, False, backup)


def _commit(
    ctx: Context,
    file: TextFile,
    text: str,
    backup: Backup | None = None,
    show_changes: bool = False,
    dry_run: bool = False,
) -> str | bool:
    """Save an edit, and return its diff or whether it changed anything."""
    changed = file.differs(text)
    if changed and not dry_run:
        file.write(ctx, text, backup)
    if not show_changes:
        return changed
    return file.diff(text) if changed else ""
