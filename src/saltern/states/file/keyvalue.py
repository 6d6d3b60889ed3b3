"""The `file.keyvalue` state."""

from typing import Any

from msgspec.structs import replace

from saltern.errors import ArgumentError, StateError
from saltern.modules.file.edits.keyvalues import KeyValueEdit, KeyValueRules
from saltern.modules.file.edits.text import HIDDEN
from saltern.registry import Change, Plan, ReadContext, state
from saltern.registry.types import AbsolutePath
from saltern.states.file.editing import open_text, plan_edit
from saltern.states.file.showing import Showing


@state("file.keyvalue")
def keyvalue(
    ctx: ReadContext,
    name: AbsolutePath,
    rules: KeyValueRules,
    showing: Showing,
    key: str | None = None,
    value: Any = None,
    key_values: Any = None,
    ignore_if_missing: bool = False,
    create_if_missing: bool = False,
) -> Plan:
    """Set `key` to `value`, or each of `key_values`, in a file of `key=value` lines.

    separator: what stands between the two, spaces included.
    count: how many lines a key may have; further ones are deleted. -1 changes them all.
    uncomment: characters to strip from the start of a line, to revive a commented key.
    append_if_not_found, prepend_if_not_found: add the keys that are not there.
    key_ignore_case, value_ignore_case: compare without regard to case.
    prune: delete every line that starts with none of the keys.

    Example:
        /etc/ssh/sshd_config:
          file.keyvalue:
            - key_values: {PermitRootLogin: 'no', MaxSessions: 4}
            - separator: ' '
            - uncomment: '# '
            - append_if_not_found: true
    """
    values = _values(key, value, key_values)
    file = open_text(name, may_lack=True)
    if not file.exists:
        if create_if_missing:
            rules = replace(rules, append_if_not_found=True)
        elif ignore_if_missing:
            return Plan(comment=f"unable to open {file.path}")
        else:
            raise StateError(f"unable to open {file.path}")
    edit = KeyValueEdit(file.text, values, rules)
    if not file.differs(edit.text):
        return Plan()
    changes = {"diff": edit.diff if showing.shows_diff else HIDDEN}
    counts = f"{edit.changed} lines modified, {edit.deleted} deleted"
    predicted = Change(f"File {file.path} is set to be changed ({counts})", changes)
    done = Change(f"Changed {edit.changed}, deleted {edit.deleted} lines", changes)
    return plan_edit(ctx, file, edit.text, predicted, done)


def _values(key: str | None, value: Any, key_values: Any) -> dict[str, Any]:
    if key is not None and value is not None:
        if key_values is not None:
            raise ArgumentError("file.keyvalue can not combine key_values with key and value")
        return {key: value}
    if not key_values or not isinstance(key_values, dict):
        fault = "is not a dictionary" if key_values else "is empty"
        raise ArgumentError(f"file.keyvalue key and value not supplied and key_values {fault}")
    return {str(each): wanted for each, wanted in key_values.items()}
