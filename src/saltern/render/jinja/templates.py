"""One render of one template, with everything that it imports."""

import posixpath
from collections.abc import Callable
from typing import Any, cast

from jinja2 import Template, TemplateNotFound, TemplatesNotFound, Undefined, UndefinedError
from jinja2.environment import TemplateModule

from saltern.dialect.text import decode_text
from saltern.errors import RenderError, did_you_mean
from saltern.render.inputs import recorder_of
from saltern.render.jinja.compiling import compile_template
from saltern.render.jinja.functions import Functions
from saltern.render.jinja.imports import import_once
from saltern.render.jinja.options import Options
from saltern.render.jinja.sandbox import blank_sandbox
from saltern.render.jinja.secret_reads import SecretWatchingSandbox
from saltern.render.reuse.trace import Trace
from saltern.render.source import Source


def render_template(
    text: str, source: Source, make_render: Callable[[], "Render"], end: str
) -> str:
    try:
        render = make_render()
    except AssertionError as error:  # how Jinja refuses delimiters that clash
        raise RenderError(f"bad Jinja options: {error}", source.file) from None
    try:
        template = render.instantiate(text, source.file)
        context = template.new_context(dict(render.globals), shared=True)
        return render.concat([*template.root_render_func(context), end])
    except Exception as error:  # noqa: BLE001 - a template may raise anything
        from saltern.render.jinja.faults import explain

        raise explain(error, source.file, render.texts) from None


class Render(SecretWatchingSandbox):
    """The environment of a single render, so that no other sees what it changes."""

    is_tracking = False

    def __init__(self, source: Source, options: Options) -> None:
        ctx = source.ctx
        # Copying a blank environment costs a fiftieth of setting one up.
        self.__dict__.update(blank_sandbox(options, ctx.config.allow_undefined).__dict__)
        self.source, self.options, self.secrets = source, options, ctx.secrets
        self.texts: dict[Template, str] = {}
        self.loaded: dict[str, Template] = {}
        self.requested: list[str] = []
        self.is_importing = False
        self.built_in = {
            **self.globals,
            "salt": Functions(ctx, self.undefined),
            "grains": ctx.grains,
            "pillar": ctx.pillar,
            "opts": ctx.opts,
        }
        self.globals = {**self.built_in, "saltenv": source.saltenv, "proxy": {}, **source.variables}

    def instantiate(self, text: str, file: str) -> Template:
        config = self.source.ctx.config
        code = compile_template(
            text, file, self.options, config.allow_undefined, config.cachedir, self.is_tracking
        )
        template = _Template.from_code(self, code, self.globals)
        template.name = file
        self.texts[template] = text
        return template

    def get_template(self, name: Any, parent: str | None = None, globals: Any = None) -> Template:
        if isinstance(name, Template):
            return name
        written = str(name)  # raises, if the name is undefined
        is_relative = written.partition("/")[0] in (".", "..")
        paths = self._relative_paths(written, parent) if is_relative else [written]
        if written.startswith("/"):
            paths += self._paths_in_roots(written)
        for path in paths:
            if path not in self.loaded and self.source.files.find(path, self.source.saltenv):
                self._enter(written, path, is_relative)
                text = decode_text(self.source.files.read(path, self.source.saltenv), path)
                self.loaded[path] = self.instantiate(text, path)
            if path in self.loaded:
                self.requested.append(path)
                return self.loaded[path]
        raise TemplateNotFound(written, _Absence(self.source, paths))  # type: ignore[arg-type]

    def select_template(
        self, names: Any, parent: str | None = None, globals: Any = None
    ) -> Template:
        if isinstance(names, Undefined):
            names._fail_with_undefined_error()
        for name in names:
            try:
                return self.get_template(name, parent)
            except (TemplateNotFound, UndefinedError):
                continue
        raise TemplatesNotFound(names)

    def _paths_in_roots(self, name: str) -> list[str]:
        """An absolute path works if it lies in the tree. No other file of this host is read."""
        from saltern.tree.roots import Roots

        files = getattr(self.source.files, "unrecorded", self.source.files)
        return files.paths_for(name, self.source.saltenv) if isinstance(files, Roots) else []

    def _relative_paths(self, name: str, parent: str | None) -> list[str]:
        """Salt starts from the folder of the last template loaded; the importer's comes next."""
        folders = [self.globals.get("tpldir"), posixpath.dirname(parent or "")]
        paths = (posixpath.join(folder, name) for folder in folders if isinstance(folder, str))
        return list(dict.fromkeys(map(posixpath.normpath, paths)))

    def _enter(self, written: str, path: str, is_relative: bool) -> None:
        """Set what a template sees when it is imported without context."""
        folder = posixpath.dirname(path)
        if is_relative:
            folder = str(self.globals.get("tpldir", folder))
        self.globals["tplfile"] = written
        self.globals["tpldir"] = folder or "."
        self.globals["tpldot"] = folder.replace("/", ".")


class _Template(Template):
    def make_module(
        self, vars: Any = None, shared: bool = False, locals: Any = None
    ) -> TemplateModule:
        """Jinja calls this for each import."""
        render, context = cast(Render, self.environment), self.new_context(vars, shared, locals)
        ctx = render.source.ctx
        # Text without statements is as quick to print as to look up.
        is_plain = render.is_importing or render.is_tracking or "{%" not in render.texts[self]
        trace = None if is_plain or ctx.config.render_reuse_verify else recorder_of(ctx)
        if not isinstance(trace, Trace):
            return TemplateModule(self, context)
        render.is_importing = True
        try:
            return import_once(render, trace, self, context)
        finally:
            render.is_importing = False


class _Absence:
    """Why a template is missing. `ignore missing` never asks, so this is worked out late."""

    def __init__(self, source: Source, paths: list[str]) -> None:
        self._source, self._paths = source, paths

    def __str__(self) -> str:
        files, saltenv, path = self._source.files, self._source.saltenv, self._paths[-1]
        hint = did_you_mean(path, files.walk(posixpath.dirname(path), saltenv).files)
        tried = " or ".join(f"'{each}'" for each in self._paths)
        return f"there is no template {tried} in the environment '{saltenv}'.{hint}"
