"""The report of a state run: each state, then a summary."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from saltern.output import nested
from saltern.output.style import CYAN, GREEN, LIGHT_RED, LIGHT_YELLOW, RED, Style
from saltern.output.values import as_text, shown, shown_inline

_MARGIN = " " * 14
_NESTED_RUNS = ("state.orch", "state.orchestrate", "state.sls")


class _State(Struct, frozen=True):
    id: str
    name: str
    function: str
    result: bool | None
    changed: bool
    changes: str  # laid out
    warnings: list[str]
    fields: dict[str, Any]

    @property
    def colour(self) -> str:
        if self.result:
            return CYAN if self.changed else GREEN
        return LIGHT_YELLOW if self.result is None else RED


def render(data: Any, style: Style) -> str:
    return _hosts(data, replace(style, failed=False), level=1)


def _hosts(data: Any, style: Style, level: int) -> str:
    data = _unwrapped(data)
    if not isinstance(data, dict):
        return nested.render(data, style) if isinstance(data, list) else shown(data)
    return "\n".join(_host(host, value, style, level)[0] for host, value in data.items())


def _unwrapped(data: Any) -> Any:
    """Take the hosts out of the envelopes that an orchestration's result comes in."""
    if not isinstance(data, dict):
        return data
    # A minion may be called "return" or "data" too.
    for envelope in ("return", "data"):
        inner = data.get(envelope)
        if isinstance(inner, dict) and inner and not _is_run(inner):
            return _unwrapped(inner)
    if len(data) == 1:
        (job,) = data.values()
        if isinstance(job, dict) and {"jid", "fun", "return"} <= job.keys():
            return _unwrapped(job["return"])
    if "retcode" in data and any(str(host).endswith("_master") for host in data):
        return {host: value for host, value in data.items() if host != "retcode"}
    return data


def _is_run(value: Any) -> bool:
    return isinstance(value, dict) and all(
        isinstance(fields, dict) and "result" in fields for fields in value.values()
    )


def _host(host: Any, value: Any, style: Style, level: int) -> tuple[str, bool]:
    """Lay out one host's result, and say whether it changed anything."""
    name = shown_inline(host)
    if isinstance(value, str | int):
        colour, changed = CYAN, True
        lines = [style.paint(GREEN, f"    {shown(line)}") for line in str(value).splitlines()]
    elif isinstance(value, list):
        colour, changed = LIGHT_RED, False
        lines = ["    " + style.paint(colour, "Data failed to compile:")]
        lines += [style.paint(colour, f"----------\n    {shown(error)}") for error in value]
    elif _is_run(value):
        ordered = sorted(value.items(), key=lambda item: _number(item[1].get("__run_num__")))
        states = [_read(key, fields, style, level) for key, fields in ordered]
        unsettled = [state.colour for state in states if not state.result]
        colour, changed = (unsettled or [GREEN])[-1], any(state.changed for state in states)
        lines = list(_report(name, states, style))
    else:
        return nested.render({host: value}, style), False
    return "\n".join([style.paint(colour, f"{name}:"), *lines]), changed


def _number(value: Any) -> float:
    try:
        return float(value.removesuffix(" ms") if isinstance(value, str) else value)
    except (TypeError, ValueError, OverflowError):
        return 0


def _read(key: Any, fields: dict[str, Any], style: Style, level: int) -> _State:
    module, _, rest = shown(key).partition("_|-")
    state_id, _, rest = rest.partition("_|-")
    name, _, function = rest.rpartition("_|-")
    if style.state_output.lower().endswith("_id"):
        name = state_id
    result = None if fields["result"] is None else bool(fields["result"])
    changed, changes = _changes(fields, style, level)
    warnings = fields.get("warnings") or []
    warnings = [shown(each) for each in (warnings if isinstance(warnings, list) else [warnings])]
    full_name = f"{module}.{function}"
    return _State(state_id, name, full_name, result, changed, changes, warnings, fields)


def _changes(fields: dict[str, Any], style: Style, level: int) -> tuple[bool, str]:
    changes = fields.get("changes")
    if not changes:
        return False, ""
    if not isinstance(changes, dict):
        return True, f"Invalid Changes data: {shown(changes)}"
    if fields.get("name") in _NESTED_RUNS and "return" in changes:
        margin = _MARGIN * level
        return True, margin + _indented(_hosts(changes, style, level + 1), margin)
    if changes.get("out") == "highstate" and isinstance(changes.get("ret"), dict):
        hosts = [_host(host, value, style, 1) for host, value in changes["ret"].items()]
        text = "".join(_indented(report, _MARGIN) for report, _ in hosts)
        return any(changed for _, changed in hosts), text
    return True, "\n" + nested.render(changes, style, len(_MARGIN)).rstrip()


def _indented(text: str, margin: str) -> str:
    return f"\n{text}".replace("\n", f"\n{margin}")


def _report(host: str, states: list[_State], style: Style) -> Iterator[str]:
    for state in states:
        form = _form(state, style)
        if form == "full":
            yield from _full(state, style)
        elif form == "terse":
            yield _terse(state, style)
    yield from _summary(host, states, style)


def _form(state: _State, style: Style) -> str:
    """How much to say of a state: "full", "terse" or "none"."""
    clean = state.result and not state.changed
    if clean and (style.state_output_diff or not style.state_verbose):
        return "none"
    mode = style.state_output.lower().removesuffix("_id")
    if mode == "filter" and str(state.result) in style.state_output_terse:
        return "terse"
    if mode == "filter" and str(state.result) in style.state_output_exclude:
        return "none"
    shortened = {"terse": True, "mixed": state.result is not False, "changes": clean}
    return "terse" if shortened.get(mode) else "full"


def _timing(state: _State, style: Style) -> dict[str, str]:
    if not style.state_output_profile or "start_time" not in state.fields:
        return {}
    started, duration = state.fields["start_time"], shown(state.fields.get("duration", ""))
    return {"Started": shown(started), "Duration": duration and f"{duration} ms"}


def _terse(state: _State, style: Style) -> str:
    passed = "Changed" if state.fields.get("changes") else "Clean"
    verdict = {True: passed, False: "Failed", None: "Differs"}[state.result]
    parts = {"Name": state.name, "Function": state.function, "Result": verdict}
    line = " - ".join(f"{label}: {text}" for label, text in (parts | _timing(state, style)).items())
    warnings = "\n".join(["Warnings:", *state.warnings])
    lead = style.paint(LIGHT_RED, warnings) if state.warnings else ""
    return f"{lead} {style.paint(state.colour, f' {line}')}"


def _full(state: _State, style: Style) -> Iterator[str]:
    colour = state.colour
    parts = {"ID": state.id, "Function": state.function}
    if state.name != state.id:
        parts["Name"] = state.name
    parts |= {"Result": str(state.result), "Comment": _comment(state.fields)}
    yield style.paint(colour, "----------")
    for label, text in (parts | _timing(state, style)).items():
        yield "    " + style.paint(colour, f"{label:>8}: {text}")
    yield style.paint(colour, f"     Changes:   {state.changes}")
    if state.warnings:
        from textwrap import fill

        joined = "\n".join(state.warnings)
        wrapped = fill(joined, 80, initial_indent=_MARGIN, subsequent_indent=_MARGIN)
        yield "   " + style.paint(LIGHT_RED, f" Warnings: {wrapped.lstrip()}")


def _comment(fields: dict[str, Any]) -> str:
    comment = as_text(fields.get("comment", "")).strip().replace("\n", f"\n{_MARGIN}")
    data = fields.get("data", [])
    if isinstance(data, dict):
        comment += "".join(f"\n\t\t{key}: {value}" for key, value in data.items())
    else:
        comment += "".join(f" {item}" for item in (data if isinstance(data, list) else [data]))
    return shown(comment)


def _summary(host: str, states: list[_State], style: Style) -> Iterator[str]:
    results = Counter(state.result for state in states)
    warned = sum(_form(state, style) == "full" for state in states if state.warnings)
    changed = sum(state.changed for state in states)
    succeeded, failed = results[True] + results[None], results[False]
    digits = len(str(max(warned, *results.values()))) if states else 0
    width = len("Succeeded: ") + digits

    def count(colour: str, label: str, number: float) -> str:
        return style.paint(colour, f"{label}: {number:>{width - len(label) - 2}}")

    notes = [style.paint(LIGHT_YELLOW, f"unchanged={results[None]}")] if results[None] else []
    notes += [style.paint(GREEN, f"changed={changed}")] if changed else []
    failure_colour = RED if failed else CYAN
    yield style.paint(CYAN, f"\nSummary for {host}\n{'-' * width}")
    yield count(GREEN, "Succeeded", succeeded) + (f" ({', '.join(notes)})" if notes else "")
    yield count(failure_colour, "Failed", failed)
    if style.state_output_pct and states:
        yield count(GREEN, "Success %", round(succeeded / len(states) * 100, 2))
        yield count(failure_colour, "Failure %", round(failed / len(states) * 100, 2))
    if warned:
        yield count(LIGHT_RED, "Warnings", warned)
    yield style.paint(CYAN, f"{'-' * width}\nTotal states run: {len(states):>{width - 7}}")
    if style.state_output_profile:
        total = _run_time(states)
        amount, unit = (total / 1000, "s") if total > 999 else (total, "ms")
        yield style.paint(CYAN, f"Total run time: {amount:>{width - 5}.3f} {unit}")


def _run_time(states: list[_State]) -> float:
    """In milliseconds. Of the states that ran in parallel, only the longest counts."""
    times = [(_number(s.fields.get("duration")), "__parallel__" in s.fields) for s in states]
    longest = max((time for time, parallel in times if parallel), default=0)
    return sum(time for time, parallel in times if not parallel) + longest
