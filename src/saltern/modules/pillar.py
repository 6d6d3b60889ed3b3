"""Reading this minion's pillar.

`pillar.items` renders it afresh. The others read the copy that the minion holds, unless they are
given an environment. As in Salt, `pillar.get` hands out the job's own data: trees update what it
returns, and expect later templates to see that.
"""

import os
from collections.abc import Callable
from typing import Any

from msgspec import UNSET

from saltern.dialect.keypath import traverse
from saltern.dialect.merging import copy_data, update
from saltern.errors import CommandError, MissingKeyError
from saltern.modules.grains import choose_by
from saltern.pillar.rendering import is_rendering
from saltern.registry import ArgumentGroup, Context, execution
from saltern.render.inputs import Call, through_recorder
from saltern.secrecy import MASK

_MISSING = object()


class Environment(ArgumentGroup, frozen=True, kw_only=True):
    pillarenv: str | None = None
    saltenv: str | None = None  # counts only with `pillarenv_from_saltenv`


@execution("pillar.get", "pillar.fetch", effect="data")
def get(
    ctx: Context,
    key: Any,
    default: Any = UNSET,
    merge: bool = False,
    merge_nested_lists: bool | None = None,
    delimiter: str = ":",
    *,
    environment: Environment,
    unmask: bool | None = None,
) -> Any:
    """Give the value at a path such as `db:port`, or else `default`, or else "".

    With `merge`, a mapping or list that is found is laid over `default`, and `merge_nested_lists`
    joins the lists inside it. With `pillar_raise_on_missing`, a missing key that has no default
    is an error.

    Example: salt '*' pillar.get db:port 5432
    """
    value = traverse(_held(ctx, environment), key, _MISSING, delimiter)
    if value is _MISSING:
        if default is UNSET and ctx.config.pillar_raise_on_missing:
            raise MissingKeyError(f"Pillar key not found: {key}")
        value = "" if default is UNSET else copy_data(default) if merge else default
    elif merge and isinstance(default, dict) and isinstance(value, dict):
        if merge_nested_lists is None:
            merge_nested_lists = ctx.config.pillar_merge_lists
        value = update(copy_data(default), copy_data(value), merge_nested_lists)
    elif merge and isinstance(default, list) and isinstance(value, list):
        value = copy_data(default) + [each for each in value if each not in default]
    return _shown(ctx, value, unmask, "get", "fetch")


@execution("pillar.items", "pillar.data", effect="reads", on="minion", unsupported=("pillar_enc",))
def items(
    ctx: Context,
    *keys: Any,
    pillar: Any = None,
    environment: Environment,
    unmask: bool | None = None,
) -> Any:
    """Render pillar afresh and give all of it; or, given keys, do as `pillar.item`.

    `pillar` is a mapping to lay over it.

    Example: salt '*' pillar.items pillarenv=dev
    """
    return _shown(ctx, _select(ctx, keys, pillar, environment), unmask, "items", "data")


@execution("pillar.item", effect="data")
def item(
    ctx: Context,
    *keys: Any,
    default: Any = None,
    delimiter: str = ":",
    environment: Environment,
    unmask: bool | None = None,
) -> Any:
    """Give the values at these paths, by path.

    Example: salt '*' pillar.item db:host db:port
    """
    values = _pick(_held(ctx, environment), keys, "" if default is None else default, delimiter)
    return _shown(ctx, values, unmask, "item")


@execution("pillar.keys", effect="data")
def keys_(ctx: Context, key: Any, delimiter: str = ":", unmask: bool | None = None) -> list[Any]:
    """List the keys of the mapping at a path.

    Example: salt '*' pillar.keys users
    """
    value = traverse(ctx.pillar, key, _MISSING, delimiter)
    if value is _MISSING:
        raise MissingKeyError(f"Pillar key not found: {key}")
    if not isinstance(value, dict):
        raise CommandError(f"Pillar value in key {key} is not a dict")
    return list(value)


@execution("pillar.ls", effect="reads", on="minion", unsupported=("pillar_enc",))
def ls(
    ctx: Context,
    *keys: Any,
    pillar: Any = None,
    environment: Environment,
    unmask: bool | None = None,
) -> list[Any]:
    """List the top-level keys of what `pillar.items` gives.

    Example: salt '*' pillar.ls
    """
    return list(_select(ctx, keys, pillar, environment))


@execution("pillar.raw", effect="data")
def raw(ctx: Context, key: Any = None, unmask: bool | None = None) -> Any:
    """Give the pillar that the minion holds, or one top-level key of it.

    Example: salt '*' pillar.raw users
    """
    return _shown(ctx, copy_data(ctx.pillar.get(key, {}) if key else ctx.pillar), unmask)


@execution("pillar.obfuscate", effect="reads", on="minion", unsupported=("pillar_enc",))
def obfuscate(
    ctx: Context,
    *keys: Any,
    pillar: Any = None,
    environment: Environment,
    unmask: bool | None = None,
) -> Any:
    """Do as `pillar.items`, with the name of its type in place of each value.

    Example: salt '*' pillar.obfuscate
    """
    values = _select(ctx, keys, pillar, environment)
    return _replace_leaves(values, lambda leaf: f"<{type(leaf).__name__}>")


@execution("pillar.filter_by", effect="data")
def filter_by(
    ctx: Context,
    lookup_dict: Any,
    pillar: Any,
    merge: Any = None,
    default: Any = "default",
    base: Any = None,
) -> Any:
    """Do as `grains.filter_by`, by the value at the path `pillar`.

    Example: salt '*' pillar.filter_by '{prod: 8, default: 1}' stage
    """
    return choose_by(lookup_dict, traverse(ctx.pillar, pillar, []), merge, default, base)


@execution("pillar.file_exists", effect="reads", on="minion")
def file_exists(ctx: Context, path: str, saltenv: str | None = None) -> bool:
    """Tell whether `pillar_roots` on this host holds a file. Meant for pillar templates.

    Example: salt-call --local pillar.file_exists hosts/web01.sls
    """
    roots = ctx.config.pillar_roots
    folders = roots.get(saltenv, []) if saltenv else [f for each in roots.values() for f in each]
    return any(os.path.isfile(os.path.join(folder, path)) for folder in folders)


@execution("pillar.accept_empty", effect="writes")
def accept_empty(ctx: Context) -> bool:
    """Say that the top files and folders of masterless pillar that have gone were meant to.

    Until then, pillar fails rather than be rendered without them. A master has a runner for this.

    Example: salt-call --local pillar.accept_empty
    """
    from saltern.pillar.guards import has_local_pillar
    from saltern.pillar.local_sources import forget_local_sources

    if not has_local_pillar(ctx.config):
        raise CommandError(
            "This pillar comes from a master. Run there: salt-run pillar.accept_empty"
        )
    forget_local_sources(ctx.config)
    return True


def _held(ctx: Context, environment: Environment) -> dict[str, Any]:
    if environment.pillarenv is None and environment.saltenv is None:
        return ctx.pillar
    return _fresh(ctx, environment)


def _fresh(ctx: Context, environment: Environment, override: Any = None) -> dict[str, Any]:
    if is_rendering(ctx):  # another render would come here again, and so on for ever
        return copy_data(ctx.pillar)
    if not isinstance(override or {}, dict):
        raise CommandError("Pillar data must be formatted as a dictionary")
    from_saltenv = environment.saltenv if ctx.config.pillarenv_from_saltenv else None
    pillarenv = environment.pillarenv or from_saltenv
    call = Call("reads", "pillar.items", (), {"pillarenv": pillarenv, "pillar": override})
    return through_recorder(
        ctx, call, lambda: ctx.node.fresh_pillar(ctx, pillarenv, override or None)
    )


def _select(
    ctx: Context, keys: tuple[Any, ...], override: Any, environment: Environment
) -> dict[Any, Any]:
    return _pick(_held(ctx, environment), keys) if keys else _fresh(ctx, environment, override)


def _pick(
    pillar: dict[str, Any], keys: tuple[Any, ...], default: Any = "", delimiter: str = ":"
) -> dict[Any, Any]:
    return {key: copy_data(traverse(pillar, key, default, delimiter)) for key in keys}


def _shown(ctx: Context, value: Any, unmask: bool | None, *functions: str) -> Any:
    """Mask on request, or if the config says so and one of `functions` is the job itself."""
    if unmask is None:
        is_job = ctx.job.function.removeprefix("pillar.") in functions
        unmask = not (ctx.config.pillar_mask_output and is_job) or is_rendering(ctx)
    return value if unmask else _replace_leaves(value, lambda leaf: leaf and MASK)


def _replace_leaves(value: Any, replace: Callable[[Any], Any]) -> Any:
    if isinstance(value, dict):
        return {key: _replace_leaves(each, replace) for key, each in value.items()}
    if isinstance(value, list | tuple | set):
        return [_replace_leaves(each, replace) for each in value]
    return replace(value)
