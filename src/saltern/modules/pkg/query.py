"""The pkg functions that change no package."""

from fnmatch import fnmatchcase
from typing import Any

from msgspec.structs import replace

from saltern.dialect.versions import version_key
from saltern.errors import CommandError
from saltern.modules.pkg.interface import Options
from saltern.modules.pkg.packages import Packages, platform_packages
from saltern.modules.pkg.provider import is_replaced
from saltern.modules.pkg.targets import package_name
from saltern.modules.pkg.versions import without_epoch
from saltern.modules.pkg.view import PackageView, installed_versions
from saltern.registry import ReadContext, execution


@execution("pkg.list_pkgs", effect="reads", unsupported=("attr", "purge_desired"))
def list_pkgs(
    ctx: ReadContext, versions_as_list: bool = False, removed: bool = False, *, options: Options
) -> dict[str, Any]:
    """List the installed packages and their versions.

    `removed` lists instead those of which only the configuration is left.

    Example: salt '*' pkg.list_pkgs
    """
    inventory = platform_packages(ctx, "list_pkgs").inventory
    found = inventory.residual if removed else inventory.installed
    return {name: list(v) if versions_as_list else ",".join(v) for name, v in found.items()}


@execution("pkg.version", effect="reads")
def version(ctx: ReadContext, *names: Any, versions_as_list: bool = False, options: Options) -> Any:
    """Tell a package's installed version, or "". Several names or a glob give a mapping.

    Example: salt '*' pkg.version openssl 'libssl*'
    """
    installed, words = installed_versions(ctx), list(map(str, names))
    found = {}
    for word in words:
        for name in [n for n in installed if fnmatchcase(n, word)] if "*" in word else [word]:
            versions = installed.get(normalize_name(ctx, name), [])
            found[name] = list(versions) if versions_as_list else ",".join(versions)
    return found[words[0]] if len(words) == 1 and "*" not in words[0] else found


@execution("pkg.version_cmp", effect="reads")
def version_cmp(ctx: ReadContext, pkg1: str, pkg2: str, ignore_epoch: bool = False) -> int:
    """Compare two versions by this platform's rules: -1 if the first is older, 0, or 1.

    Example: salt '*' pkg.version_cmp 1.2-1 1.10-1
    """
    if ignore_epoch:
        pkg1, pkg2 = without_epoch(pkg1), without_epoch(pkg2)
    if is_replaced(ctx):
        one, other = version_key(pkg1), version_key(pkg2)
        return (one > other) - (one < other)
    return ctx.shared(Packages).manager.compare(pkg1, pkg2)


@execution("pkg.normalize_name", effect="reads")
def normalize_name(ctx: ReadContext, name: str) -> str:
    """Drop an architecture suffix that names this host's own.

    Example: salt '*' pkg.normalize_name zsh:amd64
    """
    return name if is_replaced(ctx) else ctx.shared(Packages).manager.normalize(name)


@execution("pkg.latest_version", "pkg.available_version", effect="reads")
def latest_version(
    ctx: ReadContext, *names: Any, show_installed: bool = False, options: Options
) -> Any:
    """Tell to which version a package can be installed or upgraded, or "".

    Several names give a mapping. `show_installed` tells the version even if it is installed.

    Example: salt '*' pkg.latest_version nginx refresh=False
    """
    if not names:
        return ""
    packages = platform_packages(ctx, "latest_version")
    known_as = {str(name): package_name(packages.manager, name) for name in names}
    packages.freshen(options)
    if show_installed:
        offers = packages.manager.offers(list(known_as.values()), options)
        newest = {name: offer.candidate for name, offer in offers.items()}
    else:
        newest = packages.newer(list(known_as.values()), options)
    found = {given: newest.get(name, "") for given, name in known_as.items()}
    return found[str(names[0])] if len(names) == 1 else found


@execution("pkg.upgrade_available", effect="reads")
def upgrade_available(ctx: ReadContext, name: str, *, options: Options) -> bool:
    """Tell whether the repositories have a newer version of a package.

    Example: salt '*' pkg.upgrade_available openssl
    """
    view = PackageView(ctx, options)
    return bool(view.newer([package_name(view, name)], options.refresh))


@execution("pkg.list_upgrades", "pkg.list_updates", effect="reads")
def list_upgrades(ctx: ReadContext, *, options: Options) -> dict[str, str]:
    """List the packages that can be upgraded, with their new versions.

    Example: salt '*' pkg.list_upgrades
    """
    packages = platform_packages(ctx, "list_upgrades")
    options = replace(options, dist_upgrade=options.dist_upgrade is not False)
    packages.freshen(options)
    return packages.manager.upgrades(options)


@execution("pkg.list_repo_pkgs", effect="reads", unsupported=("byrepo",))
def list_repo_pkgs(
    ctx: ReadContext, name: str, *names: Any, options: Options
) -> dict[str, list[str]]:
    """List the versions of these packages that can be installed, newest first.

    Example: salt '*' pkg.list_repo_pkgs nginx postgresql
    """
    packages = platform_packages(ctx, "list_repo_pkgs")
    wanted = [package_name(packages.manager, each) for each in (name, *names)]
    offers = packages.manager.offers(wanted, options)
    return {each: packages.newest_first(offer.versions) for each, offer in offers.items()}


@execution("pkg.list_holds", "pkg.get_locked_packages", effect="reads")
def list_holds(ctx: ReadContext) -> list[str]:
    """List the names of the held packages.

    Example: salt '*' pkg.list_holds
    """
    return sorted(platform_packages(ctx, "list_holds").inventory.held)


@execution("pkg.info_installed", "pkg.info", effect="reads", unsupported=("attr", "all_versions"))
def info_installed(ctx: ReadContext, *names: Any, failhard: bool = True) -> dict[str, Any]:
    """Describe installed packages; all, if none is named.

    A package that is not installed is an error, unless `failhard` is off.

    Example: salt '*' pkg.info_installed openssl
    """
    packages = platform_packages(ctx, "info_installed")
    installed = packages.inventory.installed
    wanted = [package_name(packages.manager, name) for name in names]
    if failhard and (missing := [name for name in wanted if name not in installed]):
        raise CommandError(f"Not installed: {', '.join(missing)}")
    return {
        name: details
        for name, details in packages.manager.details().items()
        if name in installed and (name in wanted or not wanted)
    }


@execution("pkg.owner", "pkg.which", effect="reads")
def owner(ctx: ReadContext, *paths: Any) -> Any:
    """Tell which package a file belongs to, or "". Several paths give a mapping.

    Example: salt '*' pkg.owner /usr/bin/ssh
    """
    manager = platform_packages(ctx, "owner").manager
    owners = {str(path): manager.owner(str(path)) for path in paths}
    return owners if len(paths) > 1 else "".join(owners.values())


@execution("pkg.file_dict", effect="reads")
def file_dict(ctx: ReadContext, *names: Any) -> dict[str, Any]:
    """List the paths of each of these packages under `packages`; of all, if none is named.

    Example: salt '*' pkg.file_dict nginx openssl
    """
    packages = platform_packages(ctx, "file_dict")
    installed = packages.inventory.installed
    wanted = [package_name(packages.manager, name) for name in names] or list(installed)
    return {
        "errors": [f"{name} is not installed" for name in wanted if name not in installed],
        "packages": {name: packages.manager.files(name) for name in wanted if name in installed},
    }


@execution("pkg.file_list", effect="reads")
def file_list(ctx: ReadContext, *names: Any) -> dict[str, list[str]]:
    """As `pkg.file_dict`, but in one list, under `files`.

    Example: salt '*' pkg.file_list nginx
    """
    found = file_dict(ctx, *names)
    paths = {path for owned in found["packages"].values() for path in owned}
    return {"errors": found["errors"], "files": sorted(paths)}


@execution("pkg.refresh_db", "pkg.update", "pkg.clean_metadata", effect="writes")
def refresh_db(ctx: ReadContext, *, failhard: bool = False, options: Options) -> Any:
    """Fetch the repositories' package lists.

    On apt, `cache_valid_time` skips this while the lists are younger than so many seconds, and
    `failhard` makes an error of a repository that cannot be reached.

    Example: salt '*' pkg.refresh_db
    """
    return platform_packages(ctx, "refresh_db").refresh(options, failhard)
