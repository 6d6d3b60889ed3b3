"""The states of alternatives."""

from typing import Any

from saltern.modules.alternatives.provider import parse_display
from saltern.ops import Call
from saltern.registry import Change, Plan, ReadContext, Step, blocked, reporter, state
from saltern.registry.types import AbsolutePath
from saltern.states._calls import ask


@state("alternatives.install")
def install(
    ctx: ReadContext, name: str, link: AbsolutePath, path: AbsolutePath, priority: int
) -> Plan:
    """Keep `path` registered as something that `link` may lead to. An old priority stays.

    Example:
        editor:
          alternatives.install:
            - link: /usr/bin/editor
            - path: /usr/bin/emacs
            - priority: 50
    """
    exists = Call.of("alternatives.check_exists", name, path)
    if answer := ask(ctx, exists):
        return Plan(comment=f"Alternative {path} for {name} is already registered")
    step = Step(
        op=Call.of("alternatives.install", name, link, path, priority),
        expect=exists.answering(answer),
        predicted=Change(f"Alternative will be set for {name} to {path} with priority {priority}"),
        done=_registered(name, link, path, priority),
    )
    return Plan([step])


@reporter
def _registered(
    ctx: ReadContext, output: Any, name: str, link: str, path: str, priority: int
) -> Change:
    changes = {"name": name, "link": link, "path": path, "priority": priority}
    rank = f"with priority {priority}"
    if ctx.call("alternatives.show_current", name) == path:
        return Change(f"Alternative for {name} set to path {path} {rank}", changes)
    if not ctx.call("alternatives.check_exists", name, path):
        return Change(f"Alternative for {name} not installed: {output}", result=False)
    comment = f"Alternative {path} for {name} registered {rank} and not set to default"
    return Change(comment, changes)


@state("alternatives.remove")
def remove(ctx: ReadContext, name: str, path: AbsolutePath) -> Plan:
    """Keep a path unregistered.

    Example:
        editor:
          alternatives.remove:
            - path: /bin/nano
    """
    exists = Call.of("alternatives.check_exists", name, path)
    if not (answer := ask(ctx, exists)):
        return Plan(comment=f"Alternative {path} for {name} is not registered")
    step = Step(
        op=Call.of("alternatives.remove", name, path),
        expect=exists.answering(answer),
        predicted=Change(f"Alternative for {name} will be removed"),
        done=_unregistered(name, path),
    )
    return Plan([step])


@reporter
def _unregistered(ctx: ReadContext, output: Any, name: str, path: str) -> Change:
    if ctx.call("alternatives.check_exists", name, path):
        return Change(f"Alternative for {name} not removed: {output}", result=False)
    current = ctx.call("alternatives.show_current", name) or None
    fallback = f". Falling back to path {current}" if current else ""
    return Change(f"Alternative for {name} removed{fallback}", {"path": current})


@state("alternatives.set")
def set_(ctx: ReadContext, name: str, path: AbsolutePath) -> Plan:
    """Keep a registered path chosen, whatever the priorities.

    Example:
        editor:
          alternatives.set:
            - path: /usr/bin/vim.basic
    """
    current = Call.of("alternatives.show_current", name)
    if (answer := ask(ctx, current)) == path:
        return Plan(comment=f"Alternative for {name} already set to {path}")
    predicted = Change(f"Alternative for {name} will be set to path {path}")
    if not ctx.call("alternatives.check_exists", name, path):
        return Plan([blocked(predicted, f"Alternative {path} for {name} doesn't exist")])
    step = Step(
        op=Call.of("alternatives.set", name, path),
        expect=current.answering(answer),
        predicted=predicted,
        done=Change(f"Alternative for {name} set to path {path}", {"path": path}),
    )
    return Plan([step])


@state("alternatives.auto")
def auto(ctx: ReadContext, name: str) -> Plan:
    """Keep the highest priority choosing.

    Example:
        editor:
          alternatives.auto: []
    """
    display = Call.of("alternatives.display", name)
    if parse_display(answer := ask(ctx, display)).is_auto:
        return Plan(comment=f"{name} already in auto mode")
    step = Step(
        op=Call.of("alternatives.auto", name),
        expect=display.answering(answer),
        predicted=Change(f"{name} will be put in auto mode"),
        done=_automatic(name),
    )
    return Plan([step])


@reporter
def _automatic(ctx: ReadContext, output: Any, name: str) -> Change:
    return Change(f"{name} put in auto mode", {"result": output})
