"""What in a Salt master's settings would not work under Saltern."""

import copy
import os
from collections.abc import Collection, Iterator
from importlib.util import find_spec
from typing import Any

from saltern.config import MasterConfig
from saltern.config.files import ConfigFiles
from saltern.config.loading import ignored_key_warnings
from saltern.config.unsupported import refuse_unsupported_restrictions
from saltern.daemon import returners
from saltern.daemon.engines.process import BUILT_IN as ENGINES
from saltern.daemon.engines.settings import configured_engines
from saltern.errors import ConfigError, RenderError, SalternError
from saltern.link.rsa import load_private
from saltern.master.access.backends import BACKENDS, Backends
from saltern.master.workers.node import context_for_runner
from saltern.pillar import external
from saltern.registry import Context
from saltern.registry.functions import Kind
from saltern.render.pipeline import choose_pipeline
from saltern.tree.sources import StateTree

# Settings that stock minions depend on: the values that work, and what goes wrong with others.
_FOR_STOCK_MINIONS: dict[str, tuple[tuple[Any, ...], str]] = {
    "transport": ((None, "zeromq"), "stock minions can attach over ZeroMQ only"),
    "master_sign_pubkey": ((None, False), "minions that demand that signature cannot attach"),
    "cluster_id": ((None, ""), "the keys of a Salt cluster are not read"),
    "keys.cache_driver": ((None, "localfs_key"), "only keys that are files in pki_dir are read"),
}


def restrictions(files: ConfigFiles) -> Iterator[str]:
    """The unsupported restrictions. Each setting is tried alone, as a check stops at one."""
    for key, value in files.values.items():
        alone = copy.copy(files)
        alone.values = {key: value}
        try:
            refuse_unsupported_restrictions(alone, "master")
        except ConfigError as error:
            yield str(error)


def key_problems(config: MasterConfig) -> Iterator[str]:
    try:
        load_private(os.path.join(config.pki_dir, "master.pem"))
    except ConfigError as error:
        yield f"{error}. Minions have pinned that key, and trust no master without it."


def obstacles(config: MasterConfig) -> Iterator[str]:
    """What would stop the master, its stock minions, or every pillar or highstate."""
    for key, (fine, consequence) in _FOR_STOCK_MINIONS.items():
        if config.raw.get(key) not in fine:
            yield f"{key}: {config.raw[key]!r} is not supported: {consequence}."
    yield from _refused_at_start(config)

    ctx = context_for_runner(config)
    sources = [name for entry in config.ext_pillar for name in entry]
    for name in dict.fromkeys(sources):
        if problem := _why_unusable(ctx, "pillar", name, "ext_pillar", external.BUILT_IN):
            yield f"ext_pillar: {problem}, so every pillar would fail."
    for name in config.master_tops:
        if problem := _why_unusable(ctx, "tops", name, "top", ["ext_nodes"]):
            yield f"master_tops: {problem}, so every highstate would fail."
    uses_gitfs = config.gitfs_remotes and {"git", "gitfs"} & set(config.fileserver_backend)
    if (uses_gitfs or "git" in sources) and not find_spec("dulwich"):
        yield "gitfs and git pillar need Saltern's extra 'git', which is not installed."


def advice(config: MasterConfig) -> Iterator[str]:
    """What would not work, but would not stop the master either."""
    yield from ignored_key_warnings(config)
    ctx = context_for_runner(config)
    for name in returners.split_returners(config.event_return):
        if problem := _why_unusable(ctx, "returners", name, "event_return", returners.BUILT_IN):
            yield f"event_return: {problem}, so it would get no events."
    for engine in configured_engines(config):
        if problem := _why_unusable(ctx, "engines", engine.module, "start", [*ENGINES, "reactor"]):
            yield f"engines: {problem}, so it would not run."
    for name in config.external_auth:
        if name not in BACKENDS:
            yield f"external_auth: Saltern lacks '{name}', so nobody could log in with it."
    if config.rest_cherrypy:
        yield "rest_cherrypy: Salt's salt-api cannot reach this master, so swap it too."
    if not config.stock_minions:
        yield "Set 'stock_minions: true', or no minion that still runs Salt can attach."


def _refused_at_start(config: MasterConfig) -> Iterator[str]:
    with_known_logins = copy.copy(config)  # unknown back ends are reported by `advice`
    with_known_logins.external_auth = {
        name: section for name, section in config.external_auth.items() if name in BACKENDS
    }
    for part in (StateTree, Backends):
        try:
            part(with_known_logins)
        except ConfigError as error:
            yield str(error)
    try:
        own = context_for_runner(config).extensions.sources("renderers")
        choose_pipeline("", "", config, own=own)
    except RenderError as error:
        yield f"renderer: {error.cause}"


def _why_unusable(
    ctx: Context, kind: Kind, name: str, function: str, built_in: Collection[str]
) -> str:
    """Why the module that a setting names cannot be used; nothing if it can."""
    try:
        if ctx.extensions.find(kind, f"{name}.{function}") or name in built_in:
            return ""
    except SalternError as error:
        return str(error).rstrip(".")
    return f"'{name}' is neither built in, synced nor installed as an extension"
