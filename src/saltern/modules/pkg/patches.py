"""The pkg functions for patches, which vendors call advisories or errata, and SUSE's patterns."""

from collections.abc import Sequence
from typing import Any

from msgspec import structs

from saltern.errors import CommandError
from saltern.modules.pkg.interface import HasPatches, Options
from saltern.modules.pkg.packages import Changes, Packages, platform_packages
from saltern.registry import ReadContext, execution


@execution("pkg.list_patches", effect="reads")
def list_patches(ctx: ReadContext, *, options: Options) -> dict[str, Any]:
    """Describe the patches that dnf, yum or zypper knows. One that is not needed is `installed`.

    Example: salt '*' pkg.list_patches refresh=True
    """
    packages = platform_packages(ctx, "list_patches")
    manager = _with_patches(packages)
    if options.refresh:
        packages.freshen(options)
    return {name: structs.asdict(patch) for name, patch in manager.patches(options).items()}


@execution("pkg.list_installed_patches", effect="reads")
def list_installed_patches(ctx: ReadContext, *, options: Options) -> dict[str, Any]:
    """As `pkg.list_patches`, without those that the host still needs.

    Example: salt '*' pkg.list_installed_patches
    """
    patches = list_patches(ctx, options=options)
    return {name: patch for name, patch in patches.items() if patch["installed"]}


@execution("pkg.list_patterns", effect="reads")
def list_patterns(ctx: ReadContext, refresh: bool = False) -> dict[str, Any]:
    """Describe zypper's patterns. `pkg.installed` takes one as `pattern:NAME`.

    Example: salt '*' pkg.list_patterns
    """
    from saltern.modules.pkg.rpm.zypper import Zypper

    packages = platform_packages(ctx, "list_patterns")
    if not isinstance(packages.manager, Zypper):
        raise CommandError("Only zypper has patterns")
    packages.freshen(Options(refresh=refresh))
    return packages.manager.patterns()


@execution("pkg.list_installed_patterns", effect="reads")
def list_installed_patterns(ctx: ReadContext) -> dict[str, Any]:
    """Describe the patterns that zypper has installed.

    Example: salt '*' pkg.list_installed_patterns
    """
    return {name: pattern for name, pattern in list_patterns(ctx).items() if pattern["installed"]}


def install_patches(packages: Packages, ids: Sequence[str], options: Options) -> Changes:
    manager = _with_patches(packages)
    packages.freshen(options)
    known = manager.patches(options)
    if unknown := [each for each in ids if each not in known]:
        raise CommandError(f'Advisory id "{unknown[0]}" not found')
    needed = [each for each in ids if not known[each].installed]
    return packages.track(lambda: manager.install_patches(needed, options)) if needed else {}


def _with_patches(packages: Packages) -> HasPatches:
    if not isinstance(packages.manager, HasPatches):
        raise CommandError("Only dnf, yum and zypper have patches")
    return packages.manager
