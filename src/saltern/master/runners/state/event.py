"""Following the master's bus."""

import itertools
import json
from typing import Any

from saltern.client.master import MasterClient
from saltern.registry import Context, runner


@runner("state.event", effect="reads")
def event(
    ctx: Context,
    tagmatch: str = "*",
    count: int = -1,
    quiet: bool = False,
    pretty: bool = False,
    node: str = "master",
) -> None:
    """Print each event whose tag fits a glob: the tag, a tab, and its data as JSON.

    It stops after `count` events, so with `quiet` a script can wait for one.

    Example: salt-run state.event 'salt/job/*/ret/*' pretty=True
    """
    events = MasterClient(ctx.config).events(tagmatch)
    for each in itertools.islice(events, count if count > 0 else None):
        if not quiet:
            data = json.dumps(_plain(each.data), sort_keys=pretty, indent=4 if pretty else None)
            print(f"{each.tag}\t{data}", flush=True)


def _plain(value: Any, depth: int = 0) -> Any:
    if isinstance(value, dict) and depth < 100:
        return {str(key): _plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list) and depth < 100:
        return [_plain(item, depth + 1) for item in value]
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return value if value is None or isinstance(value, str | int | float) else type(value).__name__
