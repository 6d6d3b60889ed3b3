"""Run a command line inside another root folder."""

import os
from typing import Any

from msgspec.structs import replace

from saltern.errors import CommandError
from saltern.modules.cmd.executing import (
    Ran,
    acting_user,
    execute,
    prepare,
    report,
    warn_of_unknown,
)
from saltern.modules.cmd.options import Options
from saltern.registry import Context, execution
from saltern.registry.types import AbsolutePath, Texts, absolute

_KERNEL_FOLDERS = ("/dev", "/proc", "/sys")
# Its arguments are the root, the folders to mount in it, "--", and the command.
_MOUNT_AND_RUN = """
root=$1; shift
while [ "$1" != -- ]; do mount --rbind "$1" "$root$1" || exit; shift; done
shift; exec "$@"
"""
_RUN_IN_FOLDER = 'cd "$0" && exec "$@"'


@execution("cmd.run_chroot", effect="writes")
def run_chroot(
    ctx: Context,
    root: AbsolutePath,
    cmd: Any,
    cwd: str | None = None,
    *,
    binds: Texts = (),
    options: Options,
    **unknown: Any,
) -> Ran:
    """As cmd.run_all, but with `root` as the root folder. `cwd`, `runas` and `shell` are in it.

    /dev, /proc, /sys and the folders in `binds` show inside, where they exist. Only the command
    sees those mounts, so none is left behind. This needs Linux's `unshare`.

    Example: salt '*' cmd.run_chroot /srv/image 'apt-get -y upgrade'
    """
    warn_of_unknown("cmd.run_chroot", unknown)
    if not os.path.isdir(root):
        raise CommandError(f"The root {root} is not a directory")
    command, cwd = prepare(ctx, cmd, cwd, options)
    shared = [*(f for f in _KERNEL_FOLDERS if os.path.isdir(root + f)), *map(absolute, binds)]
    user, has_shell = acting_user(ctx, options), options.python_shell is not False
    spec = (user or "") + (f":{options.group}" if options.group else "")
    shell = options.shell or ("/bin/bash" if os.path.isfile(f"{root}/bin/bash") else "/bin/sh")

    def enter(argv: list[str]) -> list[str]:
        if has_shell and isinstance(command, str):
            argv = [shell, *argv[1:]]
        return [
            *("unshare", "--mount", "/bin/sh", "-c", _MOUNT_AND_RUN, "sh", root, *shared, "--"),
            *("chroot", *([f"--userspec={spec}"] if spec else []), root),
            *([shell, "-c", _RUN_IN_FOLDER, cwd] if cwd else []),
            *argv,
        ]

    # Only root may enter; `chroot` then becomes the user.
    outside = replace(
        options, runas=user and "root", group=None, shell=None, python_shell=has_shell
    )
    return report(ctx, execute(ctx, command, "/", outside, wrap=enter), options)
