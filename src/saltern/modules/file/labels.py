"""The SELinux labels of files."""

import os
import re

from saltern.errors import CommandError
from saltern.host.labels import read_label
from saltern.host.tools import run_tool
from saltern.modules.selinux.file_contexts import restorecon_target
from saltern.registry import Context, ReadContext, execution
from saltern.registry.types import AbsolutePath


@execution("file.restorecon", effect="writes")
def restorecon(ctx: Context, path: AbsolutePath, recursive: bool = False) -> bool:
    """Give a path the SELinux label that the policy has for it.

    Example: salt '*' file.restorecon /srv/www recursive=True
    """
    run_tool("restorecon", "-F", *restorecon_target(path, recursive))
    return True


@execution("file.get_selinux_context", effect="reads")
def get_selinux_context(ctx: ReadContext, path: AbsolutePath) -> str:
    """Give a path's SELinux label, as `user:role:type:range`.

    Example: salt '*' file.get_selinux_context /etc/hosts
    """
    return read_label(path) or f"No selinux context information is available for {path}"


@execution("file.set_selinux_context", effect="writes")
def set_selinux_context(
    ctx: Context,
    path: AbsolutePath,
    user: str | None = None,
    role: str | None = None,
    type: str | None = None,
    range: str | None = None,
    persist: bool = False,
) -> str | bool:
    """Change parts of a path's SELinux label, and return the new one.

    `persist` also adds a rule for the path, so that relabelling keeps the change.

    Example: salt '*' file.set_selinux_context /srv/app.conf type=etc_t persist=True
    """
    parts = {"user": user, "role": role, "type": type, "range": range}
    if not (options := [f"--{part}={value}" for part, value in parts.items() if value]):
        return False
    path = os.path.realpath(path)
    run_tool("chcon", *options, path)
    label = get_selinux_context(ctx, path)
    if persist:
        rule = {"sel_type": type or label.split(":")[2], "sel_user": user, "sel_level": range}
        said = ctx.call("selinux.fcontext_add_policy", _as_pattern(path), **rule)
        if said["retcode"]:
            raise CommandError(f"Problem setting fcontext: {said['stderr']}")
    return label


def _as_pattern(path: str) -> str:
    """A rule is a regular expression, in ASCII and without spaces."""
    escaped = re.sub(rb"[.^$*+?()[\]{}|\\]", rb"\\\g<0>", os.fsencode(path))
    return re.sub(rb"[^!-~]", lambda byte: rb"\x%02x" % byte[0][0], escaped).decode()
