"""The `file.replace` state."""

from typing import Any

from saltern.modules.file.edits.substitution import Substitution, names_carriage_return, substitute
from saltern.modules.file.textfile import backup_as
from saltern.registry import Plan, ReadContext, state
from saltern.registry.types import AbsolutePath
from saltern.states.file.editing import NO_CHANGES, diff_reports, open_text, plan_edit
from saltern.states.file.showing import Showing


@state("file.replace")
def replace(
    ctx: ReadContext,
    name: AbsolutePath,
    pattern: str,
    repl: str,
    how: Substitution,
    showing: Showing,
    backup: Any = ".bak",
    ignore_if_missing: bool = False,
) -> Plan:
    """Replace whatever a Python regular expression matches in a file.

    repl: the replacement, in which `\\1` is a group unless `backslash_literal` is set.
    count: replace no more than this many; 0 for all.
    flags: names of `re` flags, or their sum; MULTILINE by default.
    append_if_not_found, prepend_if_not_found: if nothing matches, add `not_found_content`
        (by default `repl`) as a line, unless that line is there. Escapes such as `\\t` count in
        `repl`, but `not_found_content` is plain text.
    backup: the suffix for a copy of the old file; False for none.
    show_changes: False keeps the diff out of the result.
    encoding: the file's, if it is not UTF-8.

    Example:
        /etc/ssh/sshd_config:
          file.replace:
            - pattern: '^#?PermitRootLogin .*'
            - repl: PermitRootLogin no
            - append_if_not_found: true
    """
    raw_endings = names_carriage_return(pattern, repl)
    file = open_text(
        name, may_lack=ignore_if_missing, encoding=how.encoding, raw_endings=raw_endings
    )
    if not file.exists:
        return NO_CHANGES
    with showing.errors():
        text = substitute(file.text, pattern, repl, how)
    if not file.differs(text):
        return NO_CHANGES
    reports = diff_reports(file, text, showing, "Changes would have been made")
    return plan_edit(ctx, file, text, *reports, backup=backup_as(backup, "both"))
