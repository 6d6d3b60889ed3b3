"""Facts about this host.

Every `salt-call` that reads a grain collects them all, so this package starts no process on Linux
and uses `_socket` and `_thread`, whose public wrappers take longer to import than it takes to run.
"""

from collections.abc import Callable
from typing import Any

from saltern.config import Config

Grains = dict[str, Any]

# The built-in grains that Salt keeps outside its `core` module, by `disable_grains`' names.
_MODULE_OF = {
    **dict.fromkeys(("disks", "ssds"), "disks"),
    **dict.fromkeys(("shell", "transactional"), "extra"),
    **dict.fromkeys(("pid", "uid", "gid", "username", "groupname"), "minion_process"),
    "lvm": "lvm",
    "mdadm": "mdadm",
}


def collect_grains(
    config: Config,
    custom: Callable[[Grains], Grains] | None = None,
    core: Grains | None = None,
    begin: Callable[[str], object] = lambda step: None,
) -> Grains:
    """Core grains, overridden by users' `_grains`, the `grains` file and the config, in turn."""
    from saltern.dialect.merging import copy_data
    from saltern.grains.core import core_grains
    from saltern.grains.static import read_static, static_path

    grains = core or core_grains(config, begin)
    if config.disable_grains:
        grains = _without_modules(grains, config.disable_grains)
    if custom:
        overlay(config, grains, custom(grains))
    begin(f"Reading {static_path(config)}")
    overlay(config, grains, read_static(config))
    if config.grains_blacklist:
        grains = _without(grains, config.grains_blacklist)
    overlay(config, grains, copy_data(config.grains))
    return grains


def overlay(config: Config, grains: Grains, more: Grains) -> None:
    """Lay `more` over `grains`: key by key, or recursively with `grains_deep_merge`."""
    from saltern.dialect.merging import update

    if config.grains_deep_merge:
        update(grains, more)
    else:
        grains.update(more)


def _without_modules(grains: Grains, modules: list[str]) -> Grains:
    return {key: grains[key] for key in grains if _MODULE_OF.get(key, "core") not in modules}


def _without(grains: Grains, patterns: list[str]) -> Grains:
    from saltern.render.filters.text import check_whitelist_blacklist as is_allowed

    return {key: value for key, value in grains.items() if is_allowed(str(key), None, patterns)}
