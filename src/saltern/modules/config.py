"""Looking a value up in the config, then in grains, pillar and the master's config."""

import os
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any

from saltern.dialect.keypath import traverse
from saltern.dialect.merging import copy_data
from saltern.dialect.merging import merge as merge_data
from saltern.errors import ArgumentError
from saltern.host.accounts import user_name
from saltern.registry import Context, execution
from saltern.render.inputs import note_input

_MISSING = object()
_DEFAULTS = {
    "hosts.file": "/etc/hosts",
    "aliases.file": "/etc/aliases",
    "ca.cert_base_path": "/etc/pki",
    "test.foo": "unconfigured",
    # saltext-dockermod leaves these to Salt.
    "docker.exec_driver": "docker-exec",
    "docker.compare_container_networks": {
        "static": ["Aliases", "Links", "IPAMConfig"],
        "automatic": ["IPAddress", "Gateway", "GlobalIPv6Address", "IPv6Gateway"],
    },
}
_FILE_SCHEMES = ("salt", "file", "http", "https", "ftp", "swift", "s3")


@execution("config.get", effect="data")
def get(
    ctx: Context,
    key: Any,
    default: Any = "",
    delimiter: str = ":",
    merge: Any = None,
    omit_opts: bool = False,
    omit_pillar: bool = False,
    omit_master: bool = False,
    omit_grains: bool = False,
) -> Any:
    """Give the value at a path from the first source that has it, or else `default`.

    The sources are the config, grains, pillar, and the master's config if `pillar_opts` puts that
    in pillar. `merge` is `recurse` or `overwrite`, to merge them first. An `sdb://` address is
    replaced by its value.

    Example: salt '*' config.get mysql:port 3306
    """
    _note_secrets(ctx, key, traverse(ctx.opts, key, None, delimiter))
    sources = _sources(ctx, key == "user", omit_opts, omit_grains, omit_pillar, omit_master)
    if merge is not None:
        strategy = "overwrite" if merge == "overwrite" else "recurse"
        sources = iter([_merged(ctx, list(sources), str(key).split(delimiter)[0], strategy)])
    for source in sources:
        if (value := traverse(source, key, _MISSING, delimiter)) is not _MISSING:
            return _through_sdb(ctx, copy_data(value))
    return _through_sdb(ctx, default)


@execution("config.option", effect="data")
def option(
    ctx: Context,
    value: str,
    default: Any = None,
    omit_opts: bool = False,
    omit_grains: bool = False,
    omit_pillar: bool = False,
    omit_master: bool = False,
    omit_all: bool = False,
    wildcard: bool = False,
) -> Any:
    """Do as `config.get` for a top-level key. With `wildcard`, give every key that a glob matches.

    Example: salt '*' config.option 'mysql.*' wildcard=True
    """
    _note_secrets(ctx, value, ctx.opts.get(value))
    omitted = (omit or omit_all for omit in (omit_opts, omit_grains, omit_pillar, omit_master))
    sources = _sources(ctx, wildcard or value == "user", *omitted)
    if not wildcard:
        found = (copy_data(source[value]) for source in sources if value in source)
        return next(found, "" if default is None else default)
    matching = {
        key: copy_data(each)
        for source in reversed(list(sources))
        for key, each in source.items()
        if fnmatchcase(str(key), value)
    }
    return matching or ({} if default is None else default)


@execution("config.merge", effect="data")
def merge_(
    ctx: Context,
    value: str,
    default: Any = "",
    omit_opts: bool = False,
    omit_master: bool = False,
    omit_pillar: bool = False,
) -> Any:
    """Join the lists or mappings under a top-level key in the config, the master's and pillar.

    The earlier source wins, and mappings are joined at their first level only.

    Example: salt '*' config.merge schedule
    """
    sources = [
        {} if omit_opts else ctx.opts,
        {} if omit_master else _master(ctx),
        {} if omit_pillar else ctx.pillar,
    ]
    joined = None
    for found in (source[value] for source in sources if value in source):
        if joined is None:
            joined = found
        elif isinstance(joined, dict) and isinstance(found, dict):
            joined = found | joined
        elif isinstance(joined, list) and isinstance(found, list):
            joined = joined + found
    return _DEFAULTS.get(value, default) if joined is None else copy_data(joined)


@execution("config.items", effect="data")
def items(ctx: Context) -> dict[str, Any]:
    """Give the whole config, defaults included.

    Example: salt '*' config.items
    """
    return copy_data(ctx.opts)


@execution("config.dot_vals", effect="data")
def dot_vals(ctx: Context, value: str) -> dict[str, Any]:
    """Give the settings whose names start with `value` and a dot.

    Example: salt '*' config.dot_vals mysql
    """
    settings = {**_master(ctx), **ctx.opts}
    return {k: copy_data(v) for k, v in settings.items() if str(k).startswith(f"{value}.")}


@execution("config.backup_mode", effect="data")
def backup_mode(ctx: Context, backup: str = "") -> Any:
    """Give `backup` if it is set, or else the `backup_mode` setting.

    Example: salt '*' config.backup_mode
    """
    return backup or ctx.config.backup_mode


@execution("config.manage_mode", effect="data")
def manage_mode(ctx: Context, mode: Any) -> str | None:
    """Write a file mode as at least four octal digits.

    Example: salt '*' config.manage_mode 644
    """
    if mode is None:
        return None
    if not isinstance(mode, str | int):
        raise ArgumentError(f"{mode!r:.100} is not a file mode")
    return str(mode).strip("\"'").replace("0o", "0").lstrip("0").zfill(4)


@execution("config.valid_fileproto", effect="data")
def valid_fileproto(ctx: Context, uri: str) -> bool:
    """Tell whether a URL has one of the schemes that Salt takes as a file's source.

    Example: salt '*' config.valid_fileproto salt://motd
    """
    scheme, colon, _ = uri.partition(":")
    return bool(colon) and scheme.lower() in _FILE_SCHEMES


def _note_secrets(ctx: Context, key: Any, setting: Any) -> None:
    """Pillar's secrets are known from the start, and the config's once they are asked for."""
    if setting:
        ctx.secrets.add_named({str(key): setting})


def _through_sdb(ctx: Context, value: Any) -> Any:
    if isinstance(value, str) and value.startswith("sdb://"):
        # Strict, or the address would be used as the password that it stands for.
        return ctx.call("sdb.get", value, strict=True)
    return value


def _sources(
    ctx: Context,
    wants_user: bool,
    omit_opts: bool,
    omit_grains: bool,
    omit_pillar: bool,
    omit_master: bool,
) -> Iterator[Mapping[str, Any]]:
    """One at a time, so that a setting is found without fetching pillar."""
    if not omit_opts:
        if wants_user:  # only then, as it may cost a query to a directory server
            note_input(ctx, "user")
            yield ctx.shared(implied_settings)
        yield ctx.opts
    if not omit_grains:
        yield ctx.grains
    if not omit_pillar:
        yield ctx.pillar
    if not omit_master:
        yield _master(ctx)
    yield _DEFAULTS


def implied_settings(ctx: Context) -> dict[str, Any]:
    """With no `user` in the config, it is whoever runs this. Formulas look up that account."""
    return {} if ctx.config.user else {"user": user_name(os.geteuid())}


def _master(ctx: Context) -> Mapping[str, Any]:
    settings = ctx.pillar.get("master")
    return settings if isinstance(settings, dict) else {}


def _merged(
    ctx: Context, sources: list[Mapping[str, Any]], name: str, strategy: str
) -> dict[str, Any]:
    """Merge one top-level key of the sources, the first of them last."""
    merged: dict[str, Any] = {}
    for source in reversed(sources):
        if (value := traverse(source, [name], _MISSING)) is not _MISSING:
            merged = merge_data(merged, {name: value}, strategy, ctx.config.pillar_merge_lists)
    return merged
