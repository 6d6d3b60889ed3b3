"""`postgres`: pillar from queries. Each row's first columns are keys, and the rest its value."""

from collections.abc import Sequence
from typing import Any

import msgspec

from saltern.dialect.merging import update
from saltern.dialect.values import as_names
from saltern.host.postgresql import transaction
from saltern.pillar.rendering import Data, Rendering, SetupError


class Query(msgspec.Struct, forbid_unknown_fields=True):
    query: str
    depth: int = 0  # how many columns are keys; by default all but the last
    as_list: bool = False  # values with the same keys are collected, and not overwritten
    as_json: bool = False
    with_lists: Any = None  # the levels, from 1, that become lists
    ignore_null: bool = False


def postgres(render: Rendering, /, *unnamed: Any, **named: Any) -> Data:
    """A named query's data goes under its name. `%s` is the minion's id, as a parameter."""
    queries = [("", _parse(each)) for each in unnamed]
    queries += [(name, _parse(named[name])) for name in sorted(named)]
    pillar: Data = {}
    with transaction(render.config.raw.get("postgres") or {}, read_only=True) as cursor:
        for root, query in queries:
            cursor.execute(query.query, [render.config.id] * query.query.count("%s") or None)
            names = [column.name for column in cursor.description]
            rows = msgspec.to_builtins(cursor.fetchall(), builtin_types=[bytes], enc_hook=str)
            _add_rows(pillar.setdefault(root, {}) if root else pillar, query, names, rows)
    return pillar


def _parse(written: Any) -> Query:
    if isinstance(written, str | list):
        parts = [written] if isinstance(written, str) else written
        written = dict(zip(("query", "depth"), parts, strict=False))
    try:
        query = msgspec.convert(written, Query)
        query.with_lists = set(map(int, as_names(query.with_lists)))
    except (msgspec.ValidationError, ValueError) as error:
        raise SetupError(f"a query is malformed: {error}") from None
    return query


def _add_rows(data: Data, query: Query, names: list[str], rows: list[Sequence[Any]]) -> None:
    if len(names) == 1:
        for (value,) in rows:
            value = msgspec.json.decode(value) if query.as_json and type(value) is str else value
            if not (query.as_json and isinstance(value, dict)):
                raise SetupError("a query with one column needs as_json, and JSON objects in it")
            update(data, value, query.as_list)
        return
    depth = query.depth if 0 < query.depth < len(names) else len(names) - 1
    found: dict[tuple[Any, ...], list[Any]] = {}
    for row in rows:
        keys, cells = tuple(row[:depth]), list(zip(names[depth:], row[depth:], strict=True))
        for name, value in cells:
            if value is not None or not query.ignore_null:
                found.setdefault((*keys, name) if len(cells) > 1 else keys, []).append(value)
    nested: Data = {}
    for path, values in found.items():
        parent = nested
        for key in path[:-1]:
            parent = parent.setdefault(key, {})
        is_list = len(path) in query.with_lists or (query.as_list and len(values) > 1)
        parent[path[-1]] = _Leaf(values if is_list else values[-1])
    update(data, _finished(nested, 0, query.with_lists), query.as_list)


class _Leaf(msgspec.Struct):
    value: Any  # which may be a mapping too, from a JSON column


def _finished(node: Any, level: int, lists: set[int]) -> Any:
    if isinstance(node, _Leaf):
        return node.value
    children = {key: _finished(child, level + 1, lists) for key, child in node.items()}
    return list(children.values()) if level and level in lists else children
