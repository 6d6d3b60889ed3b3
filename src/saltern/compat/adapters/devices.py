"""`salt.utils.napalm`, for users' modules that work with a proxy's device."""

from collections.abc import Callable, Mapping
from typing import Any

from saltern.compat.runtime import calling_runtime
from saltern.modules.proxy.access import NapalmDevice, Reply, napalm_call
from saltern.states.netconfig import outcome_of


def is_proxy(opts: Mapping[str, Any]) -> bool:
    return (opts.get("proxy") or {}).get("proxytype") in ("napalm", "dummy")


def is_always_alive(opts: Mapping[str, Any]) -> bool:
    return bool((opts.get("proxy") or {}).get("always_alive", opts.get("proxy_always_alive", True)))


def not_always_alive(opts: Mapping[str, Any]) -> bool:
    return not is_always_alive(opts)


def is_minion(opts: Mapping[str, Any]) -> bool:
    """Saltern reaches devices through a proxy only."""
    return False


def virtual(opts: Mapping[str, Any], virtualname: str, filename: str) -> Any:
    return virtualname if is_proxy(opts) else (False, "it needs a proxy whose type is napalm")


def get_device(opts: Mapping[str, Any], salt_obj: Any = None) -> NapalmDevice:
    return NapalmDevice(calling_runtime().ctx)


def call(napalm_device: NapalmDevice, method: str, *args: Any, **kwargs: Any) -> Reply:
    given = {key: value for key, value in kwargs.items() if not key.startswith("__")}
    return napalm_call(napalm_device.ctx, method, *args, **given)


def proxy_napalm_wrap(function: Callable[..., Any]) -> Callable[..., Any]:
    """Give a function the global `napalm_device`. Its module belongs to one job of one device."""
    function.__globals__["napalm_device"] = get_device({})
    return function


def default_ret(name: str) -> dict[str, Any]:
    return {"name": name, "changes": {}, "result": False, "comment": ""}


def loaded_ret(
    ret: dict[str, Any], loaded: Reply, test: bool, debug: bool, **others: Any
) -> dict[str, Any]:
    outcome = outcome_of(loaded, test)
    ret.update(result=outcome.result, comment=outcome.comment, changes=outcome.changes)
    return ret
