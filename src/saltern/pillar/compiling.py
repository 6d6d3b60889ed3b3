"""Compiling one minion's pillar from all its sources."""

from typing import TYPE_CHECKING, Any

from msgspec import Struct, structs

from saltern.config import Config, MasterConfig
from saltern.dialect.merging import copy_data
from saltern.errors import ArgumentError, PillarError, SalternError, did_you_mean
from saltern.pillar.presence import survey_roots
from saltern.pillar.rendering import Data, Rendering, SetupError
from saltern.pillar.sls import SlsTree
from saltern.registry import Context
from saltern.render.top import Matches, Top, assigned_labels
from saltern.secrecy.shapes import evident_secrets
from saltern.tree.backend import Backend
from saltern.tree.roots import ANY_ENV, Roots
from saltern.tree.urls import normalize

if TYPE_CHECKING:
    from saltern.pillar.pinned import PinnedPillar

# Whoever can log in to a cluster's database, or to the roster's hosts, has root on other hosts.
_LOGINS = ("store", "ssh_passwd", "ssh_priv_passwd", "roster_defaults")


class Pillar(Struct):
    data: dict[str, Any]
    secrets: list[str] = []  # decrypted, from a secret store, or under a secret key
    sources: dict[str, bool] = {}  # whether each top file and folder was there


def compile_pillar(
    ctx: Context,
    pillarenv: str | None = None,
    override: dict[str, Any] | None = None,
    labels: dict[str, str] | None = None,
    trusts_override: bool = True,
    pinned: "PinnedPillar | None" = None,
) -> Pillar:
    """Render all of a minion's pillar, or raise PillarError. The caller logs its `detail`.

    `ctx` must be made for this render, with the minion's `grains` and `config.id`. An `override`
    that is not trusted is only laid over the result, so no source can choose by it.
    """
    render = begin(ctx, pillarenv, labels)
    render.pin(pinned)
    data = finish(render, override, trusts_override)
    return Pillar(data, sorted(ctx.secrets.values), render.sources)


def pillar_top(
    ctx: Context, pillarenv: str | None = None, labels: dict[str, str] | None = None
) -> Matches:
    """The SLS names that the top files in `pillar_roots` give this minion."""
    render = begin(ctx, pillarenv, labels)
    tree = _open_roots(render)
    tree.load_top()
    if render.config.ext_pillar_first:  # the top file may match on what they give
        ctx.pillar = _add_external(render, {})
    return {env: list(names) for env, names in tree.match().items()}


def pillar_top_rules(ctx: Context) -> Top:
    """Every rule of the top files in `pillar_roots`, whether or not it matches this minion."""
    tree = _open_roots(begin(ctx, None, None))
    tree.load_top()
    return tree.top


def begin(ctx: Context, pillarenv: str | None, labels: dict[str, str] | None) -> Rendering:
    render = begin_without_opts(ctx, pillarenv, labels)
    give_opts(ctx)
    return render


def begin_without_opts(
    ctx: Context, pillarenv: str | None, labels: dict[str, str] | None
) -> Rendering:
    """For a render that may not be needed. Call `give_opts` before anything reads them."""
    config = ctx.config
    from_saltenv = config.saltenv if config.pillarenv_from_saltenv else None
    pillarenv = pillarenv or from_saltenv or config.pillarenv
    ctx.config = structs.replace(config, pillarenv=pillarenv)
    ctx.pillar = {}
    if labels:
        ctx.shared(assigned_labels).update(labels)
    return Rendering(ctx)


def give_opts(ctx: Context) -> None:
    # A template can change what it is given, and the config outlives this render.
    facts = {"pillarenv": ctx.config.pillarenv, "id": ctx.config.id, "minion_id": ctx.config.id}
    ctx.opts = copy_data(ctx.opts) | facts


def finish(render: Rendering, override: Data | None = None, trusts_override: bool = True) -> Data:
    if not isinstance(override or {}, dict):
        raise ArgumentError("Pillar data must be formatted as a dictionary")
    try:
        pillar = _from_all_sources(render, (trusts_override and override) or {})
        render.record("override", override or {})
        render.merge(pillar, override or {})
        pillar = copy_data(pillar) if render.aggregates else pillar  # without the marks
    except PillarError:
        raise
    except (SalternError, OSError, RecursionError) as error:
        render.fail("Rendering pillar", error)
        pillar = {}
    if errors := pillar.get("_errors"):  # Salt's way for a source to say that it failed
        render.fail("A source of pillar that set '_errors'", SalternError(str(errors)))
    _check_pillarenv(render)
    render.stop_if_failed()
    render.ctx.pillar = pillar
    render.ctx.secrets.add_named(pillar)
    render.ctx.secrets.add(evident_secrets(pillar))
    return pillar


def _from_all_sources(render: Rendering, override: Data) -> Data:
    ctx, tree = render.ctx, _open_roots(render)
    tree.load_top()
    if isinstance(render.config, MasterConfig):
        render.sources |= survey_roots(render.config)
    if render.config.ext_pillar_first:
        pillar = _add_external(render, copy_data(override))
        ctx.pillar = copy_data(pillar)
        render.merge(pillar, tree.compile(copy_data(override)))
    else:
        pillar = render.merge(tree.compile(copy_data(override)), override)
        _add_external(render, pillar)
    if render.config.pillar_opts:
        pillar["master"] = {key: value for key, value in ctx.opts.items() if key not in _LOGINS}
        render.record("pillar_opts", {"master": pillar["master"]})
    return pillar


def _add_external(render: Rendering, pillar: Data) -> Data:
    if render.config.ext_pillar:
        from saltern.pillar.external import add_external

        add_external(render, pillar)
    return pillar


def pillar_roots(render: Rendering) -> Backend:
    """The tree that this render reads as `pillar_roots`."""
    return render.choose_tree(Roots(_resolve_roots(render.config), render.config), "")


def _open_roots(render: Rendering) -> SlsTree:
    return SlsTree(render, pillar_roots(render))


def _resolve_roots(config: Config) -> dict[str, list[str]]:
    """Have `__env__` stand for the environment that was asked for, if no other does."""
    roots = dict(config.pillar_roots)
    templates = roots.pop(ANY_ENV, [])
    env = config.pillarenv or config.saltenv or "base"
    # The minion chooses the name, so it must not lead out of the folder.
    if templates and env not in roots and normalize(env) == env:
        import glob

        if any(glob.glob(folder.replace(ANY_ENV, glob.escape(env))) for folder in templates):
            roots[env] = templates
    return roots


def _check_pillarenv(render: Rendering) -> None:
    """A mistyped `pillarenv` must not pass for an empty pillar."""
    env, known = render.config.pillarenv, render.environments
    # Any ext_pillar but git may know environments that cannot be listed.
    listable = all(name == "git" for entry in render.config.ext_pillar for name in entry)
    if env and env != "base" and env not in known and listable:
        cause = f"there is no pillar environment '{env:.100}'.{did_you_mean(env, known)}"
        render.fail("Rendering pillar", SetupError(cause))
