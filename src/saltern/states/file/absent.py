"""States about whether a path is there at all: file.absent, file.exists and file.missing."""

import os
import stat

from saltern.errors import StateError
from saltern.host.files import look_at, remove_path
from saltern.modules.file.arguments import absolute, removable
from saltern.registry import Change, Context, Plan, state
from saltern.states.file.steps import Action


@state("file.absent")
def absent(ctx: Context, name: str) -> Plan:
    """Remove a file, a link, or a folder with all that it holds. Links are not followed.

    Example:
        /etc/nginx/sites-enabled/default: file.absent
    """
    name, path = absolute(name), removable(name)
    found = look_at(path, follow_symlinks=False)
    if found is None:
        return Plan(comment=f"File {name} is not present")
    kind = "Directory" if stat.S_ISDIR(found.st_mode) else "File"
    predicted = Change(f"{kind} {name} is set for removal", {"removed": name})
    done = Change(f"Removed {kind.lower()} {name}", {"removed": name})
    return Plan([Action(predicted, done, lambda: remove_path(path))])


@state("file.exists")
def exists(ctx: Context, name: str) -> Plan:
    """Fail unless a path exists. Nothing is created.

    Example:
        /etc/krb5.keytab: file.exists
    """
    name = os.path.expanduser(name)
    if not os.path.exists(name):
        raise StateError(f"Specified path {name} does not exist")
    return Plan(comment=f"Path {name} exists")


@state("file.missing")
def missing(ctx: Context, name: str) -> Plan:
    """Fail if a path exists. Nothing is removed.

    Example:
        /etc/nologin: file.missing
    """
    name = os.path.expanduser(name)
    if os.path.exists(name):
        raise StateError(f"Specified path {name} exists")
    return Plan(comment=f"Path {name} is missing")
