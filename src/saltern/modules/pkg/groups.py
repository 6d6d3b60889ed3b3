"""The pkg functions for groups of packages, which dnf, yum and pacman have."""

from typing import Any

from msgspec import structs

from saltern.errors import CommandError
from saltern.modules.pkg.interface import Group, HasGroups, Options
from saltern.modules.pkg.packages import Changes, platform_packages
from saltern.modules.pkg.view import installed_versions
from saltern.registry import Context, ReadContext, execution
from saltern.registry.types import Names

_KINDS = ("mandatory", "default", "optional", "conditional")


@execution("pkg.group_list", effect="reads")
def group_list(ctx: ReadContext) -> dict[str, list[str]]:
    """List the groups that are `installed`, and the others as `available`.

    Example: salt '*' pkg.group_list
    """
    manager = _with_groups(ctx, "group_list")
    return {"installed": manager.group_names(True), "available": manager.group_names(False)}


@execution("pkg.group_info", effect="reads")
def group_info(
    ctx: ReadContext, name: str, expand: bool = False, *, options: Options
) -> dict[str, Any]:
    """Describe a group. `expand` lists the packages of an environment in place of its groups.

    Example: salt '*' pkg.group_info 'Development Tools'
    """
    manager = _with_groups(ctx, "group_info")
    group = None if name.startswith("-") else manager.group(name, options)
    if group is None and platform_packages(ctx, "group_info").freshen(options):
        return group_info(ctx, name, expand, options=structs.replace(options, refresh=False))
    if group is None:
        raise CommandError(f"Group '{name}' not found")
    if expand and group.type == "environment group":
        group = _expanded(manager, group, options)
    return structs.asdict(group)


def _expanded(manager: HasGroups, environment: Group, options: Options) -> Group:
    """The packages of an optional group are all optional."""
    members: dict[str, set[str]] = {kind: set() for kind in _KINDS}
    for outer in _KINDS:
        groups = (manager.group(name, options) for name in getattr(environment, outer))
        for group in filter(None, groups):
            for kind in _KINDS:
                members["optional" if outer == "optional" else kind].update(getattr(group, kind))
    return structs.replace(environment, **{kind: sorted(names) for kind, names in members.items()})


@execution("pkg.group_diff", effect="reads")
def group_diff(ctx: ReadContext, name: str, *, options: Options) -> dict[str, Any]:
    """Tell which of a group's packages are `installed`, and which are `not installed`.

    Example: salt '*' pkg.group_diff 'Development Tools'
    """
    group, installed = group_info(ctx, name, True, options=options), installed_versions(ctx)
    return {
        kind: {
            "installed": [each for each in group[kind] if each in installed],
            "not installed": [each for each in group[kind] if each not in installed],
        }
        for kind in _KINDS
    }


@execution("pkg.group_install", "pkg.groupinstall", effect="writes")
def group_install(
    ctx: Context, name: Names, skip: Names = (), include: Names = (), *, options: Options
) -> Changes:
    """Install the mandatory and default packages of groups, without `skip` and with `include`.

    Example: salt '*' pkg.group_install 'Development Tools' skip=git
    """
    wanted = list(include)
    for each in name:
        diff = group_diff(ctx, each, options=options)
        wanted += missing_members(diff, skip)
    return dict(ctx.call_internal("pkg.install", pkgs=wanted, **options.given())) if wanted else {}


def missing_members(diff: dict[str, Any], skip: Names) -> list[str]:
    """What installing a group would add, from the answer of `pkg.group_diff`."""
    mandatory = diff["mandatory"]["installed"] + diff["mandatory"]["not installed"]
    if refused := ", ".join(each for each in mandatory if each in skip):
        raise CommandError(f"The following mandatory packages cannot be skipped: {refused}")
    missing = diff["mandatory"]["not installed"] + diff["default"]["not installed"]
    return [each for each in missing if each not in skip]


def _with_groups(ctx: ReadContext, function: str) -> HasGroups:
    manager = platform_packages(ctx, function).manager
    if not isinstance(manager, HasGroups):
        raise CommandError("Only dnf, yum and pacman have groups. On SUSE, install 'pattern:NAME'")
    return manager
