"""A formula's default settings, and merging other settings over them."""

from typing import Any

from saltern.dialect import merging
from saltern.dialect.keypath import traverse
from saltern.dialect.serializers import deserialize
from saltern.dialect.text import decode_text
from saltern.dialect.yaml import load_yaml
from saltern.registry import Context, execution


@execution("defaults.get", effect="data")
def get(ctx: Context, key: str, default: Any = "") -> Any:
    """Read `FORMULA:path:to:key` from the formula's defaults.yaml or defaults.json.

    Example: salt '*' defaults.get nginx:server:port
    """
    formula, _, path = key.partition(":")
    defaults = _load(ctx, formula)
    return traverse(defaults, path, default) if path else defaults


def _load(ctx: Context, formula: str) -> Any:
    for suffix in ("yaml", "json"):
        path = f"{formula}/defaults.{suffix}"
        if ctx.files.find(path, ctx.saltenv):
            text = decode_text(ctx.files.read(path, ctx.saltenv), path)
            return (load_yaml(text, path) if suffix == "yaml" else deserialize("json", text)) or {}
    return None


@execution("defaults.merge", effect="data")
def merge(
    ctx: Context,
    dest: Any,
    src: Any,
    merge_lists: bool = False,
    in_place: bool = True,
    convert_none: bool = True,
) -> Any:
    """Lay `src` over `dest` at every depth, changing `dest` unless `in_place` is false.

    convert_none: take None for an empty mapping.

    Example: salt '*' defaults.merge '{a: {b: 1}}' '{a: {c: 2}}'
    """
    dest = _mapping(dest, "dest", convert_none and not in_place)
    src = _mapping(src, "src", convert_none)
    return merging.update(dest if in_place else merging.copy_data(dest), src, merge_lists)


@execution("defaults.update", effect="data")
def update(
    ctx: Context,
    dest: Any,
    defaults: Any,
    merge_lists: bool = True,
    in_place: bool = True,
    convert_none: bool = True,
) -> Any:
    """Put `defaults` under each value of the mapping `dest`.

    Example: salt '*' defaults.update '{web1: {port: 81}, web2: {}}' '{port: 80}'
    """
    dest = _mapping(dest, "dest", convert_none and not in_place)
    defaults = _mapping(defaults, "defaults", convert_none)
    nodes = dest if in_place else merging.copy_data(dest)
    for name, own in nodes.items():
        settings = _mapping(own, name, convert_none)
        nodes[name] = merging.update(merging.copy_data(defaults), settings, merge_lists)
    return nodes


@execution("defaults.deepcopy", effect="data")
def deepcopy(ctx: Context, source: Any) -> Any:
    """Copy data, so that changing the copy leaves the original alone.

    Example: salt '*' defaults.deepcopy '{a: [1]}'
    """
    return merging.copy_data(source)


def _mapping(value: Any, name: str, may_be_none: bool) -> Any:
    return {} if value is None and may_be_none else merging.expect_mapping(value, name)
