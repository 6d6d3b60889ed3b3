"""Working out the bytes that a file should hold: inline contents, a source, a template."""

import codecs
from typing import Any

from msgspec import Struct

from saltern.dialect.keypath import traverse
from saltern.dialect.values import as_list
from saltern.errors import ArgumentError, StateError
from saltern.modules.file.sources import Source, Verification, check_signature
from saltern.modules.file.sourcetext import Templating, decode_template, is_binary_source
from saltern.ops import Digest, Found
from saltern.registry import ArgumentGroup, ReadContext
from saltern.states.file.accumulated import accumulators

_MISSING = object()
# Python adds a byte order mark to "utf-16" and its like by itself, and Latin-1 cannot hold one.
_TAKE_A_MARK = ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")


class Literal(Struct, frozen=True):
    """Content that is in memory."""

    data: bytes
    template: Source | None = None  # what it was rendered from

    def is_in(self, ctx: ReadContext, file: Found) -> bool:
        return file.size == len(self.data) and ctx.host.read_bytes(file.path) == self.data

    def read(self, ctx: ReadContext, limit: int = -1) -> bytes:
        return self.data

    def name(self, ctx: ReadContext) -> Digest:
        return ctx.contents.add(self.data)


class Copied(Struct, frozen=True):
    """The content of a source, which is fetched only if it is compared in full or written."""

    source: Source
    how: Verification = Verification()

    def is_in(self, ctx: ReadContext, file: Found) -> bool:
        return self.source.is_content_of(file.path, file.size)

    def read(self, ctx: ReadContext, limit: int = -1) -> bytes:
        return ctx.host.read_bytes(self.source.local_path(), limit)

    def name(self, ctx: ReadContext) -> Digest:
        def fetch() -> str:
            check_signature(ctx, self.source, self.how)
            return self.source.local_path()

        return ctx.contents.add_file(self.source.content_name(), fetch)


Content = Literal | Copied


class Encoding(ArgumentGroup, frozen=True, kw_only=True):
    encoding: str | None = None
    encoding_errors: str = "strict"

    def encode(self, text: str, with_mark: bool = False) -> bytes:
        try:
            encoding = codecs.lookup(self.encoding or "utf-8").name
            mark = "\ufeff" if with_mark and encoding in _TAKE_A_MARK else ""
            return (mark + text).encode(encoding, self.encoding_errors)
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

    def value(self, ctx: ReadContext) -> str | bytes | None:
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


def render_text(
    ctx: ReadContext, templating: Templating, text: str, file: str, facts: dict[str, Any]
) -> str:
    """`facts` are what the template knows of its state, whose `name` is among them."""
    if collected := ctx.shared(accumulators).get(facts["name"]):
        facts = facts | {"accumulator": {name: each.chunks for name, each in collected.items()}}
    return templating.render(ctx, text, file, facts)


def render_source(
    ctx: ReadContext,
    templating: Templating,
    source: Source,
    encoding: Encoding,
    facts: dict[str, Any],
) -> Content:
    """A source that is not text, such as an image among a folder's templates, stays as it is."""
    data, file = source.read(), getattr(source, "path", source.url)
    if is_binary_source(data):
        return Copied(source)
    text = decode_template(data, file)
    rendered = render_text(ctx, templating, text, file, facts | {"source": source.url})
    return Literal(encoding.encode(rendered, with_mark=data.startswith(codecs.BOM_UTF8)), source)
