"""What the package functions and states need from a platform."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

from msgspec import Struct

from saltern.dialect.values import as_list
from saltern.errors import ArgumentError
from saltern.registry import ArgumentGroup, Context
from saltern.registry.types import Names

Versions = dict[str, list[str]]  # by package name; rpm can have several of one installed


class Options(ArgumentGroup, frozen=True, kw_only=True):
    """Salt's arguments for package work. A provider passes over those of another."""

    refresh: bool | None = None
    cache_valid_time: int = 0
    fromrepo: str | None = None
    repo: str | None = None  # an older name for `fromrepo`
    skip_verify: bool = False
    install_recommends: bool | None = None
    ignore_epoch: bool | None = None
    reinstall: bool = False
    update_holds: bool = False
    downloadonly: bool = False
    verify_ssl: bool = True
    env: Any = None
    # apt
    dist_upgrade: bool | None = None
    only_upgrade: bool = False
    force_yes: bool = False
    force_conf_new: bool = False
    allow_downgrades: bool = False
    debconf: str | None = None
    # dnf and yum
    enablerepo: Names = ()
    disablerepo: Names = ()
    disableexcludes: str | None = None
    exclude: Names = ()
    setopt: Names = ()
    # zypper
    gpgautoimport: bool = False
    novendorchange: bool = False
    no_recommends: bool = False
    # pacman
    sysupgrade: bool = False
    # These change nothing: names are always normalized, and capabilities always resolved.
    normalize: bool = True
    resolve_capabilities: bool = False
    skip_suggestions: bool = False

    def environment(self) -> dict[str, str]:
        parts = as_list(self.env or None)
        if not all(isinstance(part, dict) for part in parts):
            raise ArgumentError("'env' must be a mapping, or a list of mappings")
        return {str(key): str(value) for part in parts for key, value in part.items()}


class Inventory(Struct):
    installed: Versions = {}
    unfinished: Versions = {}  # an installation broke off
    residual: Versions = {}  # removed, but its configuration is left
    held: set[str] = set()


class Offer(Struct):
    """What the repositories have of one package."""

    candidate: str = ""  # what an installation would pick
    versions: list[str] = []


class Naming(Protocol):
    def is_name(self, name: str) -> bool:
        """Whether the tools would read this as one package, and as nothing else."""

    def normalize(self, name: str) -> str:
        """Drop an architecture suffix that names this host's own."""


class PackageManager(Naming, Protocol):
    """Methods raise CommandError, with the tool's own words."""

    overrides_holds: bool  # whether to change a held package even without `update_holds`
    keeps_residue: bool  # whether purging differs from removing
    unheld_word: str  # in `changes`

    def compare(self, one: str, other: str) -> int: ...

    def database_files(self) -> list[str]:
        """The files of which one changes whenever the inventory does."""

    def inventory(self) -> Inventory: ...

    def details(self) -> dict[str, dict[str, str]]:
        """What the database says of each package, under Salt's keys."""

    def owner(self, path: str) -> str: ...

    def files(self, name: str) -> list[str]:
        """The paths that an installed package owns."""

    def is_provided(self, name: str) -> bool:
        """Whether an installed package provides this virtual one."""

    def offers(self, names: Sequence[str], options: Options) -> dict[str, Offer]:
        """Leaves out the names of which the repositories have no real package."""

    def upgrades(self, options: Options) -> dict[str, str]: ...

    def identify(self, path: str) -> tuple[str, str]:
        """The name and version of a package file."""

    def refresh(self, options: Options, failhard: bool = False) -> Any: ...

    def install(
        self,
        versions: Mapping[str, str | None],
        files: Sequence[str],
        options: Options,
        downgrade: bool,
    ) -> None: ...

    def remove(self, versions: Mapping[str, str | None], purge: bool, options: Options) -> None: ...

    def autoremove(self, purge: bool) -> None: ...

    def upgrade(self, names: Sequence[str], options: Options) -> None:
        """Upgrade these packages; all, if there are none."""

    def set_held(self, ctx: Context, names: Sequence[str], held: bool) -> None: ...

    def downloads(self) -> list[str]:
        """The package files in the cache."""

    def clean(self) -> None:
        """Empty that cache."""


class Group(Struct):
    """A named set of packages. The fields are Salt's keys."""

    group: str
    id: str = ""
    type: str = "package group"
    description: str = ""
    mandatory: list[str] = []
    default: list[str] = []
    optional: list[str] = []
    conditional: list[str] = []


@runtime_checkable
class HasGroups(Protocol):
    def group_names(self, installed: bool) -> list[str]:
        """Those that are installed, or the others."""

    def group(self, name: str, options: Options) -> Group | None:
        """An environment group has other groups as its members."""


class Patch(Struct):
    installed: bool  # or not needed on this host
    summary: str | list[str]


@runtime_checkable
class HasPatches(Protocol):
    def patches(self, options: Options) -> dict[str, Patch]:
        """By the ID of the advisory."""

    def patch_upgrades(self, ids: Sequence[str], options: Options) -> dict[str, str]:
        """The packages and versions that installing these patches would bring."""

    def install_patches(self, ids: Sequence[str], options: Options) -> None: ...


class FileEdit(Struct, frozen=True):
    path: str
    content: str | Callable[[], bytes] | None  # new text, a way to fetch a key, or None to remove


class RepoEdit(Struct, frozen=True):
    """A change to one repository that has not been made yet. A missing one is described as {}."""

    before: dict[str, Any]
    after: dict[str, Any]
    files: Sequence[FileEdit] = ()  # none, if all is as it should be
    wants_refresh: bool = False
    afterwards: Sequence[str] = ()  # a command to run once the files are written


class Repositories(Protocol):
    """`settings` are the keywords of `pkgrepo.managed`, which differ by platform."""

    def listing(self, settings: Mapping[str, Any]) -> dict[str, Any]: ...

    def describe(self, name: str, settings: Mapping[str, Any]) -> dict[str, Any]: ...

    def plan_change(self, name: str, settings: Mapping[str, Any]) -> RepoEdit: ...

    def plan_removal(self, name: str, settings: Mapping[str, Any]) -> RepoEdit: ...
