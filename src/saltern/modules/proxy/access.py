"""How functions reach the device of the proxy minion that they run on."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, Protocol

from saltern.errors import CommandError
from saltern.registry import Context

Reply = dict[str, Any]  # Salt's {"out": ..., "result": ..., "comment": ...}


class DeviceError(CommandError):
    """The device cannot be reached, or a call on it failed."""


class Device(Protocol):
    """`interface` is "napalm" or "netmiko". Calls raise DeviceError."""

    def status(self) -> dict[str, Any]: ...

    def ping(self) -> bool: ...

    def reconnect(self) -> None:
        """Drop the connection, try again now, and wait for the outcome."""

    def call(self, interface: str, method: str, /, *args: Any, **kwargs: Any) -> Any: ...

    def handle(self, interface: str) -> Any:
        """The library's own object, which is this job's alone until it ends."""


def device_of(ctx: Context) -> Device:
    device: Device | None = getattr(ctx.node, "device", None)
    if device is None:
        raise CommandError("This function works only on a proxy minion (see salt-proxy)")
    return device


def napalm_call(ctx: Context, method: str, /, *args: Any, **kwargs: Any) -> Reply:
    """Call a driver's method. A keyword that is None is left to the driver's default."""
    given = {key: value for key, value in kwargs.items() if value is not None}
    try:
        out = device_of(ctx).call("napalm", method, *args, **given)
    except DeviceError as error:
        return {"out": {}, "result": False, "comment": str(error)}
    return {"out": out, "result": True, "comment": ""}


def reshaped(reply: Reply, change: Callable[[Any], Any]) -> Reply:
    return reply | {"out": change(reply["out"])} if reply["result"] else reply


class NapalmDevice(Mapping[str, Any]):
    """The `napalm_device` of users' modules. Only asking for its DRIVER takes the connection."""

    def __init__(self, ctx: Context) -> None:
        self.ctx = ctx

    def __getitem__(self, key: str) -> Any:
        if key == "DRIVER":
            return device_of(self.ctx).handle("napalm")
        if key == "UP":
            return device_of(self.ctx).status()["state"] == "up"
        return self.ctx.grains.get(_GRAIN_FOR[key])

    def __iter__(self) -> Iterator[str]:
        return iter(("DRIVER", "UP", *_GRAIN_FOR))

    def __len__(self) -> int:
        return 2 + len(_GRAIN_FOR)


_GRAIN_FOR = {
    "DRIVER_NAME": "os",
    "HOSTNAME": "host",
    "USERNAME": "username",
    "OPTIONAL_ARGS": "optional_args",
}
