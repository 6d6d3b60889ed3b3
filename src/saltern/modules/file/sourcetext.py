"""Reading a source as text, through a template engine if one is named."""

from typing import TYPE_CHECKING, Any

from saltern.errors import ArgumentError
from saltern.registry import ArgumentGroup, ReadContext

if TYPE_CHECKING:
    from saltern.modules.file.sources import Source


class Templating(ArgumentGroup, frozen=True, kw_only=True):
    defaults: Any = None
    context: Any = None

    def variables(self) -> dict[str, Any]:
        for keyword, value in (("defaults", self.defaults), ("context", self.context)):
            if value and not isinstance(value, dict):
                raise ArgumentError(f"'{keyword}' must be a mapping")
        return {**(self.defaults or {}), **(self.context or {})}


def source_text(ctx: ReadContext, source: "Source", engine: Any, variables: dict[str, Any]) -> str:
    """Without an engine, bytes that are not UTF-8 come back as surrogates."""
    if not engine:
        return source.read().decode(errors="surrogateescape")
    from saltern.dialect.text import decode_text
    from saltern.modules.file.sources import TreeSource
    from saltern.render.renderer import state_renderer

    file, saltenv = source.url, ctx.saltenv
    if isinstance(source, TreeSource):
        file, saltenv = source.path, source.saltenv
    text = decode_text(source.read(), file)
    return ctx.shared(state_renderer).template(text, file, saltenv, variables, str(engine))
