"""What the parts of one render share: how to merge and what went wrong."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from msgspec import Struct, structs

from saltern.config.identity import is_valid_id
from saltern.dialect.merging import copy_data, update
from saltern.errors import PillarError, SalternError, SourceError, describe_os_error
from saltern.registry import Context
from saltern.registry.services import Files
from saltern.render.hosts.grains import reading
from saltern.render.hosts.text import HostTextError, host_text

if TYPE_CHECKING:
    from saltern.pillar.pinned import PinnedPillar
    from saltern.render.renderer import Renderer
    from saltern.tree.backend import Backend

Data = dict[Any, Any]


class SetupError(SalternError):
    """A fault whose text holds names and paths but no data, so the minion may see it."""


class Contribution(Struct, frozen=True):
    """What one source gave, for `pillar.explain`."""

    source: str
    saltenv: str | None
    via: tuple[str, ...]  # the top-file matches, then each include
    data: Data
    grains: set[Any] = set()  # read in choosing it or in rendering it


class Rendering:
    """One render of one minion's pillar. It takes over `ctx`, which must be made for it."""

    def __init__(self, ctx: Context) -> None:
        self.ctx, self.config = ctx, ctx.config
        self.trace: list[Contribution] | None = None  # kept only when someone asks
        self.environments: set[str] = set()  # those that some tree turned out to hold
        self.sources: dict[str, bool] = {}  # whether each top file and folder was there
        # Given today's tree and its git remote's URL ("" for the roots), the one to read.
        self.choose_tree: Callable[[Backend, str], Backend] = lambda tree, url: tree
        self.pinned: PinnedPillar | None = None
        self._given: list[Data] = []  # by each source so far
        self._problems: dict[str, str] = {}  # what the minion may see -> the full text
        ctx.shared(_renders).append(self)

    def pin(self, pinned: "PinnedPillar | None") -> None:
        """Read a revision's sources, if one is given."""
        if pinned:
            wanted = self.config.pillarenv or self.config.saltenv or "base"
            self.choose_tree, self.pinned = partial(pinned.choose_tree, wanted), pinned

    def renderer(self, files: Files) -> "Renderer":
        from saltern.render.renderer import Renderer

        return Renderer(self.ctx, files, pillar_tree=True)

    @contextmanager
    def configured(self, **settings: Any) -> Iterator[None]:
        """Change settings for the renderers that are made and used inside."""
        self.ctx.config = structs.replace(self.config, **settings)
        try:
            yield
        finally:
            self.ctx.config = self.config

    @property
    def aggregates(self) -> bool:
        """Whether sources are merged by the marks that `yamlex` leaves in them."""
        strategy, renderer = self.config.pillar_source_merging_strategy, self.config.renderer
        is_yamlex = renderer.endswith("yamlex") or renderer.startswith("yamlex_")
        return strategy == "aggregate" or (strategy == "smart" and is_yamlex)

    def merge(self, dest: Data, other: Mapping[Any, Any]) -> Data:
        """Lay a copy of `other` over `dest`, in place: copying `dest` each time is quadratic."""
        if self.aggregates:
            from saltern.dialect.aggregating import merge_aggregating

            return merge_aggregating(dest, dict(other))
        strategy, additions = self.config.pillar_source_merging_strategy, copy_data(other)
        if strategy == "overwrite":
            dest.update(additions)
            return dest
        return update(dest, additions, self.config.pillar_merge_lists and strategy != "none")

    @contextmanager
    def choosing(self) -> Iterator[set[Any]]:
        """Collect the grains read inside. They chose whatever is recorded inside."""
        start = len(self.trace or ())
        with reading(self.ctx.grains if self.trace is not None else {}) as names:
            yield names
        for given in (self.trace or [])[start:]:
            if not given.saltenv:  # an SLS knows its own more exactly
                given.grains.update(names)

    def check_name(self, name: str, file: str) -> None:
        """Raise if a host's text has made a glob of the name of a file."""
        if host := host_text(self.ctx):
            host.refuse_in_name(name, file)

    def record(
        self,
        source: str,
        data: Data,
        saltenv: str | None = None,
        via: tuple[str, ...] = (),
        grains: Iterable[Any] = (),
    ) -> None:
        self._given.append(data)
        if self.trace is not None:
            self.trace.append(Contribution(source, saltenv, via, copy_data(data), set(grains)))

    def fail(self, subject: str, error: BaseException) -> None:
        """Note that `subject` failed. The render goes on, to report every fault at once."""
        if isinstance(error, SourceError):
            from saltern.secrecy.quoting import hide_secret_lines

            hide_secret_lines(error, self.ctx.secrets.names)
        full = f"{subject} failed: {describe_error(error)}"
        if (
            isinstance(error, SetupError | HostTextError)
            or not self.config.pillar_safe_render_error
        ):
            self._problems[full] = full
        else:
            place = f" at {error.place}" if isinstance(error, SourceError) else ""
            whose = "master's " if self.ctx.opts["__role"] == "master" else ""
            self._problems[f"{subject} failed{place}. The {whose}log has the details."] = full

    def stop_if_failed(self) -> None:
        if self._problems:
            self.ctx.secrets.add_named(self._given)
            redact = self.ctx.secrets.redact
            detail = redact("\n".join(self._problems.values()))
            raise PillarError([redact(problem) for problem in self._problems], detail)


def _renders(ctx: Context) -> list[Rendering]:
    return []


def is_rendering(ctx: Context) -> bool:
    """Whether this is a pillar render's own context, in which `ctx.pillar` is all there is."""
    return bool(ctx.shared(_renders))


def plain_id(ctx: Context) -> str:
    """The minion's id, if it cannot be taken for a path, a glob, an option or shell syntax."""
    if not is_valid_id(ctx.config.id):
        raise SetupError(f"the minion id {ctx.config.id!r:.100} is not safe in a command or path")
    return ctx.config.id


def describe_error(error: BaseException) -> str:
    if isinstance(error, SalternError):
        return str(error)
    if isinstance(error, OSError):
        return describe_os_error(error)
    return f"{type(error).__name__}: {error}"
