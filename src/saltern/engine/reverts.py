"""Failing the states whose network changes the minion took back."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from saltern.engine.low import Result
from saltern.registry import Context


class NetworkChanges:
    """Which states of a run made which of the link guard's changes."""

    def __init__(self, ctx: Context) -> None:
        self._node = ctx.node
        self._is_outermost = ctx.state is None  # an inner run's changes count for the outer state
        self.unsettled: dict[str, range] = {}  # by the state's tag

    @contextmanager
    def noting(self, tag: str) -> Iterator[None]:
        before = self._count()
        yield
        if self._count() > before:
            self.unsettled[tag] = range(before + 1, self._count() + 1)

    def settle(self, results: Mapping[str, Result]) -> None:
        """Have the master tried, and correct the results of the states that are reverted."""
        guard = self._node.link_guard
        if not (guard and self._is_outermost and self.unsettled):
            return
        for revert in guard.settle():
            for tag, numbers in self.unsettled.items():
                if tag in results and numbers[0] <= revert.last and revert.first <= numbers[-1]:
                    results[tag].update(result=False, changes={}, comment=revert.cause)
        self.unsettled.clear()

    def _count(self) -> int:
        return self._node.link_guard.changes if self._node.link_guard else 0
