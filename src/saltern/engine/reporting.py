"""Telling others how a run goes: the log, the master's event bus and a watching operator."""

import time

from saltern.engine.low import Result
from saltern.engine.results import shown_id
from saltern.errors import LinkError
from saltern.logs import Log
from saltern.messages.base import Request
from saltern.messages.local import Progress, SendEvent
from saltern.registry import Context
from saltern.registry.chunk import Chunk

log = Log(__name__)

_PROGRESS_INTERVAL = 0.25


class Reporter:
    def __init__(self, ctx: Context, total: int, state_events: bool) -> None:
        self._ctx, self._total, self._state_events = ctx, total, state_events
        # A run inside a state would reset the count that the operator sees.
        self._watched = ctx.job.wants_progress and ctx.state is None
        self._done = self._changed = self._failed = 0
        self._next_progress = 0.0

    def report(self, chunk: Chunk, result: Result) -> None:
        failed = result["result"] is False
        self._done += 1
        self._changed += bool(result["changes"])
        self._failed += failed
        comment = self._ctx.secrets.kept_text(result["comment"])
        log.emit(40 if failed else 20, "State '%s': %s", shown_id(chunk), comment)
        if self._state_events or chunk.controls.fire_event:
            self._send(self._event(chunk, result))
        if self._watched and (self._done >= self._total or time.monotonic() >= self._next_progress):
            self._next_progress = time.monotonic() + _PROGRESS_INTERVAL
            counts = self._done, max(self._done, self._total)
            state = self._ctx.secrets.redact(shown_id(chunk))
            self._send(Progress(self._ctx.job.jid, *counts, state, self._changed, self._failed))

    def _event(self, chunk: Chunk, result: Result) -> SendEvent:
        jid, minion = self._ctx.job.jid, self._ctx.config.id
        data = {"ret": result, "jid": jid}
        if name := chunk.controls.fire_event:
            suffix = result["name"] if name is True else name
            return SendEvent(f"salt/state_result/{jid}/{minion}/{suffix}", data)
        tag = f"salt/job/{jid}/prog/{minion}/{result['__run_num__']}"
        return SendEvent(tag, data | {"len": self._total})

    def _send(self, request: Request) -> None:
        """A lost report must not stop the run."""
        try:
            self._ctx.node.ask(request)
        except LinkError as error:
            log.debug("No report was sent: %s", error)
