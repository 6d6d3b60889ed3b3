"""States that bring users' Python up to date in the middle of a run."""

from collections.abc import Callable
from typing import Any

from saltern.modules.saltutil.sync import SYNC_NAMES
from saltern.ops import Call
from saltern.registry import Change, Plan, ReadContext, Step, reporter, state


def _sync_state(what: str) -> Callable[..., Plan]:
    function = f"saltutil.sync_{what}"

    def sync(
        ctx: ReadContext,
        name: str,
        saltenv: Any = None,
        refresh: bool = True,
        extmod_whitelist: Any = None,
        extmod_blacklist: Any = None,
    ) -> Plan:
        lists = {"extmod_whitelist": extmod_whitelist, "extmod_blacklist": extmod_blacklist}
        keywords = {key: each for key, each in (lists | {"saltenv": saltenv}).items() if each}
        op = Call.of(function, refresh=refresh, **keywords)
        predicted = Change(f"{function} would have been run")
        return Plan([Step(op=op, predicted=predicted, done=_synced(what))])

    sync.__doc__ = f"""Run `{function}`, and report the files that it copied as changes.

    Example:
        fresh-code:
          {function}:
            - refresh: True
    """
    return sync


@reporter
def _synced(ctx: ReadContext, synced: Any, what: str) -> Change:
    by_kind = synced if what == "all" else {what: synced}
    if changes := {kind: names for kind, names in by_kind.items() if names}:
        return Change("Sync performed" if what == "all" else f"Updated {what}.", changes)
    return Change("No updates to sync")


for _what in ("all", *SYNC_NAMES):
    state(f"saltutil.sync_{_what}", on="minion")(_sync_state(_what))
