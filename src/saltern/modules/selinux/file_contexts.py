"""The rules that say which label a path should have, and applying them."""

import re
from typing import Any

from saltern.errors import ArgumentError
from saltern.host.inputs import operand
from saltern.host.readiness import find_tool
from saltern.host.tools import run_tool
from saltern.modules.selinux import semanage
from saltern.registry import Context, ReadContext, execution

_FILE_TYPES = {
    "a": "all files",
    "f": "regular file",
    "d": "directory",
    "c": "character device",
    "b": "block device",
    "s": "socket",
    "l": "symbolic link",
    "p": "named pipe",
}
_PARTS = ("sel_user", "sel_role", "sel_type", "sel_level")
_RULE = re.compile(rf"(\S+) +({'|'.join(_FILE_TYPES.values())}) +(\S+)\s*")
# The second wording is RHEL 7's.
_RELABELLED = re.compile(
    r"(?:Would relabel|Relabeled) (.+) from (\S+) to (\S+)"
    r"|\S*restorecon reset (.+) context (\S*)->(\S+)"
)


@execution("selinux.filetype_id_to_string", effect="data")
def filetype_id_to_string(ctx: ReadContext, filetype: str = "a") -> str:
    """Spell out a file type: `a` is "all files", and the others are `f d c b s l p`.

    Example: salt '*' selinux.filetype_id_to_string d
    """
    if filetype not in _FILE_TYPES:
        raise ArgumentError(f"Invalid file type '{filetype}': give one of {', '.join(_FILE_TYPES)}")
    return _FILE_TYPES[filetype]


@execution("selinux.fcontext_get_policy", effect="reads")
def fcontext_get_policy(
    ctx: ReadContext,
    name: str,
    filetype: str | None = None,
    sel_type: str | None = None,
    sel_user: str | None = None,
    sel_level: str | None = None,
) -> dict[str, str] | None:
    """Give the rule for just this pattern, if it agrees with the other arguments; else None.

    Example: salt '*' selinux.fcontext_get_policy '/srv/www(/.*)?'
    """
    wanted = {"sel_type": sel_type, "sel_user": sel_user, "sel_level": sel_level}
    rules = _rules(ctx, name, filetype)
    return next((r for r in rules if all(r.get(k) == v for k, v in wanted.items() if v)), None)


@execution("selinux.fcontext_is_local", effect="reads")
def fcontext_is_local(ctx: ReadContext, name: str, filetype: str = "a") -> bool:
    """Tell whether a rule was added on this host. Those of the policy itself cannot be deleted.

    Example: salt '*' selinux.fcontext_is_local '/srv/www(/.*)?'
    """
    return bool(_rules(ctx, name, filetype, only_local=True))


@execution("selinux.fcontext_add_policy", effect="writes")
def fcontext_add_policy(
    ctx: Context,
    name: str,
    filetype: str | None = None,
    sel_type: str | None = None,
    sel_user: str | None = None,
    sel_level: str | None = None,
) -> dict[str, Any]:
    """Add or change the rule for a pattern, and return what `semanage` said. No file is relabelled.

    Example: salt '*' selinux.fcontext_add_policy '/srv/www(/.*)?' sel_type=httpd_sys_content_t
    """
    with ctx.applier.hold_named("selinux"):
        action = "modify" if _rules(ctx, name, filetype or "a") else "add"
        options = {"ftype": filetype, "type": sel_type, "seuser": sel_user, "range": sel_level}
        return semanage.change("fcontext", action, operand(name, "pattern"), **options)


@execution("selinux.fcontext_delete_policy", effect="writes")
def fcontext_delete_policy(
    ctx: Context,
    name: str,
    filetype: str | None = None,
    sel_type: str | None = None,
    sel_user: str | None = None,
    sel_level: str | None = None,
) -> dict[str, Any]:
    """Delete the rule for a pattern and file type, and return what `semanage` said.

    Example: salt '*' selinux.fcontext_delete_policy '/srv/www(/.*)?'
    """
    return semanage.change("fcontext", "delete", operand(name, "pattern"), ftype=filetype)


@execution("selinux.fcontext_policy_is_applied", effect="reads")
def fcontext_policy_is_applied(ctx: ReadContext, name: str, recursive: bool = False) -> str:
    """Give a line for each file whose type is not the one in the rules; "" if there is none.

    Example: salt '*' selinux.fcontext_policy_is_applied /srv/www recursive=True
    """
    said = run_tool(find_tool("restorecon"), "-n", "-v", *restorecon_target(name, recursive))
    return "\n".join(filter(_RELABELLED.fullmatch, said.stdout.splitlines()))


@execution("selinux.fcontext_apply_policy", effect="writes")
def fcontext_apply_policy(ctx: Context, name: str, recursive: bool = False) -> dict[str, Any]:
    """Label a path as the rules say. The result is that of `restorecon`, with its `changes`.

    Example: salt '*' selinux.fcontext_apply_policy /srv/www recursive=True
    """
    said = run_tool("restorecon", "-v", "-F", *restorecon_target(name, recursive), check=False)
    return semanage.as_result(said) | {"changes": relabellings(said.stdout)}


def restorecon_target(path: str, recursive: bool) -> list[str]:
    return [*(["-R"] if recursive else []), operand(path, "path")]


def relabellings(output: str) -> dict[str, Any]:
    """For each path that `restorecon -v` names, the parts of its label that differ."""
    changes = {}
    for match in filter(None, map(_RELABELLED.fullmatch, output.splitlines())):
        path, *labels = (group for group in match.groups() if group is not None)
        old, new = map(_parts, labels)
        changes[path] = {
            "old": {key: value for key, value in old.items() if new.get(key) != value},
            "new": {key: value for key, value in new.items() if old.get(key) != value},
        }
    return changes


def _rules(
    ctx: ReadContext, name: str, filetype: str | None, only_local: bool = False
) -> list[dict[str, str]]:
    kind = filetype and filetype_id_to_string(ctx, filetype)
    rules = filter(None, map(_RULE.fullmatch, semanage.listing("fcontext", only_local)))
    return [
        {"filespec": rule[1], "filetype": rule[2]} | _parts(rule[3])
        for rule in rules
        if rule[1] == name and kind in (None, rule[2])
    ]


def _parts(label: str) -> dict[str, str]:
    if label == "<<None>>":  # a rule that says not to label; it is added in lower case
        return {"sel_type": label.lower()}
    return dict(zip(_PARTS, label.split(":", 3), strict=False))
