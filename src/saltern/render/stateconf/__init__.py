"""The `stateconf` renderer: IDs that are local to a file, a goal state, and settings as states."""

import getopt
import posixpath
import re
from typing import Any

from msgspec import structs

from saltern.dialect.merging import copy_data
from saltern.errors import ArgumentError, RenderError
from saltern.registry import Context
from saltern.render.custom import RunStages
from saltern.render.pipeline import Stage, read_stage
from saltern.render.source import Source
from saltern.render.stateconf.rewriting import Rewriter

_END_MARKER = r"#\s*-+\s*end of state config\s*-+"
_USAGE = "write it as: #!stateconf [-Gosp] [yaml . jinja]"


class _Settings(dict[str, Any]):
    """The arguments of a `stateconf.set`, which Mako reads as attributes."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]


def render_stateconf(value: Any, options: str, source: Source, run: RunStages) -> Any:
    sls, raw = source.variables.get("sls", ""), source.ctx.config.raw
    try:
        given, words = getopt.getopt(options.split(), "Gosp")
        flags = {flag[1] for flag, _ in given}
        rewriter = Rewriter(sls, source.saltenv, raw)
        if "p" not in flags:
            stages = _stages(" ".join(words) or "yaml . jinja", source)
            if not isinstance(value, str):
                raise ArgumentError("it needs -p to take data from the renderer before it")
            variables = {"sls_dir": posixpath.dirname(sls.replace(".", "/")) or sls or "."}
            if marker := re.search(raw.get("stateconf_end_marker", _END_MARKER), value):
                head = run(stages, value[: marker.start()], _with(source, variables))
                _collect(source.ctx, rewriter, rewriter.rewrite(head, {"G"}))
            value = run(stages, value, _with(source, variables | _settings(source.ctx, sls)))
        high = rewriter.rewrite(value, flags)
    except getopt.GetoptError as error:
        raise RenderError(f"stateconf: {error}; {_USAGE}", source.file) from None
    except ArgumentError as error:
        raise RenderError(f"stateconf: {error}", source.file) from None
    _collect(source.ctx, rewriter, high)
    return high


def _stages(written: str, source: Source) -> list[Stage]:
    parts = re.split(r"\s+\.\s+", written, maxsplit=1)
    if len(parts) != 2:
        raise ArgumentError(_USAGE)
    config, own = source.ctx.config, source.ctx.extensions.sources("renderers")
    return [read_stage(part, source.file, config, own) for part in reversed(parts)]


def _with(source: Source, variables: dict[str, Any]) -> Source:
    return structs.replace(source, variables=source.variables | variables)


def _known(ctx: Context) -> tuple[dict[str, Any], dict[str, Any]]:
    """The settings that this job's files have declared, and those that they extend, by ID."""
    return {}, {}


def _collect(ctx: Context, rewriter: Rewriter, high: dict[Any, Any]) -> None:
    for known, states in zip(ctx.shared(_known), (high, high.get("extend") or {}), strict=True):
        for state_id, arguments in rewriter.settings_in(states):
            known.setdefault(state_id, {}).update(copy_data(arguments))


def _settings(ctx: Context, sls: str) -> dict[str, _Settings]:
    """A file is rendered before those that it includes, so it can extend their settings."""
    declared, extended = ctx.shared(_known)
    return {
        str(state_id).removeprefix(f"{sls}::"): _Settings(own | extended.get(state_id, {}))
        for state_id, own in declared.items()
    }
