"""The states of alternatives."""

from saltern.errors import StateError
from saltern.modules.alternatives import functions as alternatives
from saltern.modules.alternatives.provider import provider
from saltern.registry import Change, Context, state
from saltern.registry.legacy import Plan
from saltern.states.file.steps import Action, Discovery


@state("alternatives.install")
def install(ctx: Context, name: str, link: str, path: str, priority: int) -> Plan:
    """Keep `path` registered as something that `link` may lead to. An old priority stays.

    Example:
        editor:
          alternatives.install:
            - link: /usr/bin/editor
            - path: /usr/bin/emacs
            - priority: 50
    """
    if alternatives.check_exists(ctx, name, path):
        return Plan(comment=f"Alternative {path} for {name} is already registered")

    def register() -> Change:
        alternatives.install(ctx, name, link, path, priority)
        changes = {"name": name, "link": link, "path": path, "priority": priority}
        rank = f"with priority {priority}"
        if alternatives.check_installed(ctx, name, path):
            return Change(f"Alternative for {name} set to path {path} {rank}", changes)
        comment = f"Alternative {path} for {name} registered {rank} and not set to default"
        return Change(comment, changes)

    predicted = Change(f"Alternative will be set for {name} to {path} with priority {priority}")
    return Plan([Discovery(predicted, register)])


@state("alternatives.remove")
def remove(ctx: Context, name: str, path: str) -> Plan:
    """Keep a path unregistered.

    Example:
        editor:
          alternatives.remove:
            - path: /bin/nano
    """
    if not alternatives.check_exists(ctx, name, path):
        return Plan(comment=f"Alternative {path} for {name} is not registered")

    def unregister() -> Change:
        alternatives.remove(ctx, name, path)
        current = alternatives.show_current(ctx, name) or None
        sequel = f". Falling back to path {current}" if current else ""
        return Change(f"Alternative for {name} removed{sequel}", {"path": current})

    return Plan([Discovery(Change(f"Alternative for {name} will be removed"), unregister)])


@state("alternatives.set")
def set_(ctx: Context, name: str, path: str) -> Plan:
    """Keep a registered path chosen, whatever the priorities.

    Example:
        editor:
          alternatives.set:
            - path: /usr/bin/vim.basic
    """
    if alternatives.check_installed(ctx, name, path):
        return Plan(comment=f"Alternative for {name} already set to {path}")

    def choose() -> None:
        if not alternatives.check_exists(ctx, name, path):
            raise StateError(f"Alternative {path} for {name} doesn't exist")
        alternatives.set_(ctx, name, path)

    predicted = Change(f"Alternative for {name} will be set to path {path}")
    done = Change(f"Alternative for {name} set to path {path}", {"path": path})
    return Plan([Action(predicted, done, choose)])


@state("alternatives.auto")
def auto(ctx: Context, name: str) -> Plan:
    """Keep the highest priority choosing.

    Example:
        editor:
          alternatives.auto: []
    """
    if provider(ctx).choices(name).is_auto:
        return Plan(comment=f"{name} already in auto mode")

    def release() -> Change:
        return Change(f"{name} put in auto mode", {"result": alternatives.auto(ctx, name)})

    return Plan([Discovery(Change(f"{name} will be put in auto mode"), release)])
