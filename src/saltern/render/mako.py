"""The `mako` renderer. A Mako template is Python, and has no sandbox."""

import posixpath
import re
from typing import Any

from mako.exceptions import CompileException, RichTraceback, SyntaxException
from mako.lookup import TemplateCollection
from mako.runtime import Context
from mako.template import Template

from saltern.dialect.text import decode_text
from saltern.errors import RenderError, TreeError
from saltern.render.hosts.printing import mask_found, mask_printed
from saltern.render.hosts.text import HostText, host_text
from saltern.render.python import describe, namespace
from saltern.render.source import Source

_PRINT = "__print__"
_RESERVED = ("context", "loop", "self", "UNDEFINED", "STOP_RENDERING", "__builtins__")


def render_mako(text: str, source: Source) -> str:
    names = {name: value for name, value in namespace(source).items() if name not in _RESERVED}
    lookup = _Lookup(source)
    output = _Output(host_text(source.ctx), lookup.texts)
    try:
        template = lookup.compile(text, source.file)
        template.render_context(Context(output, **names, **{_PRINT: output.print}), **names)
    except (SyntaxException, CompileException) as error:
        cause = f"Mako syntax error: {str(error).rpartition(' in file ')[0]}"
        raise RenderError(cause, error.filename, error.lineno, error.source) from None
    except (Exception, SystemExit) as error:  # noqa: BLE001 - a template may raise anything
        places = [record[4:6] for record in RichTraceback().records if record[4] in lookup.texts]
        file, line = places[-1] if places else (source.file, None)
        text = lookup.texts[file]
        raise RenderError(describe(error), file, line or _first_use(error, text), text) from None
    return output.text()


def _first_use(error: BaseException, text: str) -> int | None:
    """Mako looks its variables up before the first line, so it has no place for a missing one."""
    missing = re.fullmatch(r"'(\w+)' is not defined", str(error))
    found = missing and re.search(rf"\b{missing[1]}\b", text)
    return text.count("\n", 0, found.start()) + 1 if found else None


class _Lookup(TemplateCollection):  # type: ignore[misc]
    """Finds what a template includes, imports or inherits, in the tree and nowhere else."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._templates: dict[str, Template] = {}
        self.texts: dict[str, str] = {}

    def compile(self, text: str, path: str) -> Template:
        self.texts[path] = text
        return Template(
            text,
            filename=path,
            uri=path,
            lookup=self,
            strict_undefined=True,
            default_filters=[f"context.get('{_PRINT}')"],
        )

    def adjust_uri(self, uri: str, filename: str | None) -> str:
        if host := host_text(self._source.ctx):
            host.refuse_in_name(uri, self._source.file)
        if uri.startswith(("salt://", "/")):
            return uri.removeprefix("salt:/").lstrip("/")
        return posixpath.normpath(posixpath.join(posixpath.dirname(filename or ""), uri))

    def get_template(self, uri: str, relativeto: str | None = None) -> Template:
        files, saltenv = self._source.files, self._source.saltenv
        if uri not in self._templates:
            if not files.find(uri, saltenv):
                raise TreeError(f"there is no template '{uri}' in the environment '{saltenv}'")
            self._templates[uri] = self.compile(decode_text(files.read(uri, saltenv), uri), uri)
        return self._templates[uri]


class _Printed(str):
    """What an expression gave, as opposed to the template's own text."""

    masked: str


class _Output:
    """Mako's buffer. On a master it keeps the masked copy of what is written."""

    def __init__(self, host: HostText | None, templates: dict[str, str]) -> None:
        self._host, self._templates = host, templates
        self._pieces: list[str] = []
        self._masks: dict[str, str] = {}
        self.write = self._pieces.append

    def print(self, value: Any) -> str:
        if not self._host:
            return str(value)
        printed = _Printed(value)
        printed.masked = mask_printed(self._host, value, str(printed))
        if printed.masked != printed:
            self._masks[printed] = printed.masked
        return printed

    def text(self) -> str:
        if not self._host:
            return "".join(self._pieces)
        return self._host.join(self._pieces, [self._masked(self._host, p) for p in self._pieces])

    def _masked(self, host: HostText, piece: str) -> str:
        if isinstance(piece, _Printed):
            return piece.masked
        if any(piece in template for template in self._templates.values()):
            return piece
        # It went through a filter or a buffered function, or code wrote it.
        return mask_found(piece, [*self._masks.items(), *host.masks()])
