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
from saltern.registry import Context, state
from saltern.registry.legacy import Plan
from saltern.states.file.accumulated import accumulators
from saltern.states.file.editing import NO_CHANGES, TextSources, open_text, rewrite_with_diff


@state("file.blockreplace")
def blockreplace(
    ctx: Context,
    name: str,
    where: Placement,
    origin: TextSources,
    marker_start: str = MARKER_START,
    marker_end: str = MARKER_END,
    content: str = "",
    backup: Any = ".bak",
    show_changes: bool = True,
    append_newline: bool | None = None,
) -> Plan:
    """Manage the text between the lines that hold two markers.

    The block is `content`, then what `file.accumulated` gathered for it, then `source` or
    `sources`, which are rendered with `template`, `defaults` and `context`.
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
    body = block_body(content + "".join(origin.texts(ctx)), append_newline)
    text = replace_block(file.text, marker_start, marker_end, body, where)
    if not file.differs(text):
        return NO_CHANGES
    return Plan([rewrite_with_diff(file, text, backup_as(backup, "link"), show_changes)])


def _accumulated(ctx: Context, path: str) -> list[Any]:
    """A file may have several blocks: each takes the accumulators that name it, or else all."""
    state_id = ctx.state.chunk.id if ctx.state else None
    gathered = ctx.shared(accumulators).get(path, {}).values()
    own = [accumulator for accumulator in gathered if state_id in accumulator.readers]
    return [chunk for accumulator in own or gathered for chunk in accumulator.chunks]
