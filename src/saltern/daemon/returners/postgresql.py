"""`pgjsonb` and `postgres`: rows in Salt's tables `salt_returns` and `salt_events`."""

import re
from typing import Any

from saltern.daemon.returners.common import Records, as_json, option
from saltern.host.postgresql import SETTINGS, transaction
from saltern.registry import Context

_RETURN = (
    'INSERT INTO salt_returns (fun, jid, "return", id, success, full_ret)'
    " VALUES (%s, %s, %s, %s, %s, %s)"
)
_EVENT = "INSERT INTO salt_events (tag, data, master_id) VALUES (%s, %s, %s)"
_LONGEST_FUNCTION, _LONGEST_TAG = 50, 255  # the columns' widths


def pgjsonb(ctx: Context, function: str, records: Records) -> None:
    _insert(ctx, "returner.pgjsonb", function, records)


def postgres(ctx: Context, function: str, records: Records) -> None:
    _insert(ctx, "returner.postgres", function, records)


def _insert(ctx: Context, section: str, function: str, records: Records) -> None:
    with transaction({name: option(ctx, section, name) for name in SETTINGS}) as cursor:
        if function == "event_return":
            rows = [(e["tag"][:_LONGEST_TAG], _json(e["data"]), ctx.config.id) for e in records]
            cursor.executemany(_EVENT, rows)
        else:
            cursor.executemany(_RETURN, list(map(_row, records)))


def _row(result: dict[str, Any]) -> tuple[str, ...]:
    job = result["fun"][:_LONGEST_FUNCTION], result["jid"]
    success = "true" if result.get("success") else "false"
    return *job, _json(result["return"]), result["id"], success, _json(result)


def _json(value: Any) -> str:
    """`jsonb` cannot hold NUL, and one event with it would fail its whole batch."""
    return re.sub(r"(\\\\)|\\u0000", lambda found: found[1] or r"\ufffd", as_json(value))
