"""Turning what a command did into a state's result."""

from typing import Any

from saltern.errors import StateError
from saltern.registry import Change, ReadContext, reporter

_ANSWERS = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}


@reporter
def command_result(
    ctx: ReadContext, ran: Any, comment: str, stateful: bool, if_not_fetched: str
) -> Change:
    """`ran` is what `cmd.run_all` or `cmd.script` returned."""
    if not isinstance(ran, dict) or "retcode" not in ran:
        raise StateError("The module 'cmd' must return a dict with a 'retcode'")
    if ran.get("cache_error"):
        raise StateError(if_not_fetched, ran)
    change = _stateful_change(ran) if stateful else Change(comment, ran)
    if ran["retcode"]:
        silent = f"The command failed with status {ran['retcode']}"
        raise StateError(change.comment or ran.get("stderr") or silent, change.changes)
    # After a `test_name` command, no changes mean that the state has nothing to do.
    return change if change.changes else Change(change.comment, result=True)


def _stateful_change(ran: dict[str, Any]) -> Change:
    """A stateful command prints a JSON object, or ends with a line of name=value pairs."""
    if not ran.get("stdout"):
        return Change(ran.get("stderr", ""))
    fields, other_output = _parse_report(ran)
    answer = str(fields.get("changed", "no"))
    if answer.lower() not in _ANSWERS:
        raise StateError(f"Failed parsing boolean value: {answer}", ran)
    comment = str(fields.pop("comment", ""))
    if not _ANSWERS[answer.lower()]:
        return Change(comment)
    return Change(comment, ran | fields | {"stdout": other_output})


def _parse_report(ran: dict[str, Any]) -> tuple[dict[str, Any], str]:
    import json
    import shlex

    try:
        fields = json.loads(ran["stdout"])
    except (ValueError, RecursionError):
        pass
    else:
        if not isinstance(fields, dict):
            raise StateError("script JSON output must be a JSON object (e.g., {})!")
        return fields, ""
    other_output, _, last_line = ran["stdout"].rstrip().rpartition("\n")
    try:
        return dict(word.split("=", 1) for word in shlex.split(last_line)), other_output
    except ValueError:
        raise StateError(
            "Failed parsing script output! Stdout must be JSON or a line of name=value pairs.", ran
        ) from None
