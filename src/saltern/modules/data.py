"""Keys and values that last between jobs, in the same file of the cache as Salt's."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from saltern.errors import CommandError, LinkError
from saltern.host.files import replace_file
from saltern.messages.codec import pack, unpack
from saltern.registry import Context, execution
from saltern.registry.types import Table


@execution("data.load", "data.items", effect="reads")
def load(ctx: Context) -> dict[Any, Any]:
    """Give all keys and values.

    Example: salt web01 data.load
    """
    try:
        with open(_path(ctx), "rb") as file:
            return dict(unpack(file.read()))
    except FileNotFoundError:
        return {}
    except (LinkError, ValueError, TypeError):
        raise CommandError(f"{_path(ctx)} is damaged; data.clear starts afresh") from None


@execution("data.get", effect="reads")
def get(ctx: Context, key: Any, default: Any = None) -> Any:
    """Give a key's value, or for a list of keys, a list of the values that they have.

    Example: salt web01 data.get release
    """
    store = load(ctx)
    if not isinstance(key, list):
        return store.get(key, default)
    return [store.get(each, default) for each in key if each in store or default is not None]


@execution("data.keys", effect="reads")
def keys(ctx: Context) -> list[Any]:
    """List the keys.

    Example: salt web01 data.keys
    """
    return list(load(ctx))


@execution("data.values", effect="reads")
def values(ctx: Context) -> list[Any]:
    """List the values.

    Example: salt web01 data.values
    """
    return list(load(ctx).values())


@execution("data.has_key", effect="reads")
def has_key(ctx: Context, key: Any) -> bool:
    """Tell whether a key is stored.

    Example: salt web01 data.has_key release
    """
    return key in load(ctx)


@execution("data.update", effect="writes")
def update(ctx: Context, key: Any, value: Any) -> bool:
    """Store a value.

    Example: salt web01 data.update release 42
    """
    with _editing(ctx) as store:
        store[key] = value
    return True


@execution("data.cas", effect="writes")
def cas(ctx: Context, key: Any, value: Any, old_value: Any) -> bool:
    """Store a value only if the key has `old_value`, and tell whether it had.

    Example: salt web01 data.cas release 43 42
    """
    with _editing(ctx) as store:
        if is_old := key in store and store[key] == old_value:
            store[key] = value
    return bool(is_old)


@execution("data.pop", effect="writes")
def pop(ctx: Context, key: Any, default: Any = None) -> Any:
    """Remove a key, and give its value.

    Example: salt web01 data.pop release
    """
    with _editing(ctx) as store:
        return store.pop(key, default)


@execution("data.dump", effect="writes")
def dump(ctx: Context, new_data: Table) -> bool:
    """Replace all keys and values.

    Example: salt web01 data.dump '{release: 42}'
    """
    os.makedirs(ctx.config.cachedir, exist_ok=True)
    with ctx.applier.hold(_path(ctx)):
        replace_file(_path(ctx), pack(new_data), mode=0o600)
    return True


@execution("data.clear", effect="writes")
def clear(ctx: Context) -> bool:
    """Remove all keys.

    Example: salt web01 data.clear
    """
    return dump(ctx, {})


@contextmanager
def _editing(ctx: Context) -> Iterator[dict[Any, Any]]:
    with ctx.applier.hold(_path(ctx)):
        store = load(ctx)
        yield store
        dump(ctx, store)


def _path(ctx: Context) -> str:
    return os.path.join(ctx.config.cachedir, "datastore")
