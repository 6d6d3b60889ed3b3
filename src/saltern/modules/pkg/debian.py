"""The pkg functions that only apt has: signing keys, selections and package records."""

import os
import re
from typing import Any

from saltern.errors import ArgumentError, CommandError
from saltern.modules.pkg.apt import keys
from saltern.modules.pkg.files import files_in
from saltern.modules.pkg.interface import FileEdit, Options, RepoEdit
from saltern.modules.pkg.packages import Packages, platform_packages
from saltern.modules.pkg.provider import provider_name
from saltern.modules.pkg.repos import carry_out
from saltern.modules.pkg.targets import package_name
from saltern.modules.pkg.tools import run_unattended
from saltern.registry import ArgumentGroup, Context, ReadContext, execution
from saltern.registry.types import AbsolutePath, Names

_SELECTIONS = ("install", "hold", "deinstall", "purge")


class Keyrings(ArgumentGroup, frozen=True, kw_only=True):
    """apt trusts the keys of `aptkey` for all repositories, and others only by `signed-by`."""

    aptkey: bool = True
    keydir: AbsolutePath | None = None

    def folder(self) -> str:
        return self.keydir or ("/etc/apt/trusted.gpg.d" if self.aptkey else "/etc/apt/keyrings")

    def files(self) -> list[str]:
        main = ["/etc/apt/trusted.gpg"] if self.aptkey and not self.keydir else []
        return [*filter(os.path.isfile, main), *files_in(self.folder(), ".gpg", ".asc")]


@execution("pkg.get_repo_keys", effect="reads")
def get_repo_keys(ctx: ReadContext, *, where: Keyrings) -> dict[str, Any]:
    """Describe apt's signing keys, by ID. `aptkey=False` reads /etc/apt/keyrings.

    Example: salt '*' pkg.get_repo_keys
    """
    _apt(ctx, "get_repo_keys")
    return {key["keyid"]: key for path in where.files() for key in keys.describe_keys(path)}


@execution("pkg.add_repo_key", effect="writes")
def add_repo_key(
    ctx: Context,
    path: str | None = None,
    text: str | None = None,
    keyserver: str | None = None,
    keyid: Any = None,
    saltenv: str | None = None,
    keyfile: str | None = None,
    *,
    where: Keyrings,
) -> bool:
    """Store a signing key from a `path` or URL, from `text`, or by `keyid` from a `keyserver`.

    Example: salt '*' pkg.add_repo_key salt://apt/vendor.asc aptkey=False keyfile=vendor.gpg
    """
    import hashlib

    from saltern.modules.file.sources import fetch_source

    _apt(ctx, "add_repo_key")
    if path:
        url = f"{path}?saltenv={saltenv}" if saltenv and path.startswith("salt://") else path
        data = fetch_source(ctx, url, skip_verify=True).read()
    elif text:
        data = text.encode()
    elif keyserver and keyid:
        data = keys.receive_keys(keyserver, keys.key_ids(keyid))
    else:
        raise ArgumentError("Give 'path', 'text', or 'keyserver' and 'keyid'")
    digest = hashlib.sha256(keys.dearmored(data)).hexdigest()[:16]
    named = None if where.aptkey or not path else os.path.basename(path.partition("?")[0])
    name = keyfile or named or f"saltern-{digest}.gpg"
    if not re.fullmatch(r"\w[\w.+-]*", name):
        raise ArgumentError(f"{name!r} cannot be the name of a keyring: give 'keyfile'")
    keyring = keys.keyring_for(name, data, "The source")
    edit = FileEdit(os.path.join(where.folder(), name), lambda: keyring)
    carry_out(ctx, lambda: RepoEdit({}, {}, [edit]))
    return True


@execution("pkg.del_repo_key", effect="writes", unsupported=("name", "keyid_ppa"))
def del_repo_key(ctx: Context, *, keyid: Any, where: Keyrings) -> str:
    """Remove the keyrings that hold this signing key and no other.

    Example: salt '*' pkg.del_repo_key keyid=0123ABCD
    """
    _apt(ctx, "del_repo_key")
    wanted, edits = tuple(keys.key_ids(keyid)), []
    for path in where.files():
        fits = [key["fingerprint"].endswith(wanted) for key in keys.describe_keys(path)]
        if any(fits) and not all(fits):
            raise CommandError(f"{path} holds other keys too, so it is left as it is")
        edits += [FileEdit(path, None)] * any(fits)
    if not edits:
        raise CommandError(f"No keyring in {where.folder()} holds the key {', '.join(wanted)}")
    carry_out(ctx, lambda: RepoEdit({}, {}, edits))
    return ",".join(wanted)


@execution("pkg.set_selections", effect="writes", unsupported=("path", "clear", "saltenv"))
def set_selections(ctx: Context, *, selection: dict[str, Any]) -> dict[str, dict[str, str]]:
    """Mark packages for `install`, `hold`, `deinstall` or `purge`, and tell what has changed.

    Example: salt '*' pkg.set_selections selection='{hold: [postgresql-15]}'
    """
    manager = _apt(ctx, "set_selections").manager
    if unknown := selection.keys() - _SELECTIONS:
        raise ArgumentError(f"Invalid state(s): {', '.join(sorted(unknown))}")
    wanted = {
        package_name(manager, name): word
        for word, names in selection.items()
        for name in (names if isinstance(names, list) else [names])
    }

    def read() -> dict[str, str]:
        rows = map(str.split, run_unattended(["dpkg", "--get-selections", "*"]).stdout.splitlines())
        return {manager.normalize(name): word for name, word in rows}

    before = read()
    if unknown := wanted.keys() - before.keys():
        raise CommandError(f"dpkg does not know: {', '.join(sorted(unknown))}")
    lines = "".join(f"{name} {word}\n" for name, word in wanted.items())
    run_unattended(["dpkg", "--set-selections"], stdin=lines)
    after = read()
    return {n: {"old": before[n], "new": after[n]} for n in wanted if before[n] != after[n]}


@execution("pkg.show", effect="reads")
def show(ctx: ReadContext, *names: Any, filter_: Names = (), refresh: bool = False) -> Any:
    """Give apt's record of each version of these packages. `filter` names the fields to keep.

    Example: salt '*' pkg.show nginx filter=description,depends
    """
    packages = _apt(ctx, "show")
    wanted = [package_name(packages.manager, name) for name in names]
    packages.freshen(Options(refresh=refresh))
    known = list(packages.manager.offers(wanted, Options())) if wanted else []
    text = run_unattended(["apt-cache", "show", "--", *known]).stdout if known else ""
    kept, found = [word.lower() for word in filter_], dict[str, dict[str, Any]]()
    for record in filter(str.strip, text.split("\n\n")):
        fields = dict(re.findall(r"(?m)^([\w-]+): (.*)", record))
        versions = found.setdefault(fields.pop("Package"), {})
        version = fields.pop("Version")
        versions[version] = {k: v for k, v in fields.items() if not kept or k.lower() in kept}
    return found


def _apt(ctx: ReadContext, function: str) -> Packages:
    packages = platform_packages(ctx, function)
    if provider_name(ctx) != "aptpkg":
        raise CommandError(f"pkg.{function} is only for apt")
    return packages
