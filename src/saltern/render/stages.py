"""Running renderers one after the other, under the rules on secrets and hosts' text."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

from saltern.errors import RenderError, SourceError
from saltern.render.hosts.text import host_text
from saltern.render.inputs import Call, through_recorder
from saltern.render.parsers import PARSERS
from saltern.render.pipeline import RENDERERS, Stage
from saltern.render.reuse.job import reuse_for
from saltern.render.source import Source
from saltern.secrecy.names import values_of

# These run a tree's Python. Each is the function `render_NAME` of this module of the package.
_PYTHON = {"py": "python", "mako": "mako", "pyobjects": "pyobjects"}


class Stages:
    """The render of one file."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.parsed_text: str | None = None  # from which the data was read
        self._uses = source.ctx.secrets.uses

    @property
    def used_secrets(self) -> bool:
        return self.source.ctx.secrets.uses > self._uses

    def run(self, stages: list[Stage], value: Any, source: Source | None = None) -> Any:
        """`source` is for a renderer that runs others, with variables of its own."""
        source = source or self.source
        host, encrypted = host_text(source.ctx), ""
        for at, stage in enumerate(stages):
            if host and isinstance(value, str) and host.mark_in(value):
                from saltern.render.hosts.structure import check_input

                check_input(host, value, [each.name for each in stages[at:]], source.file)
            if stage.name in PARSERS and isinstance(value, str):
                self.parsed_text = value
            elif stage.name == "gpg" and isinstance(value, str):
                encrypted = value
            value = self._guarded(stage, value, source)
        if encrypted:  # whole lines were decrypted, and only now is it known what values they hold
            source.ctx.secrets.add_decrypted([t for t in values_of(value) if t not in encrypted])
        return value

    def _guarded(self, stage: Stage, value: Any, source: Source) -> Any:
        try:
            return self._stage(stage, value, source)
        except SourceError as error:
            is_rendered = stage.name in PARSERS or "rendered text" in error.cause
            secrets = source.ctx.secrets
            if is_rendered and (self.used_secrets or secrets.occur_in(error.source or "")):
                from saltern.secrecy.quoting import hide_rendered_lines

                hide_rendered_lines(error, source.text)
            raise

    def _stage(self, stage: Stage, value: Any, source: Source) -> Any:
        name, ctx = stage.name, source.ctx
        if name not in RENDERERS or name in ctx.extensions.sources("renderers"):
            from saltern.render.custom import render_custom

            return _as_code(name, partial(render_custom, stage, value, source, self.run), source)
        if name == "gpg":
            from saltern.render.gpg import Decrypter

            return Decrypter(ctx.config, source).decrypt(value)
        if name == "nacl":
            from saltern.render.nacl import decrypt

            return decrypt(value, source)
        if name == "stateconf":
            from saltern.render.stateconf import render_stateconf

            return render_stateconf(value, stage.options, source, self.run)
        if not isinstance(value, str):
            cause = f"the renderer '{name}' needs text, but the one before it gives data"
            raise RenderError(cause, source.file)
        if name == "jinja":
            from saltern.render.jinja.rendering import render_jinja

            return render_jinja(value.removeprefix("\ufeff"), source)
        if name in _PYTHON:
            module = _PYTHON[name]
            render = getattr(import_module(f"saltern.render.{module}"), f"render_{module}")
            may_read = name != "py" or "pillar" in value  # the others bring in further files
            return _as_code(name, partial(render, value, source), source, may_read)
        return _parse(name, value, source)


def _as_code(name: str, run: Callable[[], Any], source: Source, reads_pillar: bool = True) -> Any:
    """Run users' Python, unless a preview forbids that. What it reads cannot be watched."""
    secrets = source.ctx.secrets
    output = through_recorder(source.ctx, Call("code", f"the {name} renderer ({source.file})"), run)
    secrets.uses += bool(secrets.values) and reads_pillar
    return output


def _parse(name: str, text: str, source: Source) -> Any:
    try:
        if name == "yaml" and (reuse := reuse_for(source.ctx)):
            return reuse.yaml(text, source) or {}
        return PARSERS[name](text, source.file) or {}
    except SourceError as error:
        if text != source.text:
            error.cause += " (in the rendered text, which the line numbers refer to)"
        raise
