"""Running users' `_grains`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from saltern.compat.faults import UserCodeError
from saltern.compat.runtime import Runtime
from saltern.dialect.merging import copy_data
from saltern.grains import overlay
from saltern.logs import Log
from saltern.registry import Context

log = Log(__name__)


def custom_grains(runtime: Runtime, core: dict[str, Any]) -> dict[str, Any]:
    """Merge the mappings that the public functions return. One that fails is logged."""
    config, library = runtime.ctx.config, runtime.library("grains")
    so_far: dict[str, Any] = copy_data(core)
    added: dict[str, Any] = {}
    with _provisional(runtime.ctx, so_far):
        for name, function in library.functions().items():
            offered = {"grains": so_far, "proxy": None}
            try:
                grains = function(**{k: offered[k] for k in function.keywords() if k in offered})
            except UserCodeError as error:
                log.error("The grains of %s are missing: %s", name, error)
                continue
            if isinstance(grains, dict):
                overlay(config, so_far, grains)
                overlay(config, added, copy_data(grains))
    return added


@contextmanager
def _provisional(ctx: Context, grains: dict[str, Any]) -> Iterator[None]:
    """Stand in for the grains being collected, and for the pillar that would need them."""
    cached = vars(ctx)
    before: dict[str, Any] = {key: cached[key] for key in ("grains", "pillar") if key in cached}
    ctx.grains, ctx.pillar = grains, before.get("pillar", {})
    try:
        yield
    finally:
        del ctx.grains, ctx.pillar
        cached.update(before)
