"""The `file.blockreplace` state."""

from typing import Any

from saltern.modules.file.edits.blocks import (
    MARKER_END,
    MARKER_START,
    Placement,
    block_body,
    replace_block,
)
from saltern.modules.file.textfile import backup_as
from saltern.registry import Plan, ReadContext, state
from saltern.registry.types import AbsolutePath
from saltern.states.file.accumulated import accumulators
from saltern.states.file.editing import NO_CHANGES, TextSources, diff_reports, open_text, plan_edit
from saltern.states.file.showing import Showing


@state("file.blockreplace")
def blockreplace(
    ctx: ReadContext,
    name: AbsolutePath,
    where: Placement,
    origin: TextSources,
    showing: Showing,
    marker_start: str = MARKER_START,
    marker_end: str = MARKER_END,
    content: str = "",
    backup: Any = ".bak",
    append_newline: bool | None = None,
) -> Plan:
    """Manage the text between the lines that hold two markers.

    The block is `content`, then what `file.accumulated` gathered for it, then `source` or
    `sources`, which are rendered with `template`, `defaults` and `context`.
    A marker may share its line with other text, but a line that has nothing else is preferred, and
    one whose marker only resembles it ("# begin webmail" for "# begin web") is left alone.
    append_if_not_found, prepend_if_not_found, insert_before_match, insert_after_match: where
        the block goes if the markers are not there. Without one of these, that is a failure.
    append_newline: whether a newline follows the block; by default, if it ends without one.
    backup: the suffix for a copy of the old file; False for none.

    Example:
        /etc/hosts:
          file.blockreplace:
            - marker_start: '# BEGIN databases'
            - marker_end: '# END databases'
            - content: 10.0.0.5 db01
            - append_if_not_found: true
    """
    file = open_text(name)
    for chunk in _accumulated(ctx, file.path):
        content = f"{content}\n{chunk}" if content else str(chunk)
    with showing.errors():
        body = block_body(content + "".join(origin.texts(ctx)), append_newline)
        text = replace_block(file.text, marker_start, marker_end, body, where)
    if not file.differs(text):
        return NO_CHANGES
    reports = diff_reports(file, text, showing)
    return plan_edit(ctx, file, text, *reports, backup=backup_as(backup, "link"))


def _accumulated(ctx: ReadContext, path: str) -> list[Any]:
    """A file may have several blocks: each takes the accumulators that name it, or else all."""
    state_id = ctx.state.chunk.id if ctx.state else None
    gathered = ctx.shared(accumulators).get(path, {}).values()
    own = [accumulator for accumulator in gathered if state_id in accumulator.readers]
    return [chunk for accumulator in own or gathered for chunk in accumulator.chunks]
