"""A network device's RPM or SLA probes, through NAPALM."""

from saltern.modules.net.candidate import load_driver_template
from saltern.modules.proxy.access import Reply, napalm_call
from saltern.registry import Context, execution
from saltern.registry.types import Table


@execution("probes.config", effect="reads", on="device")
def config(ctx: Context) -> Reply:
    """Describe the probes and their tests.

    Example: salt edge1 probes.config
    """
    return napalm_call(ctx, "get_probes_config")


@execution("probes.results", effect="reads", on="device")
def results(ctx: Context) -> Reply:
    """Give what the probes have measured.

    Example: salt edge1 probes.results
    """
    return napalm_call(ctx, "get_probes_results")


@execution("probes.set_probes", effect="writes", on="device")
def set_probes(ctx: Context, probes: Table, test: bool = False, commit: bool = True) -> Reply:
    """Add or change probes, described as `probes.config` gives them.

    `test` and `commit` are as for `net.load_config`.

    Example: salt edge1 probes.set_probes '{up: {dns: {target: 192.0.2.7}}}'
    """
    return load_driver_template(ctx, "set_probes", test, commit, probes=probes)


@execution("probes.delete_probes", effect="writes", on="device")
def delete_probes(ctx: Context, probes: Table, test: bool = False, commit: bool = True) -> Reply:
    """Remove probes or their tests.

    `test` and `commit` are as for `net.load_config`.

    Example: salt edge1 probes.delete_probes '{up: {dns: {}}}'
    """
    return load_driver_template(ctx, "delete_probes", test, commit, probes=probes)


@execution("probes.schedule_probes", effect="writes", on="device")
def schedule_probes(ctx: Context, probes: Table, test: bool = False, commit: bool = True) -> Reply:
    """Start probes, on devices where setting them does not.

    `test` and `commit` are as for `net.load_config`.

    Example: salt edge1 probes.schedule_probes '{up: {dns: {}}}'
    """
    return load_driver_template(ctx, "schedule_probes", test, commit, probes=probes)
