"""Telling the variables of a state's template from its stray arguments."""

import re
from collections.abc import Iterator

from saltern.dialect.values import as_list
from saltern.registry import Context
from saltern.registry.chunk import Chunk
from saltern.tree.urls import parse_salt_url

_USES_OTHER_TEMPLATES = re.compile(r"\{%[-+]?\s*(include|extends)\b|with context")
_LARGEST_TEMPLATE = 1 << 20


def stray_arguments(ctx: Context, chunk: Chunk, unknown: list[str]) -> list[str]:
    """Those that the state's template does not read. As in Salt, it is given them all."""
    if not unknown or chunk.module != "file" or not chunk.arguments.get("template"):
        return unknown
    text = "\n".join(_sources(ctx, chunk))
    if not text or _USES_OTHER_TEMPLATES.search(text):
        return []
    words = set(re.findall(r"\w+", text))
    return [key for key in unknown if key not in words]


def _sources(ctx: Context, chunk: Chunk) -> Iterator[str]:
    for url in map(str, as_list(chunk.arguments.get("source") or [])):
        if url.startswith("salt://"):
            path, saltenv = parse_salt_url(url, chunk.controls.saltenv or chunk.saltenv or "base")
            for each in (path, *ctx.files.walk(path, saltenv).files):
                yield from filter(None, [template_text(ctx, each, saltenv)])
    if contents := chunk.arguments.get("contents"):
        yield str(contents)


def template_text(ctx: Context, path: str, saltenv: str) -> str:
    """A file of the tree as text; "" if it is missing, or too large to be a template."""
    info = ctx.files.find(path, saltenv)
    if not info or info.size > _LARGEST_TEMPLATE:
        return ""
    return ctx.files.read(path, saltenv).decode(errors="replace")
