"""Reading this minion's grains, and keeping some in the `grains` file beside its config."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from fnmatch import fnmatchcase
from typing import Any

from saltern.dialect.keypath import traverse
from saltern.dialect.merging import copy_data, update
from saltern.errors import (
    ArgumentError,
    CommandError,
    ConfigError,
    IncompleteGrainsError,
    SalternError,
    describe_os_error,
)
from saltern.logs import Log
from saltern.ops import Access, WriteFile
from saltern.registry import Context, execution

log = Log(__name__)

Grains = dict[str, Any]

_MISSING = object()
_PLACEHOLDERS = {
    "domain": "DOMAINNAME",
    **dict.fromkeys(["fqdn", "id"], "MINION.DOMAINNAME"),
    **dict.fromkeys(["host", "localhost", "nodename"], "MINION"),
}


class _RefusedError(CommandError):
    """A change that does not fit the grain. Salt reports these as results, not as errors."""


@execution("grains.get", "grains.fetch", effect="data")
def get(
    ctx: Context, key: Any, default: Any = "", delimiter: str = ":", ordered: bool = True
) -> Any:
    """Give the grain at a path such as `ip4_interfaces:eth0`, or else `default`.

    Example: salt '*' grains.get os_family
    """
    return traverse(ctx.grains, key, default, delimiter)


@execution("grains.item", effect="data")
def item(
    ctx: Context, *keys: Any, default: Any = "", delimiter: str = ":", sanitize: bool = False
) -> Grains:
    """Give the grains at these paths, by path. `sanitize` hides what identifies the host.

    Example: salt '*' grains.item os osrelease
    """
    values = {key: traverse(ctx.grains, key, default, delimiter) for key in keys}
    return _sanitized(values) if sanitize else values


@execution("grains.items", effect="data")
def items(ctx: Context, sanitize: bool = False) -> Grains:
    """Give all grains. `sanitize` hides what identifies the host.

    Example: salt '*' grains.items
    """
    return _sanitized(ctx.grains) if sanitize else dict(ctx.grains)


@execution("grains.ls", effect="data")
def ls(ctx: Context) -> list[str]:
    """List the names of all grains.

    Example: salt '*' grains.ls
    """
    return sorted(ctx.grains, key=str)


@execution("grains.has_value", effect="data")
def has_value(ctx: Context, key: Any) -> bool:
    """Tell whether there is a grain at a path.

    Example: salt '*' grains.has_value site:rack
    """
    return traverse(ctx.grains, key, _MISSING) is not _MISSING


@execution("grains.equals", effect="data")
def equals(ctx: Context, key: Any, value: Any) -> bool:
    """Tell whether the grain at a path, as text, is `value`.

    Example: salt '*' grains.equals osmajorrelease 12
    """
    return str(get(ctx, key)) == str(value)


@execution("grains.filter_by", effect="data")
def filter_by(
    ctx: Context,
    lookup_dict: Any,
    grain: Any = "os_family",
    merge: Any = None,
    default: Any = "default",
    base: Any = None,
) -> Any:
    """Pick the entry of `lookup_dict` whose key, a glob, first matches a grain.

    The entry named by `default` is used if none does. The result lies over the entry named by
    `base`, and the mapping `merge` lies over the result, which it changes in place.

    Example: salt '*' grains.filter_by '{Debian: apache2, RedHat: httpd}'
    """
    return choose_by(lookup_dict, traverse(ctx.grains, grain, []), merge, default, base)


def choose_by(choices: Any, value: Any, merge: Any, default: Any, base: Any) -> Any:
    """The rule of `filter_by`. Each item of a list `value` is tried in turn."""
    if not isinstance(choices, Mapping):
        raise ArgumentError(
            f"filter_by needs a dictionary to choose from, not {type(choices).__name__}"
        )
    firsts = (
        next((choices[key] for key in choices if fnmatchcase(str(each), str(key))), None)
        for each in (value if isinstance(value, list) else [value])
    )
    chosen = next((first for first in firsts if first is not None), choices.get(default))
    if base and base in choices:
        if chosen is None:
            chosen = choices[base]
        elif isinstance(choices[base], Mapping):
            if not isinstance(chosen, Mapping):
                raise ArgumentError("filter_by: the base is a dictionary, but the choice is not")
            chosen = update(copy_data(choices[base]), chosen)
    return merge_into_choice(chosen, merge)


def merge_into_choice(chosen: Any, merge: Any, merge_lists: bool = False) -> Any:
    """Lay `merge` over `chosen` in place, as `map.jinja` files expect."""
    if not merge:
        return chosen
    if not isinstance(merge, Mapping) or not isinstance(chosen, dict | None):
        raise ArgumentError("filter_by: 'merge' and the choice must both be dictionaries")
    return merge if chosen is None else update(chosen, copy_data(merge), merge_lists)


@execution("grains.setvals", effect="writes", on="minion")
def setvals(
    ctx: Context, grains: Any, destructive: bool = False, refresh_pillar: bool = True
) -> Grains:
    """Store a mapping of top-level grains. With `destructive`, a value of None deletes one.

    Example: salt '*' grains.setvals '{rack: 4, roles: [web]}'
    """
    if not isinstance(grains, dict):
        raise ArgumentError("setvals grains must be a dictionary.")
    with _editing(ctx, refresh_pillar) as stored:
        for key, value in grains.items():
            _put(stored, key, value, destructive)
    return grains


@execution("grains.setval", effect="writes", on="minion")
def setval(
    ctx: Context, key: str, val: Any, destructive: bool = False, refresh_pillar: bool = True
) -> Grains:
    """Store one top-level grain.

    Example: salt '*' grains.setval rack 4
    """
    return setvals(ctx, {key: val}, destructive, refresh_pillar)


@execution("grains.set", effect="writes", on="minion")
def set_(
    ctx: Context,
    key: str,
    val: Any = "",
    force: bool = False,
    destructive: bool = False,
    delimiter: str = ":",
) -> dict[str, Any]:
    """Store a grain at a path. Replacing a list or mapping, or a value by one, needs `force`.

    With `destructive`, a value of None deletes the key.

    Example: salt '*' grains.set site:rack 4
    """
    path = key.split(delimiter)
    try:
        with _editing(ctx) as stored:
            current = _current(ctx, stored, path[0])
            old = traverse(current, path, _MISSING)
            deletes = destructive and val is None
            if old is _MISSING if deletes else old == val:
                return {"comment": "Grain is already set", "changes": {}, "result": True}
            if not force and old not in (None, _MISSING):
                _check_replaceable(key, old, val)
            changes = _store(stored, current, path, val, force, destructive)
    except _RefusedError as error:
        return {"comment": str(error), "changes": {}, "result": False}
    return {"comment": "", "changes": changes, "result": True}


@execution("grains.delval", effect="writes", on="minion")
def delval(
    ctx: Context, key: str, destructive: bool = False, force: bool = False
) -> dict[str, Any]:
    """Set the grain at a path to None, or with `destructive` delete it.

    A list or mapping needs `force`.

    Example: salt '*' grains.delval rack
    """
    return set_(ctx, key, None, force, destructive)


@execution("grains.delkey", effect="writes", on="minion")
def delkey(ctx: Context, key: str, force: bool = False) -> dict[str, Any]:
    """Delete the grain at a path. A list or mapping needs `force`.

    Example: salt '*' grains.delkey rack
    """
    return set_(ctx, key, None, force, destructive=True)


@execution("grains.append", effect="writes", on="minion")
def append(
    ctx: Context, key: str, val: Any, convert: bool = False, delimiter: str = ":"
) -> Grains | str:
    """Add a value, or each of a list, to the list at a path.

    `convert` makes a list of a grain that is not one.

    Example: salt '*' grains.append roles cache
    """
    path = key.split(delimiter)
    try:
        with _editing(ctx) as stored:
            current = _current(ctx, stored, path[0])
            old = traverse(current, path, [])
            if convert and not isinstance(old, list):
                old = [] if old is None else [old]
            if val in _require_list(key, old):
                return f"The val {val} was already in the list {key}"
            return _store(stored, current, path, old + (val if isinstance(val, list) else [val]))
    except _RefusedError as error:
        return str(error)


@execution("grains.remove", effect="writes", on="minion")
def remove(ctx: Context, key: str, val: Any, delimiter: str = ":") -> Grains | str:
    """Take a value out of the list at a path.

    Example: salt '*' grains.remove roles cache
    """
    path = key.split(delimiter)
    try:
        with _editing(ctx) as stored:
            current = _current(ctx, stored, path[0])
            old = _require_list(key, traverse(current, path, []))
            if val not in old:
                return f"The val {val} was not in the list {key}"
            return _store(stored, current, path, [each for each in old if each != val])
    except _RefusedError as error:
        return str(error)


def _sanitized(grains: Grains) -> Grains:
    hidden = {key: _PLACEHOLDERS.get(key, value) for key, value in grains.items()}
    if "serialnumber" in hidden:
        serial = str(hidden["serialnumber"])
        hidden["serialnumber"] = serial[: len(serial) * 3 // 4].ljust(len(serial), "X")
    return hidden


def _require_list(key: str, value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise _RefusedError(f"The key {key} is not a valid list")
    return value


def _check_replaceable(key: str, old: Any, new: Any) -> None:
    if isinstance(old, dict | list):
        problem = "exists but is a dict or a list"
    elif isinstance(new, dict | list):
        problem = "exists and the given value is a dict or a list"
    else:
        return
    raise _RefusedError(f"The key '{key}' {problem}. Use 'force=True' to overwrite.")


def _current(ctx: Context, stored: Grains, name: str) -> Grains:
    """A copy of one top-level grain, from the file if it is there: that may be newer."""
    source = stored if name in stored and name not in ctx.config.grains else ctx.grains
    return {name: copy_data(source[name])} if name in source else {}


def _store(
    stored: Grains,
    current: Grains,
    path: list[str],
    value: Any,
    force: bool = False,
    destructive: bool = False,
) -> Grains:
    """Put `value` at `path`, and return the whole top-level grain by its name."""
    for at in range(len(path) - 1, 0, -1):
        parent, name = traverse(current, path[:at], {}), path[at]
        if isinstance(parent, dict):
            _put(parent, name, value, destructive)
        elif isinstance(parent, list):
            _put_in_list(parent, name, value, destructive)
        elif force or parent in (name, None):
            parent = {name: value}
        else:
            raise _RefusedError(
                f"The key '{':'.join(path[:at])}' value is '{parent}', which is different from "
                f"the provided key '{name}'. Use 'force=True' to overwrite."
            )
        value = parent
    _put(stored, path[0], value, destructive)
    return {path[0]: value}


def _put(mapping: dict[Any, Any], name: Any, value: Any, destructive: bool) -> None:
    key = next((key for key in mapping if str(key) == name), name)  # "80" names the key 80
    if destructive and value is None:
        mapping.pop(key, None)
    else:
        mapping[key] = value


def _put_in_list(members: list[Any], name: str, value: Any, destructive: bool) -> None:
    """A list may stand for a mapping: `[a, {b: 1}]` has the keys `a` and `b`."""
    for at, member in enumerate(members):
        if member == name or (isinstance(member, dict) and name in member):
            members[at] = {} if member == name else member
            _put(members[at], name, value, destructive)
            if not members[at]:
                del members[at]
            return
    if not (destructive and value is None):
        members.append({name: value})


@contextmanager
def _editing(ctx: Context, refresh_pillar: bool = True) -> Iterator[Grains]:
    """Yield the grains file's content, and store it if it changed. It is locked meanwhile."""
    from saltern.dialect.dumping import dump_settings
    from saltern.grains.static import read_static, static_path

    path = os.path.realpath(static_path(ctx.config))
    with ctx.applier.hold(path):
        before = read_static(ctx.config)
        stored = copy_data(before)
        yield stored
        text = dump_settings(stored, path)
        if repr(stored) == repr(before):  # to `==`, 1 is True
            return
        _check_size(ctx, before, stored)
        content = ctx.contents.add(text)
        # As in Salt, a new file is readable by its owner alone.
        access = Access(mode=None if os.path.exists(path) else 0o600)
        try:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            ctx.applier.apply(WriteFile(path, content, access))
        except OSError as error:
            raise ConfigError(f"Cannot write the grains file: {describe_os_error(error)}") from None
    for name in ctx.config.grains:
        if stored.get(name) != before.get(name):
            log.warning("The config sets the grain '%s', which overrides the grains file", name)
    try:
        ctx.grains = ctx.node.grains(ctx, refresh=True)
    except IncompleteGrainsError as error:
        raise CommandError(f"The change is stored, but is not in effect yet. {error}") from None
    if refresh_pillar:
        _refresh_pillar(ctx)


def _check_size(ctx: Context, before: Grains, stored: Grains) -> None:
    from saltern.messages.codec import pack
    from saltern.messages.link import MAX_GRAINS_BYTES

    if len(pack(stored)) > len(pack(before)) and getattr(ctx.config, "file_client", "") == "remote":
        size = len(pack(ctx.grains | stored))
        if size > MAX_GRAINS_BYTES:
            raise ArgumentError(
                f"The grains are unchanged: they would take {size} bytes, and a master accepts "
                f"{MAX_GRAINS_BYTES}"
            )


def _refresh_pillar(ctx: Context) -> None:
    """Pillar may depend on grains. Without a master, each run renders its own anyway."""
    if getattr(ctx.config, "file_client", "local") == "remote":
        try:
            ctx.call_internal("saltutil.refresh_pillar")
        except SalternError as error:
            log.warning("The grains are stored, but pillar was not refreshed: %s", error)
