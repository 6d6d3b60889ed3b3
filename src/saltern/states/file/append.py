"""The `file.append` and `file.prepend` states."""

from collections.abc import Sequence

from saltern.errors import StateError
from saltern.modules.file.edits.additions import append_lines, missing_lines, prepend_lines
from saltern.modules.file.edits.text import HIDDEN, diff_lines
from saltern.modules.file.textfile import TextFile
from saltern.registry import Change, Plan, ReadContext, state
from saltern.registry.types import AbsolutePath, Texts
from saltern.states.file.editing import TextSources, open_text, plan_edit
from saltern.states.file.showing import Showing


@state("file.append")
def append(
    ctx: ReadContext,
    name: AbsolutePath,
    origin: TextSources,
    showing: Showing,
    text: Texts | None = None,
    makedirs: bool = False,
    ignore_whitespace: bool = True,
) -> Plan:
    """Add text to the end of a file unless it is there somewhere. A missing file is created.

    text: one piece of text, or a list of them. Each is looked for as a whole.
    source, sources: files to take the text from, rendered with `template`, `defaults` and
        `context`, and checked against `source_hash` or `source_hashes`.
    ignore_whitespace: False looks for the exact text.

    The file is opened for appending, so a program that is writing to it stays connected.

    Example:
        /etc/profile:
          file.append:
            - text: [export EDITOR=vim, umask 027]
    """
    file = open_text(name, may_lack=True)
    lines = missing_lines(file.text, _chunks(ctx, origin, text, showing), ignore_whitespace)
    if file.exists and not lines:
        return _correct(file)
    edited = append_lines(file.text, lines)
    # Salt's diff for this state alone is of bare lines, so its headers are double-spaced.
    old, new = file.text.splitlines(), edited.splitlines()
    diff = diff_lines(old, new, joint="\n") if showing.shows_diff else HIDDEN
    return _plan(ctx, file, edited, diff, f"Appended {len(lines)} lines", makedirs)


@state("file.prepend")
def prepend(
    ctx: ReadContext,
    name: AbsolutePath,
    origin: TextSources,
    showing: Showing,
    text: Texts | None = None,
    makedirs: bool = False,
    header: bool = False,
) -> Plan:
    """As file.append, but add the text to the start.

    header: the text must be the very first lines; anywhere else it does not count.

    Example:
        /etc/motd:
          file.prepend:
            - text: Authorised use only.
            - header: true
    """
    file, chunks = open_text(name, may_lack=True), _chunks(ctx, origin, text, showing)
    if header:
        lines = [line for chunk in chunks for line in chunk.splitlines()]
        lines = [] if file.text.splitlines()[: len(lines)] == lines else lines
    else:
        lines = missing_lines(file.text, chunks)
    if file.exists and not lines:
        return _correct(file)
    edited = prepend_lines(file.text, lines)
    diff = file.diff(edited) if showing.shows_diff else HIDDEN
    return _plan(ctx, file, edited, diff, f"Prepended {len(lines)} lines", makedirs)


def _chunks(
    ctx: ReadContext, origin: TextSources, text: Sequence[str] | None, showing: Showing
) -> Sequence[str]:
    with showing.errors():
        if sourced := origin.texts(ctx):
            return sourced
    if text is None:
        raise StateError("No text found to add: give 'text', 'source' or 'sources'")
    return text


def _correct(file: TextFile) -> Plan:
    return Plan(comment=f"File {file.path} is in correct state")


def _plan(
    ctx: ReadContext, file: TextFile, text: str, diff: str, comment: str, makedirs: bool
) -> Plan:
    created = {"new": file.path}
    changes = {"diff": diff} if text else created
    if file.exists:
        predicted = Change(f"File {file.path} is set to be updated", changes)
    else:
        predicted = Change(f"File {file.path} is set to be created", created)
    return plan_edit(ctx, file, text, predicted, Change(comment, changes), makedirs=makedirs)
