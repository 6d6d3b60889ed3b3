"""What functions need from the packages above them, as interfaces that those supply."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Protocol

from msgspec import Struct

from saltern.registry.functions import Function, Kind

if TYPE_CHECKING:
    from saltern.messages.base import Request
    from saltern.messages.pins import Pin
    from saltern.registry.context import Context
    from saltern.registry.link_guard import LinkGuard
    from saltern.secrecy.known import Secrets


class FileInfo(Struct, frozen=True):
    size: int
    mode: int  # permission bits


class Listing(Struct, frozen=True):
    """Everything below a folder, as sorted paths from the root of the environment."""

    files: list[str]
    folders: list[str]
    links: dict[str, str]  # symbolic links, and what each points to


class Files(Protocol):
    """A file tree: the local roots, or a snapshot of a master's.

    Paths are relative, as in `salt://PATH`. A path that leaves the tree does not exist, and
    neither does any path of an unknown environment. Methods that need the file raise TreeError.
    """

    def environments(self) -> list[str]: ...

    def find(self, path: str, saltenv: str) -> FileInfo | None: ...

    def read(self, path: str, saltenv: str) -> bytes: ...

    def digest(self, path: str, saltenv: str) -> str:
        """The SHA-256 of a file, in hex, without fetching it."""

    def local_path(self, path: str, saltenv: str) -> str:
        """A file on this host with that content, to read but never to change."""

    def walk(self, folder: str, saltenv: str) -> Listing:
        """List a folder ("" for the root) at any depth; empty if there is none."""

    def prefetch(self, paths: Iterable[str], saltenv: str) -> None:
        """Fetch these files, and the small files below these folders, in one round trip.

        Only a hint: paths that do not exist are passed over.
        """


class Extensions(Protocol):
    """Users' own Python."""

    def find(self, kind: Kind, name: str) -> Function | None:
        """Raises UnknownFunctionError, with the reason, if its module failed to load."""

    def names(self, kind: Kind) -> list[str]: ...

    def sources(self, kind: str) -> dict[str, str]:
        """The file or package folder of each module of a kind."""

    def namespace(self) -> dict[str, Any]:
        """The dunders for a `py` template, with `import salt...` made to work."""

    def reload(self) -> None:
        """Forget what was loaded, because the files or the host have changed."""


class Node(Protocol):
    """The place where a function runs: a minion's job, `salt-call`, a pillar render, a runner."""

    secrets: "Secrets"
    link_guard: "LinkGuard | None"  # None until `guard_link` has made one
    revision: str  # if set, `files` and `fresh_pillar` come from this revision
    pin: "Pin | None"  # the host's, as of the last pillar

    def guard_link(self, ctx: "Context") -> "LinkGuard | None":
        """What reverts this job's network changes if need be; None if there is no link to lose."""

    def grains(self, ctx: "Context", refresh: bool = False) -> dict[str, Any]:
        """This node's grains. `refresh` computes them again and tells the master."""

    def pillar(self, ctx: "Context") -> dict[str, Any]:
        """The last good pillar, fetched now if there is none. Raises PillarError."""

    def fresh_pillar(
        self,
        ctx: "Context",
        pillarenv: str | None = None,
        override: dict[str, Any] | None = None,
    ) -> dict[str, Any]:
        """Pillar rendered now, with `override` merged over it. Raises PillarError."""

    def labels(self, ctx: "Context") -> dict[str, str]:
        """The labels that the master has assigned to this minion."""

    def tops(self, ctx: "Context") -> dict[str, list[str]]:
        """The SLS that `master_tops` gives this minion, by environment."""

    def expect_files(self) -> None:
        """Start to take a snapshot, so that its round trip overlaps the pillar's."""

    def files(self) -> Files:
        """The state tree as it is now."""

    def keep_revision(self, seconds: float) -> str:
        """Have the master keep the tree and pillar sources as they are now; "" if there is none."""

    def extensions(self, ctx: "Context") -> Extensions: ...

    def ask(self, request: "Request") -> Any:
        """Put a request to the daemon or to its master, and return the answer."""
