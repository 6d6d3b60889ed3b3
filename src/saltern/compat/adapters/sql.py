"""`salt.pillar.sql_base`, on which extensions build pillar from SQL queries."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

from saltern.dialect.merging import update

Query = dict[str, Any]
Node = dict[Any, Any]

_DEFAULTS = {"depth": 0, "as_list": False, "as_json": False, "with_lists": (), "ignore_null": False}


class SqlBaseExtPillar:
    """A subclass supplies the connection."""

    def _get_cursor(self) -> AbstractContextManager[Any]:
        raise NotImplementedError(f"{type(self).__name__} must define _get_cursor")

    def extract_queries(self, args: Iterable[Any], kwargs: Mapping[str, Any]) -> list[list[Any]]:
        """Each query with its options, after the pillar key for its rows; None is the top level."""
        written = [*((None, each) for each in args), *sorted(kwargs.items())]
        return [[key, query] for key, each in written if (query := _normalize(each))["query"]]

    def fetch(self, minion_id: str, pillar: Any, *args: Any, **kwargs: Any) -> Node:
        data: Node = {}
        failure = None
        with self._get_cursor() as cursor:
            try:
                for key, query in self.extract_queries(args, kwargs):
                    cursor.execute(query["query"], (minion_id,))
                    columns = [column[0] for column in cursor.description]
                    top = data
                    if key:
                        top = data[key] = {}
                    _Tree(top, columns, query).fill(cursor.fetchall())
            except Exception as error:  # noqa: BLE001 - raised again below
                failure = error  # subclasses swallow what passes them, and so lose pillar unseen
        if failure:
            raise failure
        return data


def _normalize(written: Any) -> Query:
    if isinstance(written, list | tuple):
        written = dict(zip(("query", "depth"), written, strict=False))
    query: Query = {"query": ""} | _DEFAULTS
    query |= written if isinstance(written, dict) else {"query": written}
    if isinstance(levels := query["with_lists"] or (), str):
        levels = [int(level) for level in levels.split(",")]
    return query | {"with_lists": levels}


class _Tree:
    """Rows as nested mappings: the first `depth` columns are keys, and the rest are the values."""

    def __init__(self, top: Node, columns: list[str], query: Query) -> None:
        self._top, self._columns, self._query = top, columns, query
        self._depth = query["depth"] if 0 < query["depth"] < len(columns) else len(columns) - 1
        self._to_list: dict[tuple[int, Any], Node] = {}  # by a mapping's identity and its key

    def fill(self, rows: Iterable[Sequence[Any]]) -> None:
        for row in rows:
            if self._query["as_json"] and len(row) == 1:
                update(self._top, _document(row[0]), merge_lists=self._query["as_list"])
            else:
                self._add(row)
        for (_, key), node in reversed(self._to_list.items()):
            if isinstance(value := node.get(key), dict | list):
                node[key] = list(value.values()) if isinstance(value, dict) else [value]

    def _add(self, row: Sequence[Any]) -> None:
        node, depth = self._top, self._depth
        for level, key in enumerate(row[: max(depth - 1, 0)], 1):
            self._mark(level, node, key)
            node = self._descend(node, key)
        key = row[depth - 1]
        if depth == len(row) - 1:
            self._put(node, key, row[-1], always_list=depth in self._query["with_lists"])
            return
        self._mark(depth, node, key)
        node = node.setdefault(key, {})
        for index in range(depth, len(row)):
            self._mark(index + 1, node, self._columns[index])
            self._put(node, self._columns[index], row[index])

    def _mark(self, level: int, node: Node, key: Any) -> None:
        if level in self._query["with_lists"]:
            self._to_list.setdefault((id(node), key), node)

    def _descend(self, node: Node, key: Any) -> Node:
        if isinstance(held := node.get(key), dict):
            return held
        child: Node = {}
        self._put(node, key, child, always_list=isinstance(held, list))
        return child

    def _put(self, node: Node, key: Any, value: Any, always_list: bool = False) -> None:
        if always_list or (self._query["as_list"] and key in node):
            if not isinstance(held := node.setdefault(key, []), list):
                node[key] = [held]
            node[key].append(value)
        elif value is not None or not self._query["ignore_null"]:
            node[key] = value


def _document(value: Any) -> Node:
    document = json.loads(value) if isinstance(value, str | bytes | bytearray) else value
    if not isinstance(document, dict):
        raise TypeError(f"with as_json, a row must hold an object, not {type(document).__name__}")
    return document
