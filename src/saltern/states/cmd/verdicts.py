"""Turning what a command did into a state's result."""

from collections.abc import Callable, Mapping
from typing import Any

from msgspec import Struct

from saltern.errors import StateError
from saltern.registry import Change, Outcome
from saltern.registry.legacy import Opaque, Plan

_ANSWERS = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}


class RunCommand(Struct, frozen=True):
    """`run` takes a command line, and gives what `cmd.run_all` would."""

    name: str
    run: Callable[[str], Mapping[str, Any]]
    prediction: Change
    comment: str
    stateful: bool

    def predict(self) -> Change:
        return Change(self.prediction.comment) if self.stateful else self.prediction

    def apply(self) -> Change:
        return self.judge(self.name)

    def judge(self, name: str) -> Change:
        ran = dict(self.run(name))
        change = read_report(ran) if self.stateful else Change(self.comment, ran)
        if ran["retcode"]:
            silent = f"The command failed with status {ran['retcode']}"
            raise StateError(change.comment or ran["stderr"] or silent, change.changes)
        return change


def plan_command(step: RunCommand, stateful: Any) -> Plan | Opaque:
    """With `stateful: [{test_name: COMMAND}]`, a dry run asks that command what would change."""
    settings = stateful[0] if isinstance(stateful, list) and stateful else None
    if not (isinstance(settings, dict) and settings.get("test_name")):
        return Plan([step])

    def run(dry_run: bool) -> Outcome:
        change = step.judge(str(settings["test_name"])) if dry_run else step.apply()
        return Outcome(None if dry_run and change.changes else True, change.comment, change.changes)

    return Opaque(run)


def read_report(ran: dict[str, Any]) -> Change:
    """A stateful command prints a JSON object, or ends with a line of name=value pairs."""
    if not ran["stdout"]:
        return Change(ran["stderr"])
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
