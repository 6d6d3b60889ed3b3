"""The `file.replace` state."""

from typing import Any

from saltern.modules.file.edits.substitution import Substitution, names_carriage_return, substitute
from saltern.modules.file.textfile import backup_as
from saltern.registry import Context, state
from saltern.registry.legacy import Plan
from saltern.states.file.editing import NO_CHANGES, open_text, rewrite_with_diff


@state("file.replace")
def replace(
    ctx: Context,
    name: str,
    pattern: str,
    repl: str,
    how: Substitution,
    backup: Any = ".bak",
    show_changes: bool = True,
    ignore_if_missing: bool = False,
) -> Plan:
    """Replace whatever a Python regular expression matches in a file.

    repl: the replacement, in which `\\1` is a group unless `backslash_literal` is set.
    count: replace no more than this many; 0 for all.
    flags: names of `re` flags, or their sum; MULTILINE by default.
    append_if_not_found, prepend_if_not_found: if nothing matches, add `not_found_content`
        (by default `repl`) as a line, unless that line is there.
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
    text = substitute(file.text, pattern, repl, how)
    if not file.differs(text):
        return NO_CHANGES
    prediction = "Changes would have been made"
    return Plan(
        [rewrite_with_diff(file, text, backup_as(backup, "both"), show_changes, prediction)]
    )
