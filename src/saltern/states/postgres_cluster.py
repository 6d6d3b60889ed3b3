"""Debian's PostgreSQL clusters."""

import os

from saltern.errors import StateError
from saltern.host.process import which
from saltern.modules.postgres import clusters
from saltern.modules.postgres.clusters import Settings
from saltern.registry import Context, state
from saltern.registry.legacy import Plan
from saltern.states._postgres import one_step, plan_creation
from saltern.states._readiness import once_ready


@state("postgres_cluster.present")
def present(ctx: Context, version: str, name: str, settings: Settings) -> Plan:
    """Keep a cluster. One that exists with another `port` or `datadir` fails the state.

    Example:
        reports:
          postgres_cluster.present:
            - version: '15'
            - port: 5433
    """
    cluster = f"{version}/{name}"

    def create() -> None:
        clusters.cluster_create(ctx, version, name, settings=settings)

    def plan() -> Plan:
        found = clusters.describe_clusters().get(cluster)
        if found is None:
            return plan_creation("Cluster", cluster, create)
        datadir = settings.datadir and os.path.normpath(settings.datadir)
        for key, wanted in (("port", settings.port), ("datadir", datadir)):
            if wanted and wanted != found[key]:
                raise StateError(f"Cluster {cluster} has the {key} {found[key]}, not {wanted}")
        return Plan(comment=f"Cluster {cluster} is already present")

    return once_ready(plan, f"Cluster {cluster} is set to be created")


@state("postgres_cluster.absent")
def absent(ctx: Context, version: str, name: str) -> Plan:
    """Stop a cluster and delete it, with all its data.

    Example:
        reports:
          postgres_cluster.absent:
            - version: '15'
    """
    cluster = f"{version}/{name}"
    if not which("pg_lsclusters") or not clusters.cluster_exists(ctx, version, name):
        return Plan(comment=f"Cluster {cluster} is not present, so it cannot be removed")
    return one_step(
        f"Cluster {cluster} is set to be removed",
        f"Cluster {cluster} has been removed",
        {name: "Absent"},
        lambda: clusters.cluster_remove(ctx, version, name, stop=True),
    )
