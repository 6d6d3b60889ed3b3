"""Recording what a render uses: files, listings, grains, pillar keys, settings and calls.

    recorder = Recorder(ctx)            # before anything is rendered with `ctx`
    with recorder.recording() as inputs:
        ...
    inputs.hold_for(other_ctx)          # would the same render give the same result there?

Renderers import only this file. While nobody records, each hook costs one lookup.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar

from saltern.registry import Context

if TYPE_CHECKING:
    from saltern.render.inputs.recorder import CallWatcher

T = TypeVar("T")


class Call(NamedTuple):
    """Something that a render runs, and whose result may depend on more than recorded data.

    Kinds: `reads` and `writes` are execution functions with that effect. A `filter` observes the
    host, the clock or chance. `code` is users' Python. `decrypt` is one encrypted message.
    `external` is a source of pillar that runs a program, and `source` one that only reads files.
    """

    kind: Literal["reads", "writes", "filter", "code", "decrypt", "external", "source"]
    name: str  # as a user would say it
    args: Sequence[Any] = ()
    kwargs: Mapping[str, Any] = {}


def recorders(ctx: Context) -> "list[CallWatcher]":
    """For `ctx.shared`."""
    return []


def recorder_of(ctx: Context) -> "CallWatcher | None":
    found = ctx.peek(recorders)
    return found[0] if found else None


def through_recorder(ctx: Context, call: Call, run: Callable[[], T]) -> T:
    """Give `run()`, unless the recorder refuses the call or answers it by itself."""
    recorder = recorder_of(ctx)
    return recorder.call(call, run) if recorder else run()


def note_input(ctx: Context, kind: Literal["id", "labels"]) -> None:
    if recorder := recorder_of(ctx):
        recorder.note((kind,))
