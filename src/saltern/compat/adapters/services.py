"""The node's own services: tags, SDB, the state tree's files, and templates."""

from collections.abc import Callable, Mapping
from typing import Any

from saltern.compat.adapters.files import fopen, mkstemp
from saltern.compat.dunders import Functions, Live, plain
from saltern.compat.faults import as_salt_errors
from saltern.compat.runtime import calling_runtime
from saltern.errors import RenderError

NO_FILE_CLIENT = False  # callers then ask `get_file_client` for one


def _call(function: str, *args: Any, **kwargs: Any) -> Any:
    with as_salt_errors():
        return calling_runtime().ctx.call_internal(function, *args, **kwargs)


def tagify(suffix: Any = "", prefix: str = "", base: str = "salt") -> str:
    parts = [base, prefix, *(suffix if isinstance(suffix, list | tuple) else [suffix])]
    return "/".join(str(part) for part in parts if part)


def sdb_get(uri: Any, opts: Any = None, utils: Any = None, strict: bool = False) -> Any:
    is_address = isinstance(uri, str) and uri.startswith("sdb://")
    return _call("sdb.get", uri, strict) if is_address else uri


def sdb_set(uri: str, value: Any, opts: Any = None, utils: Any = None) -> Any:
    return _call("sdb.set", uri, plain(value))


def pillar_resources_tree(opts: Mapping[str, Any]) -> dict[str, Any]:
    tree = opts.get("pillar", {}).get(opts.get("resource_pillar_key") or "resources")
    return tree if isinstance(tree, dict) else {}


class FileClient:
    def __init__(self, *_: Any, **__: Any) -> None:
        """It serves the tree of the node whose code calls it."""

    def cache_file(self, path: str, saltenv: str = "base") -> Any:
        return _call("cp.cache_file", path, saltenv=saltenv)

    def cache_dir(self, path: str, saltenv: str = "base") -> Any:
        return _call("cp.cache_dir", path, saltenv=saltenv)

    def file_list(self, saltenv: str = "base", prefix: str = "") -> Any:
        return _call("cp.list_master", saltenv=saltenv, prefix=prefix)

    def __enter__(self) -> "FileClient":
        return self

    def __exit__(self, *_: object) -> None:
        """It holds no connection."""


def _engine(name: str) -> Callable[..., dict[str, Any]]:
    def render(
        tmplsrc: str,
        from_str: bool = False,
        to_str: bool = False,
        context: Mapping[str, Any] | None = None,
        **variables: Any,
    ) -> dict[str, Any]:
        """Give the text, or without `to_str` the path of a temporary file that holds it."""
        from saltern.render.renderer import state_renderer

        ctx, text, file = calling_runtime().ctx, tmplsrc, "<string>"
        if not from_str:
            with fopen(file := tmplsrc) as source:
                text = source.read()
        # A template has the node's own `grains`, `pillar`, `opts` and `salt` already.
        given = {k: v for k, v in variables.items() if not isinstance(v, Live | Functions)}
        given |= context or {}
        saltenv = given.pop("saltenv", None) or ctx.saltenv
        try:
            output = state_renderer(ctx).template(text, file, saltenv, plain(given), name)
        except RenderError as error:
            return {"result": False, "data": str(error)}
        if to_str:
            return {"result": True, "data": output}
        with fopen(path := mkstemp(), "w") as target:
            target.write(output)
        return {"result": True, "data": path}

    return render


TEMPLATE_REGISTRY = {name: _engine(name) for name in ("jinja", "mako", "py")}
