"""Virtual hosts, and their queues, policies and federation upstreams."""

import json
from collections.abc import Sequence
from typing import Any

from saltern.errors import ArgumentError
from saltern.host.logins import hide_logins
from saltern.modules.rabbitmq.tools import NoVhostError, RefusedError, by_key, control, rows
from saltern.registry import ArgumentGroup, Context, execution

_UPSTREAM = "federation-upstream"


class Upstream(ArgumentGroup, frozen=True, kw_only=True):
    prefetch_count: int | None = None
    reconnect_delay: int | None = None
    ack_mode: str | None = None
    trust_user_id: bool | None = None
    exchange: str | None = None
    max_hops: int | None = None
    expires: int | None = None
    message_ttl: int | None = None
    ha_policy: str | None = None
    queue: str | None = None

    def definition(self, uri: Any) -> dict[str, Any]:
        return {"uri": uri} | {key.replace("_", "-"): value for key, value in self.given().items()}


def parse_definition(definition: Any) -> dict[str, Any]:
    try:
        parsed = json.loads(definition) if isinstance(definition, str) else definition
    except ValueError as error:
        raise ArgumentError(f"The 'definition' argument is not valid JSON: {error}") from None
    if not isinstance(parsed, dict):
        raise ArgumentError("The 'definition' argument must be a dictionary or JSON string")
    return parsed


@execution("rabbitmq.list_vhosts", effect="reads")
def list_vhosts(ctx: Context, runas: str | None = None) -> list[str]:
    """List the virtual hosts.

    Example: salt mq01 rabbitmq.list_vhosts
    """
    return sorted(row["name"] for row in rows(runas, "list_vhosts"))


@execution("rabbitmq.vhost_exists", effect="reads")
def vhost_exists(ctx: Context, name: str, runas: str | None = None) -> bool:
    """Tell whether there is such a virtual host.

    Example: salt mq01 rabbitmq.vhost_exists shop
    """
    return name in list_vhosts(ctx, runas)


@execution("rabbitmq.add_vhost", effect="writes")
def add_vhost(ctx: Context, vhost: str, runas: str | None = None) -> dict[str, str]:
    """Add a virtual host.

    Example: salt mq01 rabbitmq.add_vhost shop
    """
    return {"Added": control(runas, "add_vhost", vhost)}


@execution("rabbitmq.delete_vhost", effect="writes")
def delete_vhost(ctx: Context, vhost: str, runas: str | None = None) -> dict[str, str]:
    """Delete a virtual host, with all its queues.

    Example: salt mq01 rabbitmq.delete_vhost shop
    """
    return {"Deleted": control(runas, "delete_vhost", vhost)}


@execution("rabbitmq.list_queues", effect="reads")
def list_queues(ctx: Context, runas: str | None = None, *args: str) -> dict[str, list[str]]:
    """Give the number of messages in each queue of `/`.

    `args` name other columns to give; the first is the key.

    Example: salt mq01 rabbitmq.list_queues
    """
    return _queues("/", runas, args)


@execution("rabbitmq.list_queues_vhost", effect="reads")
def list_queues_vhost(
    ctx: Context, vhost: str, runas: str | None = None, *args: str
) -> dict[str, list[str]]:
    """Do as `rabbitmq.list_queues`, for another virtual host.

    Example: salt mq01 rabbitmq.list_queues_vhost shop
    """
    return _queues(vhost, runas, args)


def _queues(vhost: str, runas: str | None, columns: Sequence[str]) -> dict[str, list[str]]:
    listing = control(runas, "list_queues", *columns, options=["--silent", f"--vhost={vhost}"])
    return {key: values for key, *values in (line.split("\t") for line in listing.splitlines())}


@execution("rabbitmq.list_policies", effect="reads")
def list_policies(
    ctx: Context, vhost: str = "/", runas: str | None = None
) -> dict[str, dict[str, dict[str, str]]]:
    """Describe a virtual host's policies, under its name. All values are text.

    Example: salt mq01 rabbitmq.list_policies
    """
    policies = {
        name: {
            "pattern": row["pattern"],
            "apply_to": row["apply-to"],
            "definition": _json_text(row["definition"]),
            "priority": str(row["priority"]),
        }
        for name, row in by_key(rows(runas, "list_policies", vhost=vhost), "name").items()
    }
    return {vhost: policies} if policies else {}


@execution("rabbitmq.policy_exists", effect="reads")
def policy_exists(ctx: Context, vhost: str, name: str, runas: str | None = None) -> bool:
    """Tell whether a virtual host has this policy.

    Example: salt mq01 rabbitmq.policy_exists / short
    """
    try:
        return name in list_policies(ctx, vhost, runas).get(vhost, {})
    except NoVhostError:
        return False


@execution("rabbitmq.set_policy", effect="writes")
def set_policy(
    ctx: Context,
    vhost: str,
    name: str,
    pattern: str,
    definition: Any,
    priority: int | None = None,
    runas: str | None = None,
    apply_to: str | None = None,
) -> dict[str, str]:
    """Add or replace a policy. `definition` is a mapping, or JSON.

    Example: salt mq01 rabbitmq.set_policy / short '.*' '{max-length: 10}'
    """
    options = [f"--vhost={vhost}", f"--priority={priority or 0}", f"--apply-to={apply_to or 'all'}"]
    text = json.dumps(parse_definition(definition))
    return {"Set": control(runas, "set_policy", name, pattern, text, options=options)}


@execution("rabbitmq.delete_policy", effect="writes")
def delete_policy(ctx: Context, vhost: str, name: str, runas: str | None = None) -> dict[str, str]:
    """Delete a policy.

    Example: salt mq01 rabbitmq.delete_policy / short
    """
    return {"Deleted": control(runas, "clear_policy", name, options=[f"--vhost={vhost}"])}


@execution("rabbitmq.list_upstreams", effect="reads")
def list_upstreams(ctx: Context, runas: str | None = None) -> dict[str, str]:
    """Give the definition of each federation upstream of `/`, as JSON.

    Example: salt mq01 rabbitmq.list_upstreams
    """
    listed = [row for row in rows(runas, "list_parameters") if row["component"] == _UPSTREAM]
    return {name: _json_text(row["value"]) for name, row in by_key(listed, "name").items()}


@execution("rabbitmq.upstream_exists", effect="reads")
def upstream_exists(ctx: Context, name: str, runas: str | None = None) -> bool:
    """Tell whether there is such a federation upstream.

    Example: salt mq01 rabbitmq.upstream_exists paris
    """
    return name in list_upstreams(ctx, runas)


@execution("rabbitmq.set_upstream", effect="writes")
def set_upstream(
    ctx: Context, name: str, uri: Any, upstream: Upstream, runas: str | None = None
) -> bool:
    """Add or replace a federation upstream. The plugin rabbitmq_federation must be enabled.

    The other arguments are the upstream's parameters, with `_` for `-`.

    Example: salt mq01 rabbitmq.set_upstream paris amqp://mq.paris.example max_hops=2
    """
    try:
        control(runas, "set_parameter", _UPSTREAM, name, json.dumps(upstream.definition(uri)))
    except RefusedError as error:
        raise RefusedError(hide_logins(str(error))) from None
    return True


@execution("rabbitmq.delete_upstream", effect="writes")
def delete_upstream(ctx: Context, name: str, runas: str | None = None) -> bool:
    """Delete a federation upstream.

    Example: salt mq01 rabbitmq.delete_upstream paris
    """
    control(runas, "clear_parameter", _UPSTREAM, name)
    return True


def _json_text(value: Any) -> str:
    """Some versions nest a definition as text, and others as an object."""
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
