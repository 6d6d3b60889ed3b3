"""Plans, for whoever approves them: each host's from `state.plan`, or all from `jobs.plan`."""

from collections.abc import Iterator
from typing import Any

from saltern.output import nested
from saltern.output.preview import MALFORMED, paint_diff, section
from saltern.output.style import CYAN, GREEN, LIGHT_YELLOW, RED, Style
from saltern.output.values import shown, shown_inline


def render(data: Any, style: Style) -> str:
    try:
        if isinstance(data.get("groups"), list):
            return "\n".join(_whole(data, style))
        return "\n".join(line for host in data for line in _host(host, data[host], style))
    except MALFORMED:
        return nested.render(data, style)


def _host(host: Any, plan: Any, style: Style) -> Iterator[str]:
    yield style.paint(CYAN, f"{shown_inline(host)}:")
    yield from _states(plan, style)
    yield f"  Apply it by {shown_inline(plan['expires'])} with: {_command(plan)}"


def _whole(plan: Any, style: Style) -> Iterator[str]:
    for group in plan["groups"]:
        title, hosts, _ = section("Plan", group["hosts"], "")
        yield style.paint(CYAN, f"{title}: {hosts}")
        yield from (*_states(group, style), "")
    for host, cause in plan["no_plan"].items():
        yield style.paint(RED, shown_inline(f"No plan on {host}: {cause}"))
    yield shown_inline(f"Made by {plan['user']}. It expires at {plan['expires']}.")
    for job in plan["applied"]:
        title, hosts, _ = section(f"Applied by {job['user']} in {job['jid']}", job["hosts"], "")
        yield shown_inline(f"{title}: {hosts or 'none'}")


def _states(plan: Any, style: Style) -> Iterator[str]:
    for tag, state in plan["states"].items():
        parts = tag.split("_|-")
        is_firm = state["mark"] == "planned"
        colour = RED if state["result"] is False else GREEN if is_firm else LIGHT_YELLOW
        label = f"{'~' if is_firm else '?'} {parts[0]}.{parts[-1]}: {state['__id__']}"
        name = f" ({state['name']})" if state["name"] != state["__id__"] else ""
        yield "  " + style.paint(colour, shown_inline(label + name))
        if not is_firm:
            yield shown_inline(f"      {state['mark']}: {state['reason']}")
        yield from (f"      {line}" for line in shown(state["comment"]).splitlines())
        yield from (f"    {line}" for line in _changes(state["changes"], style))
        for path, text in state.get("new_files", {}).items():
            yield shown_inline(f"      === {path}")
            yield from (f"    {paint_diff(f'+{line}', style)}" for line in shown(text).splitlines())
    counts = (f"{count} {kind}" for kind, count in plan["summary"].items() if count)
    yield "  " + shown_inline(", ".join(counts))


def _changes(changes: Any, style: Style) -> Iterator[str]:
    if isinstance(changes, dict) and isinstance(diff := changes.get("diff"), str):
        yield from (paint_diff(line, style) for line in shown(diff).splitlines())
        changes = {key: value for key, value in changes.items() if key != "diff"}
    if changes:
        yield from nested.render(changes, style, 2).splitlines()[isinstance(changes, dict) :]


def _command(plan: Any) -> str:
    return shown_inline(f"state.apply plan={plan['plan']}")
