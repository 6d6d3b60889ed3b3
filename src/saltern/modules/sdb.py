"""Values that live outside the config and pillar, at addresses like `sdb://PROFILE/KEY`.

A profile is a mapping in the config or in pillar, with a `driver`: `env` reads the environment,
and `yaml` reads the profile's `files`, decrypting them if it has `gpg: True`. Any other
driver comes from an `_sdb` folder or an extension.
"""

import os
from typing import Any

from saltern.dialect.keypath import traverse
from saltern.dialect.merging import copy_data, merge
from saltern.errors import ArgumentError, CommandError
from saltern.logs import Log
from saltern.registry import Context, execution

log = Log(__name__)

Profile = dict[str, Any]

CHARACTERS = "abcdefghijklmnopqrstuvwxyz0123456789!@#$%^&*(-_=+)"
_BUILT_IN = ("env", "yaml")


class _NoProfileError(CommandError):
    """An address is malformed, or names no profile."""


@execution("sdb.get", effect="reads", on="minion")
def get(ctx: Context, uri: Any, strict: bool = False) -> Any:
    """Give the value at an address, or None. One without a profile is given back, unless `strict`.

    Example: salt '*' sdb.get sdb://secrets/db:password
    """
    try:
        profile, key = _locate(ctx, uri)
    except _NoProfileError:
        if strict:
            raise
        return uri
    if profile["driver"] == "env":
        ctx.secrets.add_named({key: os.environ.get(key)})  # most of the environment is public
        return os.environ.get(key)
    if profile["driver"] == "yaml":
        value = traverse(_read_files(profile), key)
        value = _decrypt(ctx, uri, value) if profile.get("gpg") else value
    else:
        value = _ask_driver(ctx, profile, "get", key)
    ctx.secrets.add_fetched(value)
    return value


@execution("sdb.set", effect="writes")
def set_(ctx: Context, uri: str, value: Any) -> Any:
    """Store a value at an address, and give the driver's answer.

    The `env` driver gives a variable a value for this job, unless it has one, and returns it.

    Example: salt '*' sdb.set sdb://osenv/STAGE production
    """
    profile, key = _locate(ctx, uri)
    if profile["driver"] not in _BUILT_IN:
        ctx.secrets.add_fetched(value)
        return _ask_driver(ctx, profile, "set", key, value)
    if profile["driver"] == "yaml":
        raise CommandError(f"Cannot set {uri}: the yaml driver only reads")
    try:
        return os.environ.setdefault(key, str(value))
    except ValueError as error:
        raise ArgumentError(f"Cannot set {uri}: {error}") from None


@execution("sdb.delete", effect="writes")
def delete(ctx: Context, uri: str) -> Any:
    """Delete the value at an address, if its driver can.

    Example: salt '*' sdb.delete sdb://redis/old
    """
    profile, key = _locate(ctx, uri)
    if profile["driver"] in _BUILT_IN:
        raise CommandError(f"Cannot delete {uri}: the {profile['driver']} driver does not delete")
    return _ask_driver(ctx, profile, "delete", key)


@execution("sdb.get_or_set_hash", effect="writes")
def get_or_set_hash(ctx: Context, uri: str, length: int = 8, chars: str = CHARACTERS) -> Any:
    """Give the value at an address, first setting it to random text if there is none.

    Example: salt '*' sdb.get_or_set_hash sdb://osenv/NONCE 32
    """
    if (value := get(ctx, uri, strict=True)) is not None:
        return value
    value = ctx.call("random.get_str", length, chars=chars)
    if set_(ctx, uri, value) is False:
        raise CommandError(f"Cannot set {uri}: its driver refused")
    return value


def _locate(ctx: Context, uri: Any) -> tuple[Profile, str]:
    name, _, key = str(uri).removeprefix("sdb://").partition("/")
    if not str(uri).startswith("sdb://") or not key:
        raise _NoProfileError("An SDB address has the form sdb://PROFILE/KEY")
    profile = ctx.opts.get(name) or ctx.pillar.get(name)
    if not isinstance(profile, dict) or "driver" not in profile:
        raise _NoProfileError(f"Neither the config nor pillar has the SDB profile '{name}'")
    if profile["driver"] not in (*_BUILT_IN, *ctx.extensions.sources("sdb")) and not any(
        each.startswith(f"{profile['driver']}.") for each in ctx.extensions.names("sdb")
    ):
        raise CommandError(
            f"The SDB profile '{name}' needs the driver '{profile['driver']}'; "
            "Saltern has 'env' and 'yaml', and loads others from _sdb folders and extensions"
        )
    return profile, key


def _ask_driver(ctx: Context, profile: Profile, action: str, *args: Any) -> Any:
    function = ctx.function(f"{profile['driver']}.{action}", "sdb")
    return function.call(ctx, args, {"profile": copy_data(profile)})


def _read_files(profile: Profile) -> dict[str, Any]:
    from saltern.dialect.yaml import load_yaml_file

    paths, how = profile.get("files") or [], profile.get("merge") or {}
    if not isinstance(paths, list) or not isinstance(how, dict):
        raise CommandError("In an SDB profile, 'files' must be a list and 'merge' a mapping")
    merged: dict[str, Any] = {}
    for path in map(str, paths):
        if not os.path.lexists(path):
            log.warning("The SDB file %s does not exist", path)
            continue
        data = load_yaml_file(path) or {}
        if not isinstance(data, dict):
            raise CommandError(f"The SDB file {path} must hold a mapping")
        merged = merge(merged, data, how.get("strategy", "smart"), bool(how.get("merge_lists")))
    return merged


def _decrypt(ctx: Context, uri: str, value: Any) -> Any:
    from saltern.render.gpg import Decrypter
    from saltern.render.source import Source

    source = Source(ctx, ctx.files, "", uri, ctx.saltenv, {})
    return Decrypter(ctx.config, source).decrypt(value)
