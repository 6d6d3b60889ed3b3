"""Debian's PostgreSQL clusters."""

from saltern.errors import StateError
from saltern.host import paths
from saltern.host.readiness import NotReadyError
from saltern.modules.postgres.clusters import Settings
from saltern.ops import Call
from saltern.registry import Plan, ReadContext, state
from saltern.states._calls import one_step
from saltern.states._postgres import plan_creation
from saltern.states._readiness import once_ready


@state("postgres_cluster.present")
def present(ctx: ReadContext, version: str, name: str, settings: Settings) -> Plan:
    """Keep a cluster. One that exists with another `port` or `datadir` fails the state.

    Example:
        reports:
          postgres_cluster.present:
            - version: '15'
            - port: 5433
    """
    cluster = f"{version}/{name}"

    def plan() -> Plan:
        exists = ctx.call("postgres.cluster_exists", version, name)
        if not exists:
            given = settings.given()
            create = Call.of("postgres.cluster_create", version=version, name=name, **given)
            seen = Call.of("postgres.cluster_exists", version, name).answering(exists)
            return plan_creation("Cluster", cluster, create, seen)
        datadir = settings.datadir and paths.normpath(settings.datadir)
        if settings.port or datadir:
            found = ctx.call("postgres.cluster_list", verbose=True)[cluster]
            for key, wanted in (("port", settings.port), ("datadir", datadir)):
                if wanted and wanted != found[key]:
                    raise StateError(f"Cluster {cluster} has the {key} {found[key]}, not {wanted}")
        return Plan(comment=f"Cluster {cluster} is already present")

    return once_ready(plan, f"Cluster {cluster} is set to be created")


@state("postgres_cluster.absent")
def absent(ctx: ReadContext, version: str, name: str) -> Plan:
    """Stop a cluster and delete it, with all its data.

    Example:
        reports:
          postgres_cluster.absent:
            - version: '15'
    """
    cluster = f"{version}/{name}"
    try:
        exists = ctx.call("postgres.cluster_exists", version, name)
    except NotReadyError:  # PostgreSQL is not installed
        exists = False
    if not exists:
        return Plan(comment=f"Cluster {cluster} is not present, so it cannot be removed")
    return one_step(
        Call.of("postgres.cluster_remove", version, name, True),
        Call.of("postgres.cluster_exists", version, name).answering(exists),
        f"Cluster {cluster} is set to be removed",
        f"Cluster {cluster} has been removed",
        {name: "Absent"},
    )
