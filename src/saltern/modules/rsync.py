"""Copying with rsync."""

import os
from typing import Any

from saltern.dialect.values import as_list
from saltern.errors import ArgumentError, CommandError
from saltern.host.tools import run_tool
from saltern.modules.file.textfile import TextFile
from saltern.registry import Context, execution
from saltern.registry.types import Texts


@execution("rsync.rsync", effect="writes")
def rsync(
    ctx: Context,
    src: str,
    dst: str,
    delete: bool = False,
    force: bool = False,
    update: bool = False,
    passwordfile: str | None = None,
    exclude: Texts = (),
    excludefrom: str | None = None,
    dryrun: bool = False,
    rsh: str | None = None,
    additional_opts: Texts = (),
    saltenv: str | None = None,
) -> Any:
    """Run `rsync -avz`, and answer as `cmd.run_all`. `src` may be a salt:// file or folder.

    Settings such as `rsync.rsh` stand in for the options that are not given.

    Example: salt web01 rsync.rsync /srv/build/ /srv/www delete=True
    """
    from tempfile import TemporaryDirectory

    def or_setting(name: str, value: Any) -> Any:
        return value or ctx.call("config.option", f"rsync.{name}")

    src, dst = or_setting("src", src), or_setting("dst", dst)
    if not src or not dst:
        raise ArgumentError("src and dst cannot be empty")
    switches = {"delete": delete, "force": force, "update": update, "dry-run": dryrun}
    values = {
        "rsh": rsh,
        "password-file": passwordfile,
        "exclude-from": excludefrom,
        "exclude": exclude,
    }
    options = [f"--{key}" for key, on in switches.items() if or_setting(key.replace("-", ""), on)]
    for key, value in values.items():
        options += [
            f"--{key}={each}" for each in as_list(or_setting(key.replace("-", ""), value) or [])
        ]
    with TemporaryDirectory() as scratch:
        source = (
            _fetch(ctx, src, scratch, saltenv or ctx.saltenv) if src.startswith("salt://") else src
        )
        command = ["rsync", "-avz", *options, *additional_opts, "--", source, dst]
        return ctx.call("cmd.run_all", command, python_shell=False)


def _fetch(ctx: Context, url: str, scratch: str, saltenv: str) -> str:
    path = url.removeprefix("salt://").rstrip("/")
    copy = os.path.join(scratch, os.path.basename(path))
    if path in ctx.call("cp.list_master_dirs", saltenv=saltenv):
        if ctx.call("cp.get_dir", f"salt://{path}", scratch, saltenv=saltenv):
            return f"{copy}/"
    elif ctx.call("cp.get_file", url, copy, saltenv=saltenv):
        return copy
    raise CommandError(f"{url} does not exist")


@execution("rsync.version", effect="reads")
def version(ctx: Context) -> str:
    """Give rsync's version.

    Example: salt web01 rsync.version
    """
    return run_tool("rsync", "--version").stdout.split()[2]


@execution("rsync.config", effect="reads")
def config(ctx: Context, conf_path: str = "/etc/rsyncd.conf") -> str:
    """Give the text of the rsync daemon's configuration.

    Example: salt web01 rsync.config
    """
    return TextFile(conf_path).require_text().text
