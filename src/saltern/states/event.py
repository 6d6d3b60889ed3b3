"""States that send an event to the master's bus."""

from typing import Any

from saltern.ops import Call
from saltern.registry import Change, Plan, ReadContext, Step, state
from saltern.states._sealed import sealed


@state("event.send", "event.fire_master", "event.mod_watch", on="minion")
def send(
    ctx: ReadContext,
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

    With `show_changed: False` it reports no changes, and so triggers no requisite.

    Example:
        deploy/finished:
          event.send:
            - data: {version: '1.4'}
    """
    wanted = {"with_env": with_env, "with_grains": with_grains, "with_pillar": with_pillar}
    op = Call.of("event.send", name, **{key: each for key, each in wanted.items() if each})
    changes = {"tag": name, "data": data} if show_changed else {}
    no_master = "The event was not sent: this minion has no master"
    step = Step(
        op=op.with_secrets(ctx.contents, data=data, **values),
        predicted=sealed(ctx, Change("Event would have been fired", changes)),
        done=sealed(ctx, Change("Event fired", changes), if_false=no_master),
    )
    return Plan([step])


@state("event.wait", on="minion")
def wait(ctx: ReadContext, name: str, **arguments: Any) -> Plan:
    """As `event.send`, but only when a watched state has changed.

    Example:
        balancer/refresh:
          event.wait:
            - watch: [{file: /etc/nginx/nginx.conf}]
    """
    return Plan()
