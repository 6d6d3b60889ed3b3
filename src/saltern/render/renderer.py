"""Turning the files of a tree into data or text, through a pipeline of renderers."""

import posixpath
from collections.abc import Mapping
from typing import Any

from saltern.config import MasterConfig
from saltern.dialect.merging import copy_data
from saltern.dialect.ordering import AsWritten, keep_order
from saltern.dialect.text import decode_text, tidy_lines
from saltern.errors import RenderError
from saltern.host.readings import stop_sharing
from saltern.registry import Context, ReadContext
from saltern.registry.services import Files
from saltern.render.hosts.text import host_text
from saltern.render.pipeline import TEMPLATE_ENGINES, Stage, check_renderer, choose_pipeline
from saltern.render.source import Source
from saltern.render.stages import Stages

Variables = Mapping[str, Any]


class Renderer:
    """Renders for one job. Files share `ctx`'s data with each other, and nothing else."""

    def __init__(self, ctx: Context, files: Files, pillar_tree: bool = False) -> None:
        self.ctx, self.files, self.pillar_tree = ctx, files, pillar_tree
        # The text of each SLS that read a secret, by environment and name.
        self.written_with_secrets: dict[tuple[str, str], str] = {}
        self.outputs: list[str] = []  # of the running state's templates, if they may hold a secret
        self._rendered: dict[tuple[str, str], str] = {}

    def locate_sls(self, name: str, saltenv: str) -> str | None:
        stem = name.replace(".", "/")
        paths = (f"{stem}.sls", f"{stem}/init.sls")
        return next((path for path in paths if self.files.find(path, saltenv)), None)

    def sls(self, path: str, saltenv: str, sls: str, variables: Variables | None = None) -> Any:
        """Render a file of the tree. `sls` is its dotted name, or "" for a top file."""
        text = tidy_lines(decode_text(self.files.read(path, saltenv), path))
        place = _place(path if sls else posixpath.basename(path))
        place |= {"sls": sls, "tplpath": self.files.local_path(path, saltenv)}
        data = self._pipe(self._source(text, path, saltenv, {**place, **(variables or {})}), None)
        # Pillar that comes from a master has lost its mark on the way, in Salt too.
        is_local_pillar = self.pillar_tree and not isinstance(self.ctx.config, MasterConfig)
        return keep_order(data) if is_local_pillar and not isinstance(data, AsWritten) else data

    def data(
        self,
        text: str,
        file: str,
        saltenv: str,
        variables: Variables | None = None,
        pipeline: str | None = None,
    ) -> Any:
        """Render text that is not in the tree. A shebang outranks `pipeline`."""
        known = {**_place(posixpath.basename(file)), "sls": "", "tplpath": file}
        source = self._source(text, file, saltenv, {**known, **(variables or {})})
        return self._pipe(source, pipeline)

    def template(
        self,
        text: str,
        file: str,
        saltenv: str,
        variables: Variables | None = None,
        engine: str = "jinja",
    ) -> str:
        """Render the template of a managed file."""
        check_renderer(engine, file, known=TEMPLATE_ENGINES)
        given = dict(variables or {})
        if "yaml" in text or "import" in text or "include" in text:  # else the order cannot show
            given = {name: keep_order(value) for name, value in given.items()}
        if engine == "py":
            given.setdefault("context", dict(given))
        source = self._source(text, file, saltenv, given)
        stop_sharing()
        output = Stages(source).run([Stage(engine)], text)
        if not isinstance(output, str):
            raise RenderError(f"run() must return text, not {type(output).__name__}", file)
        if self.ctx.state and self.ctx.secrets:
            self.outputs.append(output)
        return output

    def rendered_text(self, path: str, saltenv: str) -> str | None:
        """The text from which an SLS's data was read, in which to look for a line."""
        return self._rendered.get((path, saltenv))

    def _source(self, text: str, file: str, saltenv: str, variables: dict[str, Any]) -> Source:
        text = text.removeprefix("\ufeff")
        return Source(self.ctx, self.files, text, file, saltenv, variables, self.pillar_tree)

    def _pipe(self, source: Source, default: str | None) -> Any:
        if not source.text.strip():
            return {}
        stop_sharing()
        ctx, stages = self.ctx, Stages(source)
        own = ctx.extensions.sources("renderers")
        pipeline = choose_pipeline(source.text, source.file, ctx.config, default, own)
        try:
            value = stages.run(pipeline, source.text)
        finally:
            if stages.parsed_text is not None:
                self._rendered[source.file, source.saltenv] = stages.parsed_text
        if not self.pillar_tree and (host := host_text(ctx)) and host.is_active:
            from saltern.render.hosts.structure import check_arguments

            check_arguments(host, value, source.file)
        if stages.used_secrets:
            name = source.variables.get("sls") or source.file
            self.written_with_secrets[source.saltenv, name] = source.text
        is_marked = not self.pillar_tree and any(stage.name == "yamlex" for stage in pipeline)
        return copy_data(value) if is_marked else value  # only pillar is merged by the marks


def state_renderer(ctx: ReadContext) -> Renderer:
    """The renderer of the state tree; use it as `ctx.shared(state_renderer)`."""
    return Renderer(ctx.for_templates, ctx.files)


def _place(path: str) -> dict[str, Any]:
    """The variables that tell an SLS where it is."""
    folder = posixpath.dirname(path)
    dotted = folder.replace("/", ".")
    return {
        "tplfile": path,
        "tpldir": folder or ".",
        "tpldot": dotted,
        "tplroot": folder.partition("/")[0] or ".",
        "slspath": folder,
        "slsdotpath": dotted,
        "slscolonpath": folder.replace("/", ":"),
        "sls_path": folder.replace("/", "_"),
    }
