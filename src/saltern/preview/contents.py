"""What a state takes from the tree and from pillar when it runs, beyond its arguments."""

import contextlib
import hashlib
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from saltern.dialect.keypath import traverse
from saltern.dialect.values import as_list
from saltern.engine.arguments import sort_arguments
from saltern.errors import StateError
from saltern.modules.file.sources import TreeSource
from saltern.modules.file.sourcetext import render_template, source_text
from saltern.registry import Context
from saltern.registry.chunk import Chunk
from saltern.registry.functions import find_built_in
from saltern.registry.types import parse_mode
from saltern.render.inputs import Call, through_recorder
from saltern.render.pipeline import RENDERERS
from saltern.secrecy.names import values_of
from saltern.states.file.accumulated import accumulated, accumulators
from saltern.states.file.content import Literal, render_source, render_text
from saltern.states.file.layout import find_folders, lay_out
from saltern.states.file.managed import keeps_mode, template_facts
from saltern.tree.urls import parse_salt_url

MAX_SHOWN = 2**20  # bytes; a larger file is compared by its digest alone

_RENDER_BY_DEFAULT = ("file.append", "file.prepend", "file.blockreplace")


class Content(Struct, frozen=True):
    digest: str
    data: bytes | None = None  # None if it is too large to show
    mode: int | None = None  # where the state keeps its source's

    @classmethod
    def of(cls, data: bytes | str, mode: int | None = None) -> "Content":
        data = data.encode(errors="backslashreplace") if isinstance(data, str) else data
        return cls(hashlib.sha256(data).hexdigest(), data if len(data) <= MAX_SHOWN else None, mode)


def contents_of(ctx: Context, chunk: Chunk) -> dict[str, Content]:
    """Raises a SalternError if the state would fail for what it finds."""
    if chunk.full_name == "file.managed":
        return _managed(ctx, **_bind(chunk))
    if chunk.full_name == "file.recurse":
        return dict(_recurse(ctx, **_bind(chunk)))
    if chunk.full_name == "file.accumulated":
        with contextlib.suppress(StateError):  # it adds nothing then
            accumulated(ctx, **_bind(chunk))
    return dict(_any_state(ctx, chunk))


def _bind(chunk: Chunk) -> dict[str, Any]:
    function = find_built_in("states", chunk.full_name)
    assert function
    args, kwargs = function.signature.bind((), sort_arguments(chunk.as_low(), function).own)
    return dict(zip(function.keywords(), args, strict=False)) | dict(kwargs)


def _managed(ctx: Context, name: str, source: Any = None, **given: Any) -> dict[str, Content]:
    templating, inline = given["templating"], given["inline"].value(ctx)
    if isinstance(inline, str) and templating.template:
        inline = render_text(ctx, templating, inline, f"contents of {name}", {"name": name})
    if inline is not None:
        return {name: Content.of(inline)}
    found = dict(_sources(ctx, [given["verification"].source_hash]))
    missing = []
    for entry in as_list(source or []):
        url = str(next(iter(entry), "") if isinstance(entry, dict) else entry)
        if not url.startswith("salt://"):  # whether it exists is not known, so look on as well
            if templating.template:
                _needs_host(ctx, f"a template that is not in the tree, for {name}")
        elif origin := _tree_source(ctx, url):
            return found | {name: _file(ctx, name, origin, given.get("mode"), given)}
        else:
            missing.append(url)
    if missing and len(missing) == len(as_list(source)):
        raise StateError(f"the tree has no {' or '.join(missing)}")
    return found


def _recurse(ctx: Context, name: str, source: Any, **given: Any) -> Iterator[tuple[str, Content]]:
    selection = given["selection"]
    if not (folders := find_folders(ctx, source, ctx.saltenv, selection.merge)):
        raise StateError(f"the tree has no folder {source}")
    layout = lay_out(name.rstrip("/") or "/", folders, selection)
    for path, (tree_path, saltenv) in layout.files.items():
        if origin := _tree_source(ctx, f"salt://{tree_path}?saltenv={saltenv}"):
            yield path, _file(ctx, path, origin, given["handling"].file_mode, given)
    yield from ((f"{path}/", Content.of("")) for path in sorted(layout.folders))
    yield from ((path, Content.of(f"a link to {to}\n")) for path, to in layout.links.items())


def _file(ctx: Context, path: str, origin: TreeSource, mode: Any, given: dict[str, Any]) -> Content:
    kept = origin.mode if keeps_mode(mode) else None
    if given["templating"].template:
        access = given["ownership"].access(kept if keeps_mode(mode) else parse_mode(mode))
        facts = template_facts(ctx, path, access)
        rendered = render_source(ctx, given["templating"], origin, given["encoding"], facts)
        if isinstance(rendered, Literal):
            return Content.of(rendered.data, kept)
    return _copied(ctx, origin, kept)


def _any_state(ctx: Context, chunk: Chunk) -> Iterator[tuple[str, Content]]:
    """Go by the names that states share for a source, a template and a path in pillar."""
    given = {"name": chunk.name, **chunk.arguments}
    engine = given.get("template", "jinja" if chunk.full_name in _RENDER_BY_DEFAULT else None)
    tables = [given.get(key) for key in ("defaults", "context")]
    variables = {k: v for table in tables if isinstance(table, dict) for k, v in table.items()}
    own = {key: value for key, value in given.items() if key not in chunk.requisites}
    yield from _sources(ctx, own)
    for key, paths in given.items():
        if str(key).endswith(("_pillar", "_grains")) and isinstance(paths, str | list):
            data = ctx.pillar if key.endswith("_pillar") else ctx.grains
            for path in as_list(paths):
                yield f"{key} {path}", Content.of(f"{traverse(data, path)}\n")
    if chunk.full_name == "file.blockreplace":
        collected = ctx.shared(accumulators).get(chunk.name, {}).values()
        yield (
            "accumulated",
            Content.of("".join(f"{x}\n" for each in collected for x in each.chunks)),
        )
    if engine not in RENDERERS:  # a user's state may mean anything by `template`
        return
    is_script = chunk.function.endswith("script")
    sources = given.get("source") or given.get("sources") or (chunk.name if is_script else [])
    for url in values_of(sources):
        if origin := _tree_source(ctx, url):
            yield url, Content.of(source_text(ctx, origin, engine, variables))
        elif not url.startswith("salt://"):
            _needs_host(ctx, f"a template that is not in the tree, for {chunk.id}")
    if chunk.module == "cmd" and not is_script:
        command = render_template(ctx, str(chunk.name), "<command>", ctx.saltenv, variables, engine)
        yield "command", Content.of(f"{command}\n")


def _sources(ctx: Context, arguments: Any) -> Iterator[tuple[str, Content]]:
    """Each file of the tree that a `salt://` URL names, or that lies below one."""
    for url in sorted({text for text in values_of(arguments) if text.startswith("salt://")}):
        folder, saltenv = parse_salt_url(url, ctx.saltenv)
        is_file = ctx.files.find(folder, saltenv)
        for path in [folder] if is_file else ctx.files.walk(folder.rstrip("/"), saltenv).files:
            if origin := _tree_source(ctx, f"salt://{path}?saltenv={saltenv}"):
                yield url if is_file else f"salt://{path}", _copied(ctx, origin)


def _tree_source(ctx: Context, url: str) -> TreeSource | None:
    path, saltenv = parse_salt_url(url, ctx.saltenv)
    info = ctx.files.find(path, saltenv) if url.startswith("salt://") else None
    return TreeSource(url, ctx.files, path, saltenv, info) if info else None


def _copied(ctx: Context, origin: TreeSource, mode: int | None = None) -> Content:
    info = ctx.files.find(origin.path, origin.saltenv)
    return Content(
        origin.digest(), origin.read() if info and info.size <= MAX_SHOWN else None, mode
    )


def _needs_host(ctx: Context, what: str) -> None:
    through_recorder(ctx, Call("code", what), lambda: None)
