"""Working out the bytes that a file should hold: inline contents, a source, a template."""

from collections.abc import Iterable
from typing import Any

from saltern.dialect.keypath import traverse
from saltern.dialect.values import as_list
from saltern.errors import ArgumentError, StateError
from saltern.modules.file.sources import Source
from saltern.registry import ArgumentGroup, Context
from saltern.states.file.accumulated import accumulators

_MISSING = object()


class Literal:
    """Content that is already in memory. It stands wherever a `Source` can be written out."""

    def __init__(self, data: bytes) -> None:
        self.data = data

    def chunks(self) -> Iterable[bytes]:
        return (self.data,)

    def is_content_of(self, path: str, size: int) -> bool:
        if size != len(self.data):
            return False
        with open(path, "rb", buffering=0) as file:
            return file.readall() == self.data


Content = Source | Literal


class Encoding(ArgumentGroup, frozen=True, kw_only=True):
    encoding: str | None = None
    encoding_errors: str = "strict"

    def encode(self, text: str) -> Literal:
        try:
            return Literal(text.encode(self.encoding or "utf-8", self.encoding_errors))
        except LookupError as error:
            raise ArgumentError(f"Cannot encode the contents: {error}") from None
        except UnicodeEncodeError as error:  # its own text would quote the contents
            raise StateError(
                f"The contents cannot be encoded as {error.encoding} at position {error.start}"
            ) from None


class Inline(ArgumentGroup, frozen=True, kw_only=True):
    contents: Any = None
    contents_pillar: Any = None
    contents_grains: Any = None
    contents_newline: bool = True
    contents_delimiter: str = ":"
    allow_empty: bool = True

    def value(self, ctx: Context) -> str | bytes | None:
        """The contents as lines of text, or as bytes if they are binary; None if none is given."""
        given = [self.contents, self.contents_pillar, self.contents_grains]
        if given.count(None) < 2:
            raise ArgumentError(
                "Only one of 'contents', 'contents_pillar', and 'contents_grains' is permitted"
            )
        value = self.contents
        if self.contents_pillar is not None:
            value = self._look_up("Pillar", ctx.pillar, self.contents_pillar)
        elif self.contents_grains is not None:
            value = self._look_up("Grain", ctx.grains, self.contents_grains)
        if value is None:
            return None
        if value == [] or not (value or self.allow_empty):
            raise StateError(
                "The contents would be empty. For an empty file, give '' and leave allow_empty on"
            )
        return _as_lines(value, self.contents_newline)

    def _look_up(self, kind: str, data: dict[str, Any], keys: Any) -> Any:
        values = []
        for key in as_list(keys):
            values.append(traverse(data, str(key), _MISSING, self.contents_delimiter))
            if values[-1] is _MISSING:
                raise StateError(f"{kind} {key} does not exist")
        return "\n".join(map(str, values)) if isinstance(keys, list) else values[0]


def _as_lines(value: Any, final_newline: bool) -> str | bytes:
    if isinstance(value, bytes):
        try:
            value = value.decode()
        except UnicodeDecodeError:
            return bytes(value)
    text = "".join(f"{line}\n" for part in as_list(value) for line in str(part).splitlines())
    return text if final_newline else text.rstrip("\n")


class Templating(ArgumentGroup, frozen=True, kw_only=True):
    template: Any = None
    context: Any = None
    defaults: Any = None

    def render_text(self, ctx: Context, text: str, file: str, facts: dict[str, Any]) -> str:
        """Render with `facts` about the state, overridden by `defaults` and then `context`."""
        from saltern.render.renderer import state_renderer

        variables = dict(facts)
        for argument, values in (("Defaults", self.defaults), ("Context", self.context)):
            if values and not isinstance(values, dict):
                raise ArgumentError(f"{argument} must be formed as a dict")
            variables |= values or {}
        if collected := ctx.shared(accumulators).get(facts.get("name", "")):
            variables["accumulator"] = {name: each.chunks for name, each in collected.items()}
        renderer = ctx.shared(state_renderer)
        return renderer.template(text, file, ctx.saltenv, variables, str(self.template))

    def render_source(self, ctx: Context, source: Source, facts: dict[str, Any]) -> Content:
        """Render a source, if there is a template engine and the source is text."""
        if not self.template:
            return source
        data = source.read()
        file = getattr(source, "path", source.url)
        try:
            text = data.decode()
        except UnicodeDecodeError:
            from saltern.dialect.text import decode_text
            from saltern.modules.file.diffs import looks_binary

            if looks_binary(data):  # an image among the templates of a file.recurse
                return source
            text = decode_text(data, file)
        rendered = self.render_text(ctx, text, file, facts | {"source": source.url})
        return Encoding().encode(rendered)
