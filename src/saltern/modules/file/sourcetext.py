"""Reading a source as text, through a template engine if one is named."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from saltern.errors import ArgumentError, SourceError
from saltern.registry import ArgumentGroup, ReadContext
from saltern.registry.types import Table

if TYPE_CHECKING:
    from saltern.modules.file.sources import Source

# The start of a Jinja tag in UTF-16 or UTF-32, in either byte order.
_WIDE_TAGS = [b"{" + gap + mark for gap in (b"\0", b"\0\0\0") for mark in (b"{", b"%", b"#")]


class Templating(ArgumentGroup, frozen=True, kw_only=True):
    template: Any = None  # the engine's name
    defaults: Table = {}
    context: Table = {}

    def variables(self, facts: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """`context` wins over `defaults`, and both over the `facts` that a state supplies."""
        return {**(facts or {}), **self.defaults, **self.context}

    def render(
        self, ctx: ReadContext, text: str, file: str, facts: Mapping[str, Any] | None = None
    ) -> str:
        return render_template(ctx, text, file, ctx.saltenv, self.variables(facts), self.template)


def source_text(ctx: ReadContext, source: "Source", engine: Any, variables: dict[str, Any]) -> str:
    """Without an engine, bytes that are not UTF-8 come back as surrogates."""
    if not engine:
        return source.read().decode(errors="surrogateescape")
    file, saltenv = getattr(source, "path", source.url), getattr(source, "saltenv", ctx.saltenv)
    return render_template(
        ctx, decode_template(source.read(), file), file, saltenv, variables, engine
    )


def decode_template(data: bytes, file: str) -> str:
    from saltern.dialect.text import decode_text

    if is_wide_template(data):
        raise SourceError("the template is encoded as UTF-16 or UTF-32; save it as UTF-8", file, 1)
    return decode_text(data, file)


def check_distinct(ctx: ReadContext, template: "Source", destination: str) -> None:
    """Refuse to render a template over itself, by any of its names."""
    original = ctx.host.inspect(template.local_path(), follow_symlinks=True)
    if original.identity == ctx.host.inspect(destination).identity:
        raise ArgumentError(f"{destination} is its own template, which rendering would destroy")


def is_binary_source(data: bytes) -> bool:
    """Such a source, an image or an encrypted file, is copied as it is and not rendered."""
    try:
        data.decode()
    except UnicodeDecodeError:
        from saltern.modules.file.diffs import looks_binary

        return looks_binary(data) and not is_wide_template(data)
    return False


def is_wide_template(data: bytes) -> bool:
    """Such a file passes for binary, and would be copied with its tags."""
    if b"\0" not in data or not any(tag in data for tag in _WIDE_TAGS):
        return False
    from saltern.modules.file.diffs import looks_binary

    return data.startswith((b"\xff\xfe", b"\xfe\xff")) or not looks_binary(data.replace(b"\0", b""))


def render_template(
    ctx: ReadContext, text: str, file: str, saltenv: str, variables: dict[str, Any], engine: Any
) -> str:
    from saltern.render.renderer import state_renderer

    return ctx.shared(state_renderer).template(text, file, saltenv, variables, str(engine))
