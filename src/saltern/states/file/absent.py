"""States about whether a path is there at all: file.absent, file.exists and file.missing."""

from saltern.errors import StateError
from saltern.ops import Remove
from saltern.registry import Change, Plan, ReadContext, Step, state
from saltern.registry.types import AbsolutePath, removable


@state("file.absent")
def absent(ctx: ReadContext, name: AbsolutePath) -> Plan:
    """Remove a file, a link, or a folder with all that it holds. Links are not followed.

    Example:
        /etc/nginx/sites-enabled/default: file.absent
    """
    found = ctx.host.inspect(removable(name))
    if not found.exists:
        return Plan(comment=f"File {name} is not present")
    kind = "Directory" if found.kind == "folder" else "File"
    step = Step(
        op=Remove(found.path, recursive=True),
        expect=found,
        predicted=Change(f"{kind} {name} is set for removal", {"removed": name}),
        done=Change(f"Removed {kind.lower()} {name}", {"removed": name}),
    )
    return Plan([step])


@state("file.exists")
def exists(ctx: ReadContext, name: str) -> Plan:
    """Fail unless a path exists. Nothing is created.

    Example:
        /etc/krb5.keytab: file.exists
    """
    name = ctx.host.expand_user(name)
    if not ctx.host.exists(name):
        raise StateError(f"Specified path {name} does not exist")
    return Plan(comment=f"Path {name} exists")


@state("file.missing")
def missing(ctx: ReadContext, name: str) -> Plan:
    """Fail if a path exists. Nothing is removed.

    Example:
        /etc/nologin: file.missing
    """
    name = ctx.host.expand_user(name)
    if ctx.host.exists(name):
        raise StateError(f"Specified path {name} exists")
    return Plan(comment=f"Path {name} is missing")
