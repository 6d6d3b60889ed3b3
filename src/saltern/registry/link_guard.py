"""Changing the network or the firewall so that the minion can take the change back."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Protocol

from msgspec import Struct

if TYPE_CHECKING:
    from saltern.host.undo import Undo


class Revert(Struct, frozen=True):
    """The changes with the numbers `first` to `last` were taken back."""

    first: int
    last: int
    cause: str


class LinkGuard(Protocol):
    changes: int  # how many have begun, which is the number of the latest

    def changing(self, subject: str, capture: Callable[[], "Undo"]) -> AbstractContextManager[None]:
        """Enter this to change `subject`. `capture` is called before its first change only."""

    def settle(self) -> list[Revert]:
        """Keep the changes so far if a master can still be reached, and otherwise revert them."""
