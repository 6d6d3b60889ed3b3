"""A network device's SNMP settings, through NAPALM."""

from typing import Any

from saltern.modules.net.candidate import load_driver_template
from saltern.modules.proxy.access import Reply, napalm_call
from saltern.registry import Context, execution
from saltern.registry.types import Table


@execution("snmp.config", effect="reads", on="device")
def config(ctx: Context) -> Reply:
    """Give the chassis ID, communities, contact and location.

    Example: salt edge1 snmp.config
    """
    return napalm_call(ctx, "get_snmp_information")


@execution("snmp.update_config", effect="writes", on="device")
def update_config(
    ctx: Context,
    chassis_id: str | None = None,
    community: Table | None = None,
    contact: str | None = None,
    location: str | None = None,
    test: bool = False,
    commit: bool = True,
) -> Reply:
    """Add or change settings. `community` maps each name to its `mode` (ro or rw) and `acl`.

    `test` and `commit` are as for `net.load_config`.

    Example: salt edge1 snmp.update_config location=Paris
    """
    return load_driver_template(
        ctx, "snmp_config", test, commit, **_settings(chassis_id, community, contact, location)
    )


@execution("snmp.remove_config", effect="writes", on="device")
def remove_config(
    ctx: Context,
    chassis_id: str | None = None,
    community: Table | None = None,
    contact: str | None = None,
    location: str | None = None,
    test: bool = False,
    commit: bool = True,
) -> Reply:
    """Remove the given settings and communities.

    `test` and `commit` are as for `net.load_config`.

    Example: salt edge1 snmp.remove_config location=Paris
    """
    return load_driver_template(
        ctx,
        "delete_snmp_config",
        test,
        commit,
        **_settings(chassis_id, community, contact, location),
    )


def _settings(*values: Any) -> dict[str, Any]:
    """The templates ask whether a variable is defined."""
    names = ("chassis_id", "community", "contact", "location")
    return {name: value for name, value in zip(names, values, strict=True) if value}
