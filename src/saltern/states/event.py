"""States that send an event to the master's bus."""

from typing import Any

from saltern.errors import StateError
from saltern.registry import Change, Context, state
from saltern.registry.legacy import Plan
from saltern.states.file.steps import Action


@state("event.send", "event.fire_master", "event.mod_watch", on="minion")
def send(
    ctx: Context,
    name: str,
    data: Any = None,
    preload: Any = None,
    with_env: Any = False,
    with_grains: Any = False,
    with_pillar: Any = False,
    show_changed: bool = True,
    sfun: str | None = None,
    **values: Any,
) -> Plan:
    """Send an event with the tag `name` in every run. Further arguments join `data`.

    With `show_changed: False` it reports no changes, and so sets off no requisite.

    Example:
        deploy/finished:
          event.send:
            - data: {version: '1.4'}
    """

    def fire() -> None:
        wanted = (preload, with_env, with_grains, with_pillar)
        if not ctx.call("event.send", name, data, *wanted, **values):
            raise StateError("The event was not sent: this minion has no master")

    changes = {"tag": name, "data": data} if show_changed else {}
    predicted = Change("Event would have been fired", changes)
    return Plan([Action(predicted, Change("Event fired", changes), fire)])


@state("event.wait", on="minion")
def wait(ctx: Context, name: str, **arguments: Any) -> Plan:
    """As `event.send`, but only when a watched state has changed.

    Example:
        balancer/refresh:
          event.wait:
            - watch: [{file: /etc/nginx/nginx.conf}]
    """
    return Plan()
