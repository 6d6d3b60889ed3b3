"""Where a device's functions run: in a thread of the proxy, beside those of other devices."""

import asyncio
import contextlib
import threading
from collections.abc import Callable
from typing import Any

from msgspec import Raw

from saltern.compat import UserCode
from saltern.compat.functions import UserFunction
from saltern.config.proxy import ProxyConfig
from saltern.daemon.requests import Table
from saltern.errors import NotPermittedError, SalternError, UnknownFunctionError
from saltern.grains import collect_grains
from saltern.grains.core import proxy_grains
from saltern.grains.trace import Trace
from saltern.logs import Log
from saltern.messages.base import Answer, Call, Request
from saltern.messages.codec import pack, unpack
from saltern.messages.local import GrainsFailed
from saltern.minion.collected import Collected, too_slow
from saltern.minion.collecting import collect_here
from saltern.minion.connection import MinionConnection
from saltern.minion.node import MinionNode
from saltern.minion.requests import Client
from saltern.modules.proxy.access import NapalmDevice, napalm_call
from saltern.proxy.guard import why_refused
from saltern.proxy.lease import Lease
from saltern.proxy.threads import on_loop
from saltern.proxy.types import BUILT_IN
from saltern.registry import Context
from saltern.registry.functions import BuiltIn, Function, Kind, find_built_in

log = Log(__name__)


class LoopConnection(MinionConnection):
    """A connection to the device's agent that needs no socket, since they share a process."""

    def __init__(self, loop: asyncio.AbstractEventLoop, table: Table[Client], client: Client):
        self._loop, self._table, self._client = loop, table, client

    def start(self, request: Request, kind: Any = Any) -> Callable[[], Any]:
        wait = on_loop(self._loop, self._ask(Call(0, Raw(pack(request)))))

        def value() -> Any:
            if (answer := wait()).failure:
                raise answer.failure.error()
            return unpack(answer.value, kind)

        return value

    async def _ask(self, call: Call) -> Answer:
        answers: list[Answer] = []

        async def keep(answer: Answer) -> None:
            answers.append(answer)

        await self._table.answer(self._client, call, keep)
        return answers[0]


class DeviceNode(MinionNode):
    """`device` is None for a `_proxy` module, since that module provides the connection."""

    config: ProxyConfig

    def __init__(
        self,
        config: ProxyConfig,
        connection: MinionConnection,
        grains: bytes | None,
        device: Lease | None,
        device_grains: Callable[[], dict[str, Any]],
    ) -> None:
        super().__init__(config, connection, grains or pack({}))
        self.device, self._device_grains = device, device_grains

    def collect_grains(self, ctx: Context, limit: float, isolate: bool) -> Collected:
        """In this thread. Custom grains fail while the device is down, so that is only logged."""
        core = proxy_grains(self.config) | self._device_grains() | {"id": self.config.id}
        custom = self.extensions(ctx).grains
        steps = ["The core grains"]

        def collect(trace: Trace) -> dict[str, Any]:
            grains = collect_grains(
                self.config, lambda core: custom(core, trace), core, trace.begin
            )
            for name, cause in trace.failures.items():
                log.error("The grains of %s are missing: %s", name, cause)
            trace.failures.clear()
            return grains

        def report_hang() -> None:
            """A thread cannot be stopped, but the device need not wait for it to link."""
            with contextlib.suppress(SalternError):
                self.ask(
                    GrainsFailed(too_slow(steps[-1], limit), pack(core), self.collecting_since)
                )

        timer = threading.Timer(limit, report_hang)
        timer.daemon = True
        timer.start()
        try:
            return collect_here(self.config, collect, steps.append)
        finally:
            timer.cancel()

    def extensions(self, ctx: Context) -> UserCode:
        return DeviceCode(ctx, self)


class DeviceCode(UserCode):
    """Users' code as a device sees it, with replacements for built-ins that differ on a proxy."""

    def __init__(self, ctx: Context, node: DeviceNode) -> None:
        super().__init__(ctx)
        self._device, self._allowed = node.device, node.config.proxy_allow_host_functions

    def find(self, kind: Kind, name: str) -> Function | None:
        if device := self._device:
            device.require_running()
            if kind == "proxy":
                return self._proxy_function(device, name)
            if (kind, name) == ("modules", "test.ping"):
                return _replacement(kind, name, device.ping)
        reason = why_refused(kind, name, self._allowed)
        if not reason:
            return super().find(kind, name)

        def refuse(*args: Any, **kwargs: Any) -> None:
            raise NotPermittedError(reason)

        return self._made_for_proxies(kind, name) or _replacement(kind, name, refuse)

    def _made_for_proxies(self, kind: Kind, name: str) -> Function | None:
        """A user's override of a refused function, if its module has `__proxyenabled__`."""
        try:
            own = super().find(kind, name)
        except UnknownFunctionError:  # the caller would fall back to the built-in
            return None
        is_meant = isinstance(own, UserFunction) and hasattr(own.module, "__proxyenabled__")
        return own if is_meant else None

    def _proxy_function(self, device: Lease, name: str) -> Function | None:
        """What `__proxy__[name]` is."""
        kind, _, method = name.partition(".")
        if kind != device.type:
            return None
        ctx = self._ctx
        served: dict[str, Callable[..., Any]] = {
            "napalm.call": lambda *args, **kwargs: napalm_call(ctx, *args, **kwargs),
            "napalm.get_device": lambda: NapalmDevice(ctx),
            "napalm.get_grains": lambda: napalm_call(ctx, "get_facts"),
            "netmiko.call": lambda *args, **kwargs: device.call("netmiko", *args, **kwargs),
            "netmiko.conn": lambda: device.handle("netmiko"),
        }
        if kind in BUILT_IN:
            served[f"{kind}.ping"] = device.ping
            served[f"{kind}.initialized"] = lambda: device.status()["state"] == "up"
            return _replacement("proxy", name, served[name]) if name in served else None
        if not super().find("proxy", name):
            return None
        return _replacement(
            "proxy", name, lambda *a, **k: device.call_unguarded(kind, method, *a, **k)
        )


def _replacement(kind: Kind, name: str, code: Callable[..., Any]) -> Function:
    function = BuiltIn(name, lambda _ctx, /, *args, **kwargs: code(*args, **kwargs))
    if original := find_built_in(kind, name):
        function.doc = original.doc
        # On a proxy, `test.ping` asks the device.
        function.effect = "reads" if original.effect == "data" else original.effect
    return function
