"""pkg.group_installed."""

from typing import Any

from saltern.errors import StateError
from saltern.modules.pkg.groups import missing_members
from saltern.modules.pkg.interface import Options
from saltern.modules.pkg.view import PackageView
from saltern.registry import Change, Plan, ReadContext, Step, reporter, state
from saltern.registry.overrides import accepted
from saltern.registry.types import Names
from saltern.states.pkg._calls import Before, package_call, plan_refresh, same_packages


@state("pkg.group_installed")
def group_installed(
    ctx: ReadContext, name: str, skip: Names = (), include: Names = (), *, options: Options
) -> Plan:
    """Keep a group's mandatory and default packages installed, with dnf, yum or pacman.

    `skip` leaves out default packages, and `include` adds others.

    Example:
        Development Tools:
          pkg.group_installed:
            - skip: [git]
    """
    diff = ctx.call("pkg.group_diff", name, **accepted(ctx, "pkg.group_diff", **options.given()))
    view = PackageView(ctx, options)
    members = missing_members(diff, skip)
    # A group names packages that some architectures and releases lack. dnf passes over them too.
    offered = view.newer(members, refresh=options.refresh) if members else {}
    targets = [*offered, *(each for each in include if not view.version(each))]
    is_partial = any(kind["installed"] for kind in diff.values())
    if members and not (targets or is_partial):
        raise StateError(f"The repositories have none of the packages of group '{name}'")
    if not targets:
        return Plan(comment=f"Group '{name}' is already installed")
    future = "is partially installed and will be updated" if is_partial else "will be installed"
    done = f"Group '{name}' was {'updated' if is_partial else 'installed'}"
    changes = {each: {"old": "", "new": offered.get(each, "installed")} for each in targets}
    steps, refresh = plan_refresh(ctx, options)
    installing = Step(
        op=package_call(ctx, "pkg.install", options, refresh=refresh, pkgs=targets),
        expect=same_packages(ctx),
        predicted=Change(f"Group '{name}' {future}", changes),
        done=_installed(done, Before.of(ctx, view, targets)),
    )
    return Plan([*steps, installing])


@reporter
def _installed(ctx: ReadContext, returned: Any, comment: str, before: Before) -> Change:
    view = before.view_now(ctx)
    changes = before.changes(view, returned)
    if failed := ", ".join(name for name in before.versions if not view.version(name)):
        raise StateError(f"Failed to install the following packages: {failed}", changes)
    return Change(comment, changes)
