"""What all operations have in common."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from msgspec import Struct

from saltern.errors import ConflictError
from saltern.host.found import Found, inspect
from saltern.host.labels import LABEL
from saltern.ops.contents import Contents

if TYPE_CHECKING:
    from saltern.ops.in_place import InPlaceWriter

# Gives the operations that would put back what is at a path now, and saves the bytes they need.
Snapshot = Callable[[str], list["Operation"]]


class OpContext(Protocol):
    """What an operation uses while it is applied."""

    @property
    def contents(self) -> Contents: ...

    @property
    def in_place(self) -> "InPlaceWriter": ...

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> Any: ...


class Operation(Struct, frozen=True, tag=True, omit_defaults=True):
    def paths(self) -> Sequence[str]:
        """The paths that it changes, which are locked and journalled."""
        return ()

    def new_paths(self) -> Sequence[str]:
        """Where it may make something that needs an SELinux label."""
        return ()

    def apply(self, context: OpContext, expected: Found | None) -> Any:
        """Do it. `expected` is what planning saw, which has just been checked."""
        raise NotImplementedError

    def inverse(self, snapshot: Snapshot) -> list["Operation"] | None:
        """What would take it back, asked just before it is applied; None if nothing can."""
        return None


class PathOperation(Operation, frozen=True):
    """An operation on one absolute path. If that is a symbolic link, it acts on the link."""

    path: str

    def paths(self) -> Sequence[str]:
        return (self.path,)

    def new_paths(self) -> Sequence[str]:
        # An operation that puts an old file back brings that file's label.
        return () if LABEL in (getattr(self, "attributes", None) or ()) else (self.path,)

    def inverse(self, snapshot: Snapshot) -> list[Operation] | None:
        return snapshot(self.path)

    def find(self, expected: Found | None) -> Found:
        """What is at `path` now. Journalling takes time, in which it may have been swapped."""
        found = inspect(self.path)
        if expected and expected.path == self.path and expected.identity != found.identity:
            raise ConflictError(f"{self.path} was replaced meanwhile by something else")
        return found
