"""Recording what a render uses: files, listings, grains, pillar keys, settings and calls.

    recorder = Recorder(ctx)            # before anything is rendered with `ctx`
    with recorder.recording() as inputs:
        ...
    inputs.hold_for(other_ctx)          # would the same render give the same result there?

Renderers import only this file. While nobody records, each hook costs one lookup.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol, TypeVar

from saltern.registry import Context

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


class Watcher(Protocol):
    """What the hooks below report to: a `Recorder` for a preview, or a `Trace` for reuse."""

    def call(self, call: Call, run: Callable[[], T]) -> T: ...

    def note(self, key: tuple[Any, ...]) -> None: ...

    def match(self, target: str, matcher: str | None, run: Callable[[], bool]) -> bool: ...


def recorders(ctx: Context) -> list[Watcher]:
    """For `ctx.shared`."""
    return []


def recorder_of(ctx: Context) -> Watcher | None:
    found = ctx.peek(recorders)
    return found[0] if found else None


def through_recorder(ctx: Context, call: Call, run: Callable[[], T]) -> T:
    """Give `run()`, unless the recorder refuses the call or answers it by itself."""
    recorder = recorder_of(ctx)
    return recorder.call(call, run) if recorder else run()


def note_input(ctx: Context, kind: Literal["id", "labels", "user"]) -> None:
    if recorder := recorder_of(ctx):
        recorder.note((kind,))


def note_match(ctx: Context, target: str, matcher: str | None, run: Callable[[], bool]) -> bool:
    """Give `run()`, which tells whether a target matches this minion."""
    recorder = recorder_of(ctx)
    return recorder.match(target, matcher, run) if recorder else run()
