"""Turning the files of a tree into data or text, through a pipeline of renderers."""

import posixpath
from collections.abc import Mapping
from typing import Any

from saltern.config import MasterConfig
from saltern.dialect.ordering import keep_order
from saltern.dialect.text import decode_text, tidy_lines
from saltern.dialect.yaml import load_yaml
from saltern.errors import RenderError, SourceError
from saltern.registry import Context, ReadContext
from saltern.registry.services import Files
from saltern.render.hosts.text import host_text
from saltern.render.inputs import Call, through_recorder
from saltern.render.pipeline import check_renderer, choose_pipeline
from saltern.render.source import Source
from saltern.secrecy.names import values_of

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
        return keep_order(data) if is_local_pillar else data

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
        check_renderer(engine, file, known=("jinja", "py"))
        given = dict(variables or {})
        if "yaml" in text or "import" in text or "include" in text:  # else the order cannot show
            given = {name: keep_order(value) for name, value in given.items()}
        if engine == "py":
            given.setdefault("context", dict(given))
        source = self._source(text, file, saltenv, given)
        output = self._guarded_stage(engine, text, source, self.ctx.secrets.uses)
        if not isinstance(output, str):
            raise RenderError(f"run() must return text, not {type(output).__name__}", file)
        if self.ctx.state and self.ctx.secrets:
            self.outputs.append(output)
        return output

    def rendered_text(self, path: str, saltenv: str) -> str | None:
        """The text from which an SLS's data was read, in which to look for a line."""
        return self._rendered.get((path, saltenv))

    def _source(self, text: str, file: str, saltenv: str, variables: dict[str, Any]) -> Source:
        return Source(self.ctx, self.files, text.removeprefix("\ufeff"), file, saltenv, variables)

    def _pipe(self, source: Source, default: str | None) -> Any:
        if not source.text.strip():
            return {}
        value: Any = source.text
        secrets, encrypted = self.ctx.secrets, ""
        uses = secrets.uses
        host = host_text(self.ctx)
        stages = choose_pipeline(source.text, source.file, self.ctx.config, default)
        for at, stage in enumerate(stages):
            if host and isinstance(value, str) and host.mark_in(value):
                from saltern.render.hosts.structure import check_input

                check_input(host, value, stages[at:], source.file)
            if stage in ("yaml", "json") and isinstance(value, str):
                self._rendered[source.file, source.saltenv] = value
            elif stage == "gpg" and isinstance(value, str):
                encrypted = value
            value = self._guarded_stage(stage, value, source, uses)
        if host and host.is_active and not self.pillar_tree:
            from saltern.render.hosts.structure import check_arguments

            check_arguments(host, value, source.file)
        if encrypted:  # whole lines were decrypted, and only now is it known what values they hold
            secrets.add_decrypted([text for text in values_of(value) if text not in encrypted])
        if secrets.uses > uses:
            name = source.variables.get("sls") or source.file
            self.written_with_secrets[source.saltenv, name] = source.text
        return value

    def _guarded_stage(self, stage: str, value: Any, source: Source, uses: int) -> Any:
        """`uses` is the count of uses of secrets when this file's render began."""
        secrets = self.ctx.secrets
        try:
            output = self._stage(stage, value, source)
        except SourceError as error:
            is_rendered = stage in _PARSERS or "rendered text" in error.cause
            if is_rendered and (secrets.uses > uses or secrets.occur_in(error.source or "")):
                from saltern.secrecy.quoting import hide_rendered_lines

                hide_rendered_lines(error, source.text)
            raise
        if stage == "py":  # what Python reads cannot be watched
            secrets.uses += bool(secrets.values) and "pillar" in value
        return output

    def _stage(self, stage: str, value: Any, source: Source) -> Any:
        if stage == "gpg":
            from saltern.render.gpg import Decrypter

            return Decrypter(self.ctx.config, source).decrypt(value)
        if not isinstance(value, str):
            cause = f"the renderer '{stage}' needs text, but the one before it gives data"
            raise RenderError(cause, source.file)
        if stage == "jinja":
            from saltern.render.jinja.rendering import render_jinja

            return render_jinja(value.removeprefix("\ufeff"), source)
        if stage == "py":
            from saltern.render.python import render_python

            call = Call("code", f"the py renderer ({source.file})")
            return through_recorder(self.ctx, call, lambda: render_python(value, source))
        try:
            return _PARSERS[stage](value, source.file) or {}
        except SourceError as error:
            if value != source.text:
                error.cause += " (in the rendered text, which the line numbers refer to)"
            raise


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


def _load_json(text: str, file: str) -> Any:
    import json

    # The shebang's line is left empty, so that the others keep their numbers.
    body = "".join(text.partition("\n")[1:]) if text.startswith("#!") else text
    try:
        return json.loads(body) if body.strip() else None
    except json.JSONDecodeError as error:
        raise RenderError(f"invalid JSON: {error.msg}", file, error.lineno, text) from None
    except (RecursionError, ValueError) as error:
        raise RenderError(f"invalid JSON: {error}", file) from None


_PARSERS = {"yaml": load_yaml, "json": _load_json}
