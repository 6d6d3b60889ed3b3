"""Membership of a RabbitMQ cluster."""

import re

from saltern.registry import Change, Plan, ReadContext, Step, state
from saltern.states._rabbitmq import Broker
from saltern.states._readiness import once_ready


@state("rabbitmq_cluster.joined", "rabbitmq_cluster.join")
def joined(
    ctx: ReadContext,
    name: str,
    host: str,
    user: str = "rabbit",
    ram_node: bool | None = None,
    runas: str | None = None,
) -> Plan:
    """Keep this node in the cluster of the node `user`@`host`. Joining deletes this node's data.

    Example:
        cluster:
          rabbitmq_cluster.joined:
            - host: mq01
    """
    broker, node = Broker(ctx, runas), f"{user}@{host}"
    changes = {"old": "", "new": node}
    predicted = Change(f"Node is set to join cluster {node}", changes)

    def plan() -> Plan:
        status, _ = broker.ask("cluster_status")
        # The cluster's name is some node's with its domain, and mq1 must not pass for mq10.
        if re.search(rf"(?m)^{re.escape(node)}$", status):
            return Plan(comment="Already in cluster")
        # No `expect`: the report holds figures that change by themselves.
        call = broker.call("join_cluster", host, user, ram_node)
        done = Change(f"Clustering node with {node}", changes)
        return Plan([Step(op=call, predicted=predicted, done=done)])

    return once_ready(plan, predicted.comment)
