"""The rules that label files and ports."""

from typing import Any

from saltern.errors import StateError
from saltern.host.readiness import NotReadyError
from saltern.modules.selinux.file_contexts import filetype_id_to_string
from saltern.ops import Answer, Call
from saltern.registry import Change, Plan, ReadContext, Step, reporter, state
from saltern.registry.types import AbsolutePath
from saltern.states._calls import ask, set_only
from saltern.states._readiness import once_ready


@state("selinux.fcontext_policy_present")
def fcontext_policy_present(
    ctx: ReadContext,
    name: str,
    sel_type: str,
    filetype: str = "a",
    sel_user: str | None = None,
    sel_level: str | None = None,
) -> Plan:
    """Keep a rule that labels the paths which match `name`. No existing file is relabelled.

    `filetype` is `a` for all, or one of `f d c b s l p`.

    Example:
        /srv/www(/.*)?:
          selinux.fcontext_policy_present:
            - sel_type: httpd_sys_content_t
    """
    kind = filetype_id_to_string(ctx, filetype)
    wanted = set_only(sel_type=sel_type, sel_user=sel_user, sel_level=sel_level)

    def plan() -> Plan:
        old = ask(ctx, look := Call.of("selinux.fcontext_get_policy", name, filetype=filetype))
        if not old:
            changes = {"old": {}, "new": {name: {"filetype": kind, "sel_type": sel_type}}}
        elif new := {key: value for key, value in wanted.items() if old.get(key) != value}:
            changes = {"old": {name: {key: old.get(key) for key in new}}, "new": {name: new}}
        else:
            details = f'filetype "{kind}" and sel_type "{sel_type}"'
            return Plan(comment=f"{_policy(name)} already present with specified {details}.")
        add = Call.of("selinux.fcontext_add_policy", name, filetype=filetype, **wanted)
        return _plan(name, "added", add, look.answering(old), changes)

    return once_ready(plan, f"{_policy(name)} is set to be added")


@state("selinux.fcontext_policy_absent")
def fcontext_policy_absent(
    ctx: ReadContext,
    name: str,
    filetype: str = "a",
    sel_type: str | None = None,
    sel_user: str | None = None,
    sel_level: str | None = None,
) -> Plan:
    """Remove this host's rule for a pattern, if it agrees with the other arguments.

    Example:
        /srv/www(/.*)?: selinux.fcontext_policy_absent
    """
    only = set_only(sel_type=sel_type, sel_user=sel_user, sel_level=sel_level)
    old = ask(ctx, look := Call.of("selinux.fcontext_get_policy", name, filetype=filetype, **only))
    if not (old and ctx.call("selinux.fcontext_is_local", name, filetype)):
        return _no_local_rule(name, old, sel_type)
    delete = Call.of("selinux.fcontext_delete_policy", name, filetype=filetype)
    return _plan(name, "removed", delete, look.answering(old), {"old": {name: old}, "new": {}})


@state("selinux.fcontext_policy_applied")
def fcontext_policy_applied(ctx: ReadContext, name: AbsolutePath, recursive: bool = False) -> Plan:
    """Keep a path, and with `recursive` all below it, labelled as the rules say.

    Example:
        /srv/www:
          selinux.fcontext_policy_applied:
            - recursive: True
    """
    due = f"{name} is set to be relabelled"

    def plan() -> Plan:
        if not ctx.host.lexists(name):
            raise NotReadyError(f"{name} does not exist")
        if not ctx.call("selinux.fcontext_policy_is_applied", name, recursive):
            return Plan(comment=f'SElinux policies are already applied for filespec "{name}"')
        # No expectation: files come and go in a busy tree, and relabelling any is harmless.
        relabel = Call.of("selinux.fcontext_apply_policy", name, recursive)
        return Plan([Step(op=relabel, predicted=Change(due), done=_relabelled(name))])

    return once_ready(plan, due)


@state("selinux.port_policy_present")
def port_policy_present(
    ctx: ReadContext,
    name: str,
    sel_type: str,
    protocol: str | None = None,
    port: Any = None,
    sel_range: str | None = None,
) -> Plan:
    """Keep a port, or a range of them, at this type.

    `name` is like `tcp/8080` or `udp/5000-5010`, unless `protocol` and `port` are given.

    Example:
        tcp/2222:
          selinux.port_policy_present:
            - sel_type: ssh_port_t
    """
    where = set_only(protocol=protocol, port=port)

    def plan() -> Plan:
        if ctx.call("selinux.port_get_policy", name, sel_type=sel_type, **where):
            details = f'sel_type "{sel_type}", protocol "{protocol}" and port "{port}"'
            return Plan(comment=f"{_policy(name)} already present with specified {details}.")
        old = ask(ctx, look := Call.of("selinux.port_get_policy", name, **where))
        function = "selinux.port_modify_policy" if old else "selinux.port_add_policy"
        call = Call.of(function, name, sel_type=sel_type, **where, **set_only(sel_range=sel_range))
        return _plan(name, "added", call, look.answering(old), {"old": old}, new=look)

    return once_ready(plan, f"{_policy(name)} is set to be added")


@state("selinux.port_policy_absent")
def port_policy_absent(
    ctx: ReadContext,
    name: str,
    sel_type: str | None = None,
    protocol: str | None = None,
    port: Any = None,
) -> Plan:
    """Remove this host's rule for a port; with `sel_type`, only if it gives that type.

    Example:
        tcp/2222: selinux.port_policy_absent
    """
    where = set_only(protocol=protocol, port=port)
    look = Call.of("selinux.port_get_policy", name, **where, **set_only(sel_type=sel_type))
    if not ((old := ask(ctx, look)) and ctx.call("selinux.port_is_local", name, **where)):
        return _no_local_rule(name, old, sel_type)
    delete = Call.of("selinux.port_delete_policy", name, **where)
    return _plan(name, "removed", delete, look.answering(old), {"old": old}, new=look)


def _policy(name: str) -> str:
    return f'SELinux policy for "{name}"'


def _no_local_rule(name: str, built_in: Any, sel_type: str | None) -> Plan:
    if built_in and sel_type:
        raise StateError(f"{_policy(name)} is part of a policy module, and cannot be removed")
    return Plan(comment=f"{_policy(name)} already absent")


def _plan(
    name: str, verb: str, call: Call, seen: Answer, changes: dict[str, Any], new: Call | None = None
) -> Plan:
    """`new` asks for the part of the changes that is known only afterwards."""
    predicted = Change(f"{_policy(name)} is set to be {verb}", {} if new else changes)
    done = _rule_changed(_policy(name), verb, changes, new)
    return Plan([Step(op=call, expect=seen, predicted=predicted, done=done)])


@reporter
def _rule_changed(
    ctx: ReadContext, said: Any, subject: str, verb: str, changes: dict[str, Any], new: Call | None
) -> Change:
    if said["retcode"]:
        raise StateError(f"{subject} could not be {verb}: {said['stderr']}")
    return Change(f"{subject} has been {verb}", changes | ({"new": ask(ctx, new)} if new else {}))


@reporter
def _relabelled(ctx: ReadContext, said: Any, name: str) -> Change:
    if said["retcode"]:
        raise StateError(f"Failed to relabel {name}: {said['stderr']}", said.get("changes", {}))
    return Change(f"{name} has been relabelled", said.get("changes", {}))
