"""Which mappings keep their order when they are written as YAML.

Salt sorts the keys of a mapping, unless it was read from an SLS file in the same process. Files
that a tree writes with `| yaml` depend on that, so such mappings are marked.
"""

from typing import Any


class AsWritten(dict[Any, Any]):
    """A dict in every way, but that `dump_yaml` does not sort its keys."""

    __slots__ = ()

    def copy(self) -> "AsWritten":
        return AsWritten(self)


def keep_order(value: Any) -> Any:
    """Copy data, marking every mapping in it."""
    if isinstance(value, dict):
        return AsWritten({key: keep_order(item) for key, item in value.items()})
    return [keep_order(item) for item in value] if isinstance(value, list) else value
