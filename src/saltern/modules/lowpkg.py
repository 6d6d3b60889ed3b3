"""The installed packages and package files, without the repositories."""

from typing import Any

from saltern.modules.pkg import integrity, query
from saltern.modules.pkg.packages import platform_packages
from saltern.registry import ReadContext, execution
from saltern.registry.types import Names


@execution("lowpkg.list_pkgs", effect="reads")
def list_pkgs(ctx: ReadContext, *names: Any) -> dict[str, str]:
    """Give the versions of these installed packages, or of all.

    Example: salt '*' lowpkg.list_pkgs openssl
    """
    packages = platform_packages(ctx, "list_pkgs")
    wanted = map(str, names) if names else packages.inventory.installed
    return {name: version for name in wanted if (version := packages.version(name))}


@execution("lowpkg.bin_pkg_info", effect="reads")
def bin_pkg_info(ctx: ReadContext, path: str, saltenv: str | None = None) -> dict[str, str]:
    """Give the `name` and `version` of a package file, which may be a salt:// or HTTP address.

    Example: salt '*' lowpkg.bin_pkg_info salt://packages/widget.rpm
    """
    from saltern.modules.file.sources import fetch_source

    url = f"{path}?saltenv={saltenv}" if saltenv and path.startswith("salt://") else path
    local = fetch_source(ctx, url, skip_verify=True).local_path()
    name, version = platform_packages(ctx, "bin_pkg_info").manager.identify(local)
    return {"name": name, "version": version}


@execution("lowpkg.info", effect="reads")
def info(ctx: ReadContext, *names: Any, failhard: bool = True) -> dict[str, Any]:
    """As `pkg.info_installed`.

    Example: salt '*' lowpkg.info openssl
    """
    return query.info_installed(ctx, *names, failhard=failhard)


@execution("lowpkg.file_list", effect="reads")
def file_list(ctx: ReadContext, *names: Any) -> dict[str, list[str]]:
    """As `pkg.file_list`.

    Example: salt '*' lowpkg.file_list nginx
    """
    return query.file_list(ctx, *names)


@execution("lowpkg.file_dict", effect="reads")
def file_dict(ctx: ReadContext, *names: Any) -> dict[str, Any]:
    """As `pkg.file_dict`.

    Example: salt '*' lowpkg.file_dict nginx
    """
    return query.file_dict(ctx, *names)


@execution("lowpkg.owner", effect="reads")
def owner(ctx: ReadContext, *paths: Any) -> Any:
    """As `pkg.owner`.

    Example: salt '*' lowpkg.owner /usr/bin/ssh
    """
    return query.owner(ctx, *paths)


@execution("lowpkg.version_cmp", effect="reads")
def version_cmp(ctx: ReadContext, ver1: str, ver2: str, ignore_epoch: bool = False) -> int:
    """As `pkg.version_cmp`.

    Example: salt '*' lowpkg.version_cmp 1.2-1 1.10-1
    """
    return query.version_cmp(ctx, ver1, ver2, ignore_epoch)


@execution("lowpkg.verify", effect="reads", unsupported=("verify_options",))
def verify(ctx: ReadContext, *names: Any, ignore_types: Names = ()) -> dict[str, Any]:
    """As `pkg.verify`.

    Example: salt '*' lowpkg.verify httpd
    """
    return integrity.verify(ctx, *names, ignore_types=ignore_types)


@execution("lowpkg.modified", effect="reads")
def modified(ctx: ReadContext, *names: Any, **flags: Any) -> dict[str, list[str]]:
    """As `pkg.modified`.

    Example: salt '*' lowpkg.modified httpd
    """
    return integrity.modified(ctx, *names, **flags)
