"""States that bring users' Python up to date in the middle of a run."""

from collections.abc import Callable
from typing import Any

from saltern.modules.saltutil.sync import SYNC_NAMES
from saltern.registry import Context, Outcome, state
from saltern.registry.legacy import Opaque


def _sync_state(what: str) -> Callable[..., Opaque]:
    function = f"saltutil.sync_{what}"

    def sync(
        ctx: Context,
        name: str,
        saltenv: Any = None,
        refresh: bool = True,
        extmod_whitelist: Any = None,
        extmod_blacklist: Any = None,
    ) -> Opaque:
        def run(test: bool) -> Outcome:
            if test:
                return Outcome(None, f"{function} would have been run")
            synced = ctx.call(function, saltenv, refresh, extmod_whitelist, extmod_blacklist)
            by_kind = synced if what == "all" else {what: synced}
            if changes := {kind: names for kind, names in by_kind.items() if names}:
                comment = "Sync performed" if what == "all" else f"Updated {what}."
                return Outcome(True, comment, changes)
            return Outcome(True, "No updates to sync")

        return Opaque(run)

    sync.__doc__ = f"""Run `{function}`, and report the files that it copied as changes.

    Example:
        fresh-code:
          {function}:
            - refresh: True
    """
    return sync


for _what in ("all", *SYNC_NAMES):
    state(f"saltutil.sync_{_what}", on="minion")(_sync_state(_what))
