"""Noting in the journal what `state.undo` must know of each state that changed something."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from saltern.engine.compiler import Program
from saltern.engine.graph import Node
from saltern.engine.listening import subscriptions
from saltern.engine.low import REFERRING, Result
from saltern.engine.results import shown_id
from saltern.ops.encoding import plain
from saltern.registry import Context
from saltern.registry.chunk import Chunk

_SERVICE_MODULES = ("service", "supervisord")
# These leave a service as they found it, so there is nothing to take back.
_RESTARTS = ("service.restart", "service.reload", "service.force_reload", "service.full_restart")
_ONLY_EDIT_FILES = ("archive.", "hosts.", "ini.", "logrotate.", "ssh.")  # through the journal


class StateNotes:
    def __init__(self, ctx: Context, program: Program) -> None:
        self._ctx, self._program = ctx, program

    @contextmanager
    def noting(self, node: Node, result: Result) -> Iterator[None]:
        """Run the state inside, and fill in `result`."""
        journal = self._ctx.applier.journal
        outer, count = (journal.state, journal.irreversible), journal.count
        journal.state, journal.irreversible = node.tag, []
        try:
            yield
            if result["changes"] or journal.count > count:
                self._write(node, result, journal.irreversible, journal.count > count)
        finally:
            journal.state, journal.irreversible = outer

    def _write(self, node: Node, result: Result, ran: list[str], has_entries: bool) -> None:
        from saltern.ops.journal import StateNote

        chunk, redact = node.chunk, self._ctx.secrets.redact
        names = dict.fromkeys(ran or ([] if has_entries else [chunk.full_name]))
        reversible = _RESTARTS + (_ONLY_EDIT_FILES if has_entries else ())
        watchers = [each for each, kinds in node.dependents.items() if _is_watch(kinds)]
        watchers += self._listeners.get(node, ())
        note = StateNote(
            time=time.time(),
            state=node.tag,
            label=redact(shown_id(chunk)),
            is_hidden=chunk.controls.no_log or redact(node.tag) != node.tag,
            watchers=[_low(w.chunk) for w in watchers if w.chunk.module in _SERVICE_MODULES],
            irreversible=[redact(name) for name in names if not name.startswith(reversible)],
            packages=_versions(result["changes"]) if chunk.module == "pkg" else {},
        )
        self._ctx.applier.journal.note(note)

    @cached_property
    def _listeners(self) -> dict[Node, list[Node]]:
        found: dict[Node, list[Node]] = {}
        for _, listeners, sources in subscriptions(self._program):
            for source in sources:
                found.setdefault(source, []).extend(listeners)
        return found


def _is_watch(kinds: list[str]) -> bool:
    return any(kind.startswith("watch") for kind in kinds)


def _low(chunk: Chunk) -> dict[str, Any]:
    return {key: plain(value) for key, value in chunk.as_low().items() if key not in REFERRING}


def _versions(changes: Any) -> dict[str, tuple[str, str]]:
    return {
        str(name): (change["old"], change["new"])
        for name, change in (changes.items() if isinstance(changes, dict) else ())
        if isinstance(change, dict)
        and all(isinstance(change.get(key), str) for key in ("old", "new"))
    }
