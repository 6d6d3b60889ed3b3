"""`ext_pillar`: running each source in turn, and merging what it gives."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from saltern.dialect.merging import copy_data
from saltern.errors import ArgumentError, PillarError, did_you_mean
from saltern.pillar.rendering import Data, Rendering, SetupError
from saltern.registry.binding import Signature
from saltern.render.inputs import Call, through_recorder

# Name -> its module in `sources`, which has a function of that name. The function takes the
# rendering and then the arguments from the config, and finds the pillar so far in `ctx.pillar`.
BUILT_IN = {
    "cmd_json": "commands",
    "cmd_yaml": "commands",
    "file_tree": "file_tree",
    "git": "git",
    "gpg": "gpg",
    "nodegroups": "nodegroups",
    "postgres": "postgres",
    "stack": "stack",
}
EXTRA_DATA = "extra_minion_data"  # in `opts`, for the sources that have such a parameter
_REACH_OUTSIDE = ("cmd_json", "cmd_yaml", "postgres")


def add_external(render: Rendering, pillar: Data) -> None:
    """Merge every source into `pillar`. The first failure ends it: later ones build on it."""
    for entry in render.config.ext_pillar:
        for name, options in entry.items():
            render.ctx.pillar = pillar
            recorded = len(render.trace or ())
            try:
                with render.choosing() as grains:
                    data = _run(render, name, copy_data(options)) or {}
                if not isinstance(data, Mapping):
                    raise SetupError(f"it gave {type(data).__name__}, not a dictionary")
            except PillarError:
                raise
            except (Exception, SystemExit) as error:  # noqa: BLE001 - users' code may raise anything
                render.fail(f"The ext_pillar '{name}'", error)
                data = {}
            render.stop_if_failed()
            if name in render.config.secret_stores:
                render.ctx.secrets.add_fetched(dict(data))
            if len(render.trace or ()) == recorded:  # or else it has named its own files
                render.record(f"ext_pillar {name}", dict(data), grains=grains)
            render.merge(pillar, dict(data))


def _run(render: Rendering, name: str, options: Any) -> Any:
    ctx = render.ctx
    if name in ctx.config.disable_pillars:
        raise SetupError("disable_pillars disables it.")
    kwargs = options if isinstance(options, dict) else {}
    args = [] if isinstance(options, dict) else options if isinstance(options, list) else [options]
    if own := ctx.extensions.find("pillar", f"{name}.ext_pillar"):
        args = [ctx.config.id, ctx.pillar, *args]
        if EXTRA_DATA in ctx.config.raw and EXTRA_DATA in own.keywords():
            kwargs[EXTRA_DATA] = ctx.config.raw[EXTRA_DATA]
        call = Call("external", f"the ext_pillar {name}", args, kwargs)
        return through_recorder(ctx, call, lambda: own.call(ctx, args, kwargs))
    if name not in BUILT_IN:
        hint = did_you_mean(name, BUILT_IN)
        raise SetupError(f"it is neither built in nor synced from a _pillar folder.{hint}")
    source = getattr(import_module(f"saltern.pillar.sources.{BUILT_IN[name]}"), name)
    try:
        args, kwargs = Signature(source).bind(args, kwargs)
    except ArgumentError as error:
        raise ArgumentError(f"{name}: {error}") from None
    call = Call(
        "external" if name in _REACH_OUTSIDE else "source", f"the ext_pillar {name}", [options]
    )
    return through_recorder(ctx, call, lambda: source(render, *args, **kwargs))
