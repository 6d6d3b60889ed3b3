"""Users' renderers, from `_renderers`."""

from collections.abc import Callable
from functools import partial
from io import StringIO
from typing import Any

from msgspec import structs

from saltern.errors import PillarError, RenderError, SalternError
from saltern.render.hosts.printing import follow_output
from saltern.render.pipeline import RENDERERS, Stage, missing_renderer, read_stage
from saltern.render.source import Source

RunStages = Callable[[list[Stage], Any, Source], Any]


def render_custom(stage: Stage, value: Any, source: Source, run: RunStages) -> Any:
    ctx, variables = source.ctx, source.variables
    try:
        function = ctx.extensions.find("renderers", f"{stage.name}.render")
    except SalternError as error:
        cause = f"the renderer '{stage.name}' is not available: {error}"
        raise RenderError(cause, source.file) from None
    own = ctx.extensions.sources("renderers")
    if function is None:
        raise missing_renderer(stage.name, source.file, [*RENDERERS, *own.keys() - {stage.name}])
    keywords = {
        "renderers": {name: partial(_other, name, source, run) for name in (*RENDERERS, *own)},
        "tmplpath": variables.get("tplpath", source.file),
        "context": dict(variables),
        **({"argline": stage.options} if stage.options else {}),
    }
    keywords = {name: given for name, given in keywords.items() if function.accepts(name)}
    try:
        output = function.call(
            ctx, [_as_stream(value), source.saltenv, variables.get("sls", "")], keywords
        )
    except PillarError:
        raise
    except SalternError as error:
        raise RenderError(f"the renderer '{stage.name}' failed: {error}", source.file) from None
    return follow_output(ctx, _as_text(output))


def _other(
    name: str,
    source: Source,
    run: RunStages,
    value: Any,
    saltenv: str | None = None,
    sls: str | None = None,
    argline: str = "",
    context: dict[str, Any] | None = None,
    **ignored: Any,
) -> Any:
    """One of the `renderers` that a user's renderer is given."""
    ctx = source.ctx
    own = ctx.extensions.sources("renderers")
    stage = read_stage(f"{name} {argline}", source.file, ctx.config, own)
    variables = source.variables | (context or {})
    inner = structs.replace(source, saltenv=saltenv or source.saltenv, variables=variables)
    return _as_stream(run([stage], follow_output(ctx, _as_text(value)), inner))


def _as_stream(value: Any) -> Any:
    """Salt's renderers pass text as a stream."""
    return StringIO(value) if isinstance(value, str) else value


def _as_text(value: Any) -> Any:
    return value.getvalue() if isinstance(value, StringIO) else value
