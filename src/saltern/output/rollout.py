"""A rollout, for people: its waves, the hosts that failed, and how it stands."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from saltern.output import nested
from saltern.output.style import GREEN, LIGHT_YELLOW, RED, Style
from saltern.output.values import shown_inline

_NAMED_IN_A_WAVE = 6
_CAUSES_IN_A_WAVE = 10
_COLOURS = {"done": GREEN, "halted": RED, "refused": RED}


def render(data: Any, style: Style) -> str:
    try:
        return "\n".join(_lines(data, style))
    except (KeyError, TypeError, AttributeError):  # it was chosen for some other value
        return nested.render(data, style)


def _lines(data: dict[str, Any], style: Style) -> Iterator[str]:
    state, hosts = data["state"], data["hosts"]
    heading = f"Rollout {data['id']} on {data['target']}: {state}"
    yield style.paint(_COLOURS.get(state, LIGHT_YELLOW), shown_inline(heading))
    if state != "halted":  # whose hosts give the cause
        yield from (f"  {shown_inline(line)}" for line in data["cause"].splitlines())
    for number, wave in enumerate(data["waves"], 1):
        counts = Counter(hosts[name]["state"].replace("_", " ") for name in wave)
        names = ", ".join(wave[:_NAMED_IN_A_WAVE]) + (", ..." if wave[_NAMED_IN_A_WAVE:] else "")
        line = f"Wave {number} ({names}): {', '.join(f'{n} {each}' for each, n in counts.items())}"
        if number == data["wave"] and data["soak_until"]:
            line += f", soaking until {data['soak_until']}"
        yield f"  {shown_inline(line)}"
        yield from _causes([(name, hosts[name]) for name in wave if "cause" in hosts[name]], style)
    pinned = sum("pin" in host for host in hosts.values())
    if pinned and not data["step"]:
        yield (
            f"{pinned} of its hosts stay pinned until the next rollout, or until: "
            f"salt-run rollout.release {shown_inline(data['id'])}"
        )


def _causes(failed: list[tuple[str, dict[str, Any]]], style: Style) -> Iterator[str]:
    for name, host in failed[:_CAUSES_IN_A_WAVE]:
        for number, line in enumerate(f"{name}: {host['cause']}".splitlines()):
            yield style.paint(RED, ("      " if number else "    ") + shown_inline(line))
    if more := len(failed[_CAUSES_IN_A_WAVE:]):
        yield f"    and {more} more (--out=json lists them all)"
