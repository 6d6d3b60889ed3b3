"""Deciding when a job fetches the repositories' package lists."""

from saltern.registry import ReadContext


class Refreshes:
    """Get it with `ctx.shared(Refreshes)`."""

    def __init__(self, ctx: ReadContext) -> None:
        self._ctx = ctx
        self._last: int | None = None  # other states had made this many changes by then

    def is_due(self, refresh: bool | None) -> bool:
        """Once a run, unless `refresh` is False.

        True repeats it after another kind of state has changed something, which may have been a
        repository.
        """
        if refresh is False:
            return False
        return self._last is None or (bool(refresh) and self._last != self._changes_by_others())

    def record(self) -> None:
        self._last = self._changes_by_others()

    def expire(self) -> None:
        """The repositories have changed."""
        self._last = None

    def _changes_by_others(self) -> int:
        results = self._ctx.state.run.results if self._ctx.state else {}
        own = ("pkg_|-", "pkgrepo_|-")
        return sum(bool(r.get("changes")) for tag, r in results.items() if not tag.startswith(own))
