"""Data directories, made by initdb."""

import os
import shutil

from saltern.host.inputs import one_line
from saltern.host.process import run, which
from saltern.host.readiness import find_tool, require_user
from saltern.registry import ArgumentGroup, Context, execution
from saltern.registry.types import AbsolutePath


class Initial(ArgumentGroup, frozen=True, kw_only=True):
    auth: str = "password"
    user: str | None = None
    encoding: str = "UTF8"
    locale: str | None = None
    waldir: str | None = None
    checksums: bool = False
    runas: str | None = None


@execution("postgres.datadir_exists", effect="reads")
def datadir_exists(ctx: Context, name: AbsolutePath) -> bool:
    """Tell whether a folder is a data directory.

    Example: salt web01 postgres.datadir_exists /var/lib/pgsql/data
    """
    return os.path.isfile(os.path.join(name, "PG_VERSION"))


@execution("postgres.datadir_init", effect="writes")
def datadir_init(
    ctx: Context, name: AbsolutePath, initial: Initial, password: str | None = None
) -> bool:
    """Make a data directory, whose superuser is `user` or else `runas`; False if it is one already.

    Example: salt web01 postgres.datadir_init /var/lib/pgsql/data auth=peer
    """
    from tempfile import NamedTemporaryFile

    if datadir_exists(ctx, name):
        return False
    runas = initial.runas or ("_postgresql" if ctx.grains["os"] == "OpenBSD" else "postgres")
    require_user(runas)
    folder = ctx.call("config.option", "postgres.bins_dir")
    initdb = (folder and which(os.path.join(folder, "initdb"))) or find_tool("initdb")
    values = {"pgdata": name, "username": initial.user or runas, "auth": initial.auth}
    values |= {
        "encoding": initial.encoding,
        "locale": initial.locale or "",
        "waldir": initial.waldir or "",
    }
    options = [f"--{key}={value}" for key, value in values.items() if value]
    options += ["--data-checksums"] if initial.checksums else []
    with NamedTemporaryFile("w", encoding="utf-8") as file:
        if password is not None:
            print(one_line(password, "the password"), file=file, flush=True)
            shutil.chown(file.name, runas)
            options.append(f"--pwfile={file.name}")
        # Not `run_tool`: its LC_ALL=C would become the databases' locale.
        run([initdb, *options], runas=runas, cwd="/", check=True)
    return True
