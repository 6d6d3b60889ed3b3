"""Reading a job's result for the record: why it failed, and what it changed."""

from typing import Any

from msgspec import Raw, Struct, field

from saltern.errors import LinkError
from saltern.host.logins import hide_logins
from saltern.messages.codec import pack, unpack, unpack_value
from saltern.messages.jobs import Result

MAX_CAUSE = 1000
_NAMED_FAILURES = 5
_LONGEST_QUOTE = 200
_NO_CHANGES = (pack({}), pack(None), b"")


class StateResult(Struct):
    """Changes stay packed, since they can be large and only their presence matters."""

    result: bool | None
    comment: Any = ""
    changes: Raw = field(default_factory=Raw)
    order: Any = field(default=0, name="__run_num__")

    @property
    def has_changed(self) -> bool:
        return len(self.changes) > 1 or bytes(self.changes) not in _NO_CHANGES


class _Command(Struct):
    retcode: int
    stderr: str = ""


def read_states(value: bytes) -> dict[str, StateResult] | None:
    """A state run's results by tag; None if the value is anything else."""
    try:
        states: dict[str, StateResult] = unpack(value, dict[str, StateResult])
    except LinkError:
        return None
    return states


def state_id(tag: str) -> str:
    parts = tag.split("_|-")
    return parts[1] if len(parts) > 3 else tag


def cause_of(result: Result, quote: bool = True) -> str:
    """Why a job failed; "" if it did not. Without `quote`, a function's output is left out."""
    if result.ok:
        return ""
    if result.cause or not result.returned:
        return _shortened(result.cause or f"It ended as {result.state}.")
    if (states := read_states(result.value)) is not None and result.outputter == "highstate":
        return _shortened(_failed_states(states, quote))
    value, status = unpack_value(result.value), f"Exit status {result.retcode}"
    if isinstance(value, list) and result.outputter == "highstate":
        return _shortened("\n".join(map(str, value)))
    if isinstance(value, str) and (value.startswith("ERROR: ") or result.retcode == 255):
        return _shortened(value.removeprefix("ERROR: ") or status)
    if isinstance(value, dict):
        if isinstance(run := value.get("data"), dict) and len(run) == 1:  # an orchestration
            steps = read_states(pack(*run.values()))
            return _shortened(_failed_states(steps, quote) if steps else str(*run.values()))
        value = value.get("comment") or value.get("stderr") or value
    # The end of a command's output usually holds the error.
    return f"{status}: {str(value).strip()[-MAX_CAUSE // 2 :]}" if quote and value else status


def _failed_states(states: dict[str, StateResult], quote: bool) -> str:
    failed = [(tag, state) for tag, state in states.items() if state.result is False]
    failed.sort(key=lambda item: item[1].order if isinstance(item[1].order, int) else 0)
    # The states that only followed a failed requisite add nothing to its cause.
    first = [item for item in failed if "requisite failed" not in str(item[1].comment)] or failed
    lines = [_failed_state(tag, state, quote) for tag, state in first[:_NAMED_FAILURES]]
    more = [f"and {len(failed) - len(lines)} more failed"] if len(failed) > len(lines) else []
    return "\n".join(lines + more) or "It ran no states."


def _failed_state(tag: str, state: StateResult, quote: bool) -> str:
    text = str(state.comment) if tag.startswith("no_|-") else f"{state_id(tag)}: {state.comment}"
    ending = _command_ending(state, quote) if tag.startswith("cmd_|-") else ""
    return text[: MAX_CAUSE // 2 - len(ending)] + ending


def _command_ending(state: StateResult, quote: bool) -> str:
    """A command's comment says only that it ran."""
    try:
        ran: _Command = unpack(bytes(state.changes), _Command)
    except LinkError:  # it did not run, or `no_log` hides it
        return ""
    last = ran.stderr.strip().rpartition("\n")[2] if quote else ""
    if not last or last in str(state.comment):
        return f" (exit status {ran.retcode})"
    # The job's own secrets are masked already. A program may print a URL that it read elsewhere.
    return f" (exit status {ran.retcode}: {hide_logins(last)[:_LONGEST_QUOTE]})"


def _shortened(text: str) -> str:
    return text if len(text) <= MAX_CAUSE else f"{text[: MAX_CAUSE - 3]}..."
