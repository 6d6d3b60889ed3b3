"""Helpers for templates: merging, serializing, rendering and looking around the state tree."""

import posixpath
from typing import Any

from saltern.dialect import merging, serializers
from saltern.dialect.merging import expect_mapping
from saltern.dialect.text import decode_text
from saltern.errors import ArgumentError, CommandError
from saltern.registry import Context, execution
from saltern.registry.types import Items, Table, Texts
from saltern.render.renderer import state_renderer

# Salt's wording: a change would rewrite every file that has a banner.
_TITLE = "THIS FILE IS MANAGED BY SALT - DO NOT EDIT"
_NOTICE = (
    "The contents of this file are managed by Salt. "
    "Any changes to this file may be overwritten automatically and without warning."
)


@execution("slsutil.update", effect="data")
def update(
    ctx: Context, dest: Any, upd: Any, recursive_update: bool = True, merge_lists: bool = False
) -> Any:
    """Lay `upd` over `dest`, changing and returning `dest`.

    Example: salt '*' slsutil.update '{a: {b: 1}}' '{a: {c: 2}}'
    """
    dest, upd = expect_mapping(dest, "dest"), expect_mapping(upd, "upd")
    if recursive_update:
        return merging.update(dest, upd, merge_lists)
    dest.update(upd)
    return dest


@execution("slsutil.merge", effect="data")
def merge(
    ctx: Context,
    obj_a: Any,
    obj_b: Any,
    strategy: str = "smart",
    renderer: str = "yaml",
    merge_lists: bool = False,
) -> dict[Any, Any]:
    """Return `obj_b` laid over `obj_a`.

    strategy: smart, recurse, list, overwrite or none.

    Example: salt '*' slsutil.merge '{a: [1]}' '{a: [2]}' merge_lists=True
    """
    base, other = expect_mapping(obj_a, "obj_a"), expect_mapping(obj_b, "obj_b")
    if (
        strategy == "aggregate"
    ):  # it differs only for yamlex's tags, which only pillar's sources keep
        strategy = "overwrite"
    return merging.merge(base, other, strategy, merge_lists)


@execution("slsutil.merge_all", effect="data")
def merge_all(
    ctx: Context,
    lst: Items,
    strategy: str = "smart",
    renderer: str = "yaml",
    merge_lists: bool = False,
) -> dict[Any, Any]:
    """Merge a list of mappings, each over those before it.

    Example: salt '*' slsutil.merge_all '[{a: 1}, {b: 2}, {a: 3}]'
    """
    merged: dict[Any, Any] = {}
    for each in lst:
        merged = merge(ctx, merged, each, strategy, renderer, merge_lists)
    return merged


@execution("slsutil.renderer", effect="writes", on="minion", only_renders=True)
def renderer(
    ctx: Context,
    path: str | None = None,
    string: str | None = None,
    default_renderer: str = "jinja|yaml",
    saltenv: str | None = None,
    context: Table | None = None,
    **variables: Any,
) -> Any:
    """Render a file or a string by its shebang, or else by `default_renderer`.

    `context` and any other keywords become variables of the template.

    Example: salt '*' slsutil.renderer salt://app/settings.sls
    """
    if bool(path) == bool(string):
        raise ArgumentError("slsutil.renderer needs either a path or a string")
    saltenv = saltenv or ctx.saltenv
    if path:
        from saltern.modules.file.sources import fetch_source

        usual, ctx.saltenv = ctx.saltenv, saltenv
        try:
            string = decode_text(fetch_source(ctx, path, skip_verify=True).read(), path)
        finally:
            ctx.saltenv = usual
    variables.update(context or {})
    file = (path or "<string>").removeprefix("salt://")
    return ctx.shared(state_renderer).data(string or "", file, saltenv, variables, default_renderer)


@execution("slsutil.serialize", effect="data")
def serialize(ctx: Context, serializer: str, obj: Any, **options: Any) -> str:
    """Write data as yaml, json, toml, configparser, keyvalue, plist or python.

    Example: salt '*' slsutil.serialize json '{a: 1}' indent=2
    """
    return serializers.serialize(serializer, obj, **options)


@execution("slsutil.deserialize", effect="data")
def deserialize(ctx: Context, serializer: str, stream_or_string: Any, **options: Any) -> Any:
    """Read text in one of the formats of `slsutil.serialize`.

    Example: salt '*' slsutil.deserialize toml 'port = 80'
    """
    return serializers.deserialize(serializer, stream_or_string, **options)


@execution("slsutil.banner", effect="data")
def banner(
    ctx: Context,
    width: int = 72,
    commentchar: str = "#",
    borderchar: str = "#",
    blockstart: str | None = None,
    blockend: str | None = None,
    title: str = _TITLE,
    text: str = _NOTICE,
    newline: bool = False,
) -> str:
    """Draw a comment box that warns against editing a managed file.

    blockstart, blockend: lines to put around it, such as `/*` and `*/`.

    Example: salt '*' slsutil.banner width=60 commentchar=//
    """
    from textwrap import wrap

    left, right = commentchar.rstrip(), commentchar.strip()
    inside = width - len(left) - len(right) - 2
    if inside <= 0:
        raise ArgumentError(f"A width of {width} leaves no room for the banner's text")
    border = commentchar + borderchar[:1] * (inside + 2) + right
    blank = commentchar + " " * (width - 2 * len(commentchar)) + commentchar
    heading = [f"{left} {line.center(inside)} {right}" for line in wrap(title, inside)]
    body = [f"{left} {line.ljust(inside)} {right}" for line in wrap(text, inside)]
    lines = [blockstart, border, blank, *heading, blank, *body, border, blockend]
    return "\n".join(line for line in lines if line is not None) + "\n" * newline


@execution("slsutil.boolstr", effect="data")
def boolstr(ctx: Context, value: Any, true: Any = "true", false: Any = "false") -> Any:
    """Spell a truth value as a config file wants it.

    Example: salt '*' slsutil.boolstr 1 true=on false=off
    """
    return true if value else false


@execution("slsutil.file_exists", effect="data")
def file_exists(ctx: Context, path: str, saltenv: str = "base") -> bool:
    """Tell whether the state tree has this file.

    Example: salt '*' slsutil.file_exists nginx/defaults.yaml
    """
    return ctx.files.find(path, saltenv) is not None


@execution("slsutil.dir_exists", effect="data")
def dir_exists(ctx: Context, path: str, saltenv: str = "base") -> bool:
    """Tell whether the state tree has this folder.

    Example: salt '*' slsutil.dir_exists nginx/files
    """
    return path in ctx.files.walk(posixpath.dirname(path), saltenv).folders


@execution("slsutil.path_exists", effect="data")
def path_exists(ctx: Context, path: str, saltenv: str = "base") -> bool:
    """Tell whether the state tree has this file or folder.

    Example: salt '*' slsutil.path_exists nginx/files
    """
    return file_exists(ctx, path, saltenv) or dir_exists(ctx, path, saltenv)


@execution("slsutil.findup", effect="data")
def findup(ctx: Context, startpath: str | None, filenames: Texts, saltenv: str = "base") -> str:
    """Find the nearest of some names in a folder of the state tree or in those above it.

    Example: salt '*' slsutil.findup nginx/config/files map.jinja
    """
    folder = posixpath.normpath(startpath) if startpath and startpath != "." else ""
    if folder and not path_exists(ctx, folder, saltenv):
        raise ArgumentError(f"The state tree has no '{folder}' to start from")
    parts = folder.split("/") if folder else []
    for depth in range(len(parts), -1, -1):
        for name in filenames:
            path = posixpath.join(*parts[:depth], name)
            if path_exists(ctx, path, saltenv):
                return path
    raise CommandError(f"Neither '{folder}' nor a folder above it has any of {filenames}")
