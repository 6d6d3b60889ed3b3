"""Running users' `_grains`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from saltern.compat.faults import UserCodeError
from saltern.compat.functions import UserFunction
from saltern.compat.loader import Loader
from saltern.config.proxy import ProxyConfig
from saltern.dialect.merging import copy_data
from saltern.grains import overlay
from saltern.grains.trace import Trace
from saltern.logs import Log
from saltern.registry import Context

log = Log(__name__)


def custom_grains(loader: Loader, core: dict[str, Any], trace: Trace | None) -> dict[str, Any]:
    """Merge the mappings that the public functions return. Failures go to `trace`, or the log."""
    noted = trace or Trace(lambda step: None)
    so_far: dict[str, Any] = copy_data(core)
    with _provisional(loader.ctx, so_far):
        added = _run_all(loader, so_far, noted)
    for name, cause in () if trace else noted.failures.items():
        log.error("The grains of %s are missing: %s", name, cause)
    return added


def _run_all(loader: Loader, so_far: dict[str, Any], trace: Trace) -> dict[str, Any]:
    config, library = loader.ctx.config, loader.library("grains")
    added: dict[str, Any] = {}
    proxy = loader.dunders("grains")["__proxy__"] if isinstance(config, ProxyConfig) else None
    trace.failures |= library.load_each(lambda file: trace.begin(f"Loading _grains/{file}.py"))
    for full_name, function in library.functions().items():
        if isinstance(config, ProxyConfig) and not _is_for_device(function, config):
            continue
        name = f"{function.provider}.{full_name.rpartition('.')[2]}"
        trace.begin(f"The custom grain {name}")
        offered = {"grains": so_far, "proxy": proxy}
        try:
            grains = function(**{k: offered[k] for k in function.keywords() if k in offered})
        except UserCodeError as error:
            trace.failures[name] = str(error)
            continue
        if grains and isinstance(grains, dict):
            overlay(config, so_far, grains)
            overlay(config, added, copy_data(grains))
            trace.origins |= dict.fromkeys(grains, name)
            # One that needs pillar fails at every start, and must not then keep pillar away.
            if not (loader.ctx.pillar and library.mentions(function.provider, "pillar")):
                trace.givers.append(name)
    return added


def _is_for_device(function: UserFunction, config: ProxyConfig) -> bool:
    """As in Salt, a module describes hosts unless its `__proxyenabled__` names this type."""
    enabled = getattr(function.module, "__proxyenabled__", ())
    return "*" in enabled or config.proxy.get("proxytype") in enabled


@contextmanager
def _provisional(ctx: Context, grains: dict[str, Any]) -> Iterator[None]:
    """Give grains modules the grains so far, and a pillar that needs no rendering."""
    cached = vars(ctx)
    before: dict[str, Any] = {key: cached[key] for key in ("grains", "pillar") if key in cached}
    ctx.grains, ctx.pillar = grains, before.get("pillar", {})
    try:
        yield
    finally:
        del ctx.grains, ctx.pillar
        cached.update(before)
