"""What surrounds users' code while it runs for one context."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from saltern import logs
from saltern.compat.faults import MARKER, locate
from saltern.compat.importing import Importer
from saltern.errors import CommandError, PillarError
from saltern.registry import Context

log = logs.Log(__name__)


class Runtime:
    """`context` is users' `__context__`."""

    def __init__(self, ctx: Context, importer: Importer, context: dict[Any, Any]) -> None:
        self.ctx, self.importer, self.context = ctx, importer, context

    @contextmanager
    def running(self, file: str) -> Iterator[None]:
        """The boundary around users' code: whatever it raises leaves as a UserCodeError."""
        try:
            with self.importer.active():
                yield
        except PillarError:
            raise
        except (Exception, SystemExit) as error:
            log.emit(logs.LEVELS["debug"], "%s raised an error", file, exc_info=True)
            raise locate(error, file, self.ctx.config.extension_modules) from error

    @contextmanager
    def in_state(self, test: bool) -> Iterator[None]:
        opts = self.ctx.opts
        previous, opts["test"] = opts["test"], test
        self.refresh_states()
        try:
            yield
        finally:
            opts["test"] = previous

    def state_dunders(self) -> dict[str, Any]:
        """The dunders that are plain values, and so must be set anew for each state."""
        ctx = self.ctx
        return {
            "__env__": ctx.saltenv,
            "__lowstate__": ctx.state.run.lowstate if ctx.state else [],
            "__user__": ctx.config.user or "root",
            "__instance_id__": str(id(ctx)),
            "__jid__": ctx.job.jid,
        }

    def refresh_states(self) -> None:
        values = self.state_dunders()
        for module in self.importer.modules("states"):
            vars(module).update(values)


def calling_runtime() -> Runtime:
    """The runtime of the users' code that is up the stack.

    The `salt.*` modules are shared by every minion in a process, so they cannot hold one.
    """
    frame: FrameType | None = sys._getframe()
    while frame:
        if isinstance(runtime := frame.f_globals.get(MARKER), Runtime):
            return runtime
        frame = frame.f_back
    raise CommandError("This part of salt.* works only within a module that Saltern loaded")
