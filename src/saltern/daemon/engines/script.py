"""`script`: each line that a command prints becomes an event."""

import shlex
import subprocess
import time
from collections.abc import Iterator
from typing import Any, Literal, NoReturn

from saltern.dialect.serializers import deserialize
from saltern.errors import ArgumentError, SalternError
from saltern.logs import Log, Throttled
from saltern.messages.events import MAX_EVENT_BYTES
from saltern.messages.local import SendEvent
from saltern.registry import Context
from saltern.tree.lru_cache import LruCache

_throttled_log = Throttled(Log(__name__))

_SHORTEST_INTERVAL = 0.1
_REMEMBERED_TAGS = 10_000


def start(
    ctx: Context,
    cmd: str,
    output: Literal["json", "yaml"] = "json",
    interval: float = 1,
    onchange: bool = False,
) -> NoReturn:
    """Run the command again `interval` seconds after each end."""
    try:
        argv = shlex.split(cmd)
    except ValueError as error:
        raise ArgumentError(f"'cmd' is not a command: {error}") from None
    if not argv:
        raise ArgumentError("'cmd' is empty")
    last: LruCache[SendEvent] = LruCache(_REMEMBERED_TAGS)
    while True:
        for line in _lines(argv):
            try:
                event = _event(deserialize(output, line), ctx.config.id)
                if not (onchange and last.get(event.tag) == event):
                    ctx.node.ask(event)
                    last.add(event.tag, event if onchange else SendEvent("", {}))
            except SalternError as error:
                _throttled_log.error("line", "A line from %s gave no event: %s", argv[0], error)
        time.sleep(max(interval, _SHORTEST_INTERVAL))


def _lines(argv: list[str]) -> Iterator[str]:
    with subprocess.Popen(
        argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as child:
        while child.stdout and (line := child.stdout.readline(MAX_EVENT_BYTES)):
            if line.strip():
                yield line.decode(errors="replace")
    if child.returncode:
        _throttled_log.error("status", "%s ended with status %d", argv[0], child.returncode)


def _event(read: Any, node: str) -> SendEvent:
    data = (read.get("data") or {}) if isinstance(read, dict) else None
    if not isinstance(data, dict) or not isinstance(read.get("tag"), str):
        raise ArgumentError("it must be a mapping with a 'tag', and a mapping as its 'data'")
    return SendEvent(read["tag"], data and {"id": node} | {str(k): v for k, v in data.items()})
