"""The step that waits."""

import time
from typing import Any

from saltern.dialect.values import as_list
from saltern.errors import ArgumentError
from saltern.modules.saltutil.publishing import local_master
from saltern.registry import Context, Opaque, Outcome, ReadContext, state
from saltern.registry.types import Duration, Names


@state("salt.wait_for_event")
def wait_for_event(
    ctx: ReadContext,
    name: str,
    id_list: Names,
    event_id: str = "id",
    timeout: Duration = 300,
    node: str = "master",
) -> Opaque:
    """Wait until an event whose tag fits the glob `name` has come for each of `id_list`.

    `event_id` is the key of the event's data that holds the id. Only events that come after the
    step has begun count.

    Example:
        rebooted:
          salt.wait_for_event:
            - name: salt/minion/*/start
            - id_list: [web1, web2]
    """
    if node != "master":
        raise ArgumentError("Only a master has an event bus, so 'node' must be master")

    def run(ctx: Context, dry_run: bool) -> Outcome:
        from saltern.client.master import MasterClient

        if dry_run:
            return Outcome(None, f"Orchestration would wait for event '{name}'")
        missing, began = list(dict.fromkeys(id_list)), time.monotonic()
        seen: list[str] = []
        events = MasterClient(local_master(ctx)).events(name, timeout)
        while missing and (event := next(events, None)):
            named = _ids(event.data, event_id)
            seen += [each for each in missing if each in named]
            missing = [each for each in missing if each not in named]
        changes = {"minions_seen": seen} if seen else {}
        if missing:
            return Outcome(
                False, f"Timeout value reached.\nNot seen: {', '.join(missing)}", changes
            )
        return Outcome(True, f"All events seen in {time.monotonic() - began:.1f} seconds.", changes)

    return Opaque(run)


def _ids(data: dict[Any, Any], key: str) -> set[str]:
    value, inner = data.get(key), data.get("data")
    if value is None and isinstance(inner, dict):
        value = inner.get(key)
    return set(map(str, as_list(value)))
