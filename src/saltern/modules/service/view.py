"""What the service states know of a service, whichever module provides `service`.

Users' functions answer where there are any. Otherwise the init system is asked directly, as one
answer of its holds what Salt spreads over several functions.
"""

from msgspec import Struct
from msgspec.structs import replace

from saltern.modules.service.interface import Status
from saltern.modules.service.provider import open_services
from saltern.ops import Answer, Call
from saltern.registry import ReadContext
from saltern.registry.overrides import declared, is_overridden


class ServiceView(Struct, frozen=True):
    ctx: ReadContext
    name: str
    sig: str | None = None

    def is_offline(self) -> bool:
        """A user's module that tracks services does not need systemd to run."""
        if self._overrides("status") and not self._overrides("offline"):
            return False
        return bool(self.ctx.call("service.offline"))

    def status_call(self) -> Call:
        takes_sig = self.sig or declared(self.ctx, "service.status", sig=None)
        return Call.of("service.status", self.name, *([self.sig] if takes_sig else []))

    def status(self) -> Status:
        ctx = self.ctx
        if self._overrides("status"):
            running = ctx.call("service.status", *self.status_call().args)
            status = Status(available=True, running=bool(running))
        else:
            status = ctx.shared(open_services).status(self.name, self.sig)
        if self._overrides("available"):
            return replace(status, available=bool(ctx.call("service.available", self.name)))
        if self._overrides("get_all"):
            return replace(status, available=self.name in ctx.call("service.get_all"))
        return status

    def expect_running(self, running: bool) -> Answer | None:
        """None if a user's `status` answers with something unstable, such as a process ID."""
        call = self.status_call()
        if not self._overrides("status"):
            return call.answering(running)
        answer = self.ctx.call(call.function, *call.args)
        return call.answering(running) if isinstance(answer, bool) else None

    def is_enabled(self) -> bool | None:
        """None if it has no such switch."""
        if self._overrides("enabled"):
            return bool(self.ctx.call("service.enabled", self.name))
        if self._overrides("disabled"):
            return not self.ctx.call("service.disabled", self.name)
        return self.ctx.shared(open_services).is_enabled(self.name)

    def enabled_call(self) -> Call:
        """A call whose answer changes with `is_enabled`."""
        is_inverse = self._overrides("disabled") and not self._overrides("enabled")
        return Call.of("service.disabled" if is_inverse else "service.enabled", self.name)

    def _overrides(self, function: str) -> bool:
        return is_overridden(self.ctx, f"service.{function}")
