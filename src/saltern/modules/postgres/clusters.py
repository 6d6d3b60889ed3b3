"""Debian's clusters: several servers on one host, each named by a version and a word."""

from typing import Any

from saltern.host.inputs import operand
from saltern.host.process import run
from saltern.host.readiness import find_tool
from saltern.registry import ArgumentGroup, Context, execution


class Settings(ArgumentGroup, frozen=True, kw_only=True):
    port: int | None = None
    locale: str | None = None
    encoding: str | None = None
    datadir: str | None = None
    allow_group_access: bool = False
    data_checksums: bool = False
    wal_segsize: int | None = None


@execution("postgres.cluster_list", effect="reads")
def cluster_list(ctx: Context, verbose: bool = False) -> list[str] | dict[str, dict[str, Any]]:
    """List the clusters as VERSION/NAME or, with `verbose`, describe them.

    Example: salt db01 postgres.cluster_list verbose=True
    """
    clusters = describe_clusters()
    return clusters if verbose else list(clusters)


@execution("postgres.cluster_exists", effect="reads")
def cluster_exists(ctx: Context, version: str, name: str = "main") -> bool:
    """Tell whether a cluster exists.

    Example: salt db01 postgres.cluster_exists 15 main
    """
    return f"{version}/{name}" in describe_clusters()


@execution("postgres.cluster_create", effect="writes")
def cluster_create(ctx: Context, version: str, name: str = "main", *, settings: Settings) -> bool:
    """Create a cluster, without starting it.

    Example: salt db01 postgres.cluster_create 15 reports port=5433
    """
    own = [f"--{key}={value}" for key, value in _given(settings, "port locale encoding datadir")]
    for_initdb = [f"--{key}" for key, _ in _given(settings, "allow_group_access data_checksums")]
    for_initdb += [f"--{key}={value}" for key, value in _given(settings, "wal_segsize")]
    argv = [find_tool("pg_createcluster"), *own, *_operands(version, name), "--", *for_initdb]
    run(argv, cwd="/", check=True)
    return True


@execution("postgres.cluster_remove", effect="writes")
def cluster_remove(ctx: Context, version: str, name: str = "main", stop: bool = False) -> bool:
    """Delete a cluster and its data. `stop` stops it first.

    Example: salt db01 postgres.cluster_remove 15 reports stop=True
    """
    options = ["--stop"] if stop else []
    run([find_tool("pg_dropcluster"), *options, *_operands(version, name)], cwd="/", check=True)
    return True


def describe_clusters() -> dict[str, dict[str, Any]]:
    listing = run([find_tool("pg_lsclusters"), "--no-header"], cwd="/", check=True).stdout
    clusters = {}
    for line in listing.splitlines():
        version, name, port, status, user, paths = line.split(None, 5)
        datadir, _, log = paths.rpartition(" ")
        clusters[f"{version}/{name}"] = {
            "port": int(port),
            "status": status,
            "user": user,
            "datadir": datadir.strip(),
            "log": log,
        }
    return clusters


def _given(settings: Settings, names: str) -> list[tuple[str, object]]:
    values = ((name.replace("_", "-"), getattr(settings, name)) for name in names.split())
    return [(option, value) for option, value in values if value]


def _operands(version: str, name: str) -> list[str]:
    return [operand(version, "version"), operand(name, "cluster name")]
