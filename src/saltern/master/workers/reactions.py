"""Rendering reactor SLS in a worker, and reading the jobs that they declare."""

import glob
import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

from saltern.client.jobs import job_for, read_arguments, read_keywords
from saltern.config import MasterConfig
from saltern.dialect.text import decode_text
from saltern.dialect.values import as_list
from saltern.engine.low import is_glob
from saltern.errors import ArgumentError, SalternError, TreeError, describe_os_error
from saltern.grains import collect_grains
from saltern.master.workers.messages import Action, ReactionPlan, ReactionTask
from saltern.master.workers.node import MasterNode
from saltern.messages.automation import REACTOR_USER, is_wheel
from saltern.messages.codec import pack, unpack
from saltern.messages.jobs import Job
from saltern.registry import Context
from saltern.registry.context import JobInfo
from saltern.render.hosts.text import host_text
from saltern.render.renderer import state_renderer
from saltern.secrecy import MASK
from saltern.tree.urls import parse_salt_url

_NOT_FOR_THE_FUNCTION = ("args", "arg", "kwarg", "order")
_FOR_PUBLISHING = (
    "tgt",
    "tgt_type",
    "expr_form",
    "ret",
    "timeout",
    "delimiter",
    "metadata",
    "name",
)


def plan_reaction(config: MasterConfig, task: ReactionTask) -> ReactionPlan:
    """A file with an error starts nothing, but the entry's other files still run."""
    job = JobInfo(task.id, user=REACTOR_USER)
    ctx = Context(config, MasterNode(config, cause=task.id), job)
    ctx.grains, ctx.pillar = collect_grains(config), {}
    plan = ReactionPlan()
    for pattern in task.paths:
        for path in _list_or_report(plan, pattern, _expand(ctx, pattern)):
            plan.actions += _list_or_report(plan, path, _actions(ctx, path, task))
    for action in plan.actions:
        action.job.secrets = ctx.secrets.within([action.job.args, action.job.kwargs])
    plan.problems = ctx.secrets.redact(plan.problems)
    return plan


def _list_or_report(plan: ReactionPlan, path: str, items: Iterator[Any]) -> list[Any]:
    try:
        return list(items)
    except (SalternError, RecursionError) as error:
        plan.problems.append(f"{path}: {error}")
    except OSError as error:
        plan.problems.append(describe_os_error(error))
    return []


def _expand(ctx: Context, pattern: str) -> Iterator[str]:
    if pattern.startswith("salt://"):
        wanted, saltenv = parse_salt_url(pattern, "base")
        if not is_glob(wanted):
            yield pattern
            return
        folder = os.path.dirname(re.split(r"[*?[]", wanted)[0])
        found = [
            f"salt://{path}" + ("" if saltenv == "base" else f"?saltenv={saltenv}")
            for path in ctx.files.walk(folder, saltenv).files
            if fnmatchcase(path, wanted) and path.count("/") == wanted.count("/")
        ]
    elif os.path.isabs(pattern):
        found = sorted(glob.glob(pattern))
    else:
        raise TreeError("a reactor SLS needs a salt:// URL or an absolute path")
    if not found:
        raise TreeError("there is no such file")
    yield from found


def _actions(ctx: Context, url: str, task: ReactionTask) -> Iterator[Action]:
    renderer, (path, saltenv) = ctx.shared(state_renderer), parse_salt_url(url, "base")
    variables = {"tag": task.tag, "data": unpack(task.data)}
    if host := host_text(ctx):
        host.receive(task.tag, "the event's tag")
        host.receive_fields(variables["data"], "the event's field")
    if url.startswith("salt://"):
        sls = path.removesuffix(".sls").replace("/", ".")
        high = renderer.sls(path, saltenv, sls, variables)
    else:
        with open(path, "rb") as file:
            high = renderer.data(decode_text(file.read(), path), path, saltenv, variables)
    if not isinstance(high, dict | None):
        raise ArgumentError("it must be a mapping of IDs to reactions")
    declared = [each for name, body in (high or {}).items() for each in _declarations(name, body)]
    for name, function, arguments in sorted(
        declared, key=lambda each: _sort_key(each[2].get("order"))
    ):
        try:
            _refuse_masks(task, arguments)
            yield read_action(f"{url}: {name}", function, arguments)
        except ArgumentError as error:
            raise ArgumentError(f"{name}: {error}") from None


def _refuse_masks(task: ReactionTask, arguments: dict[str, Any]) -> None:
    """Saltern's own reports may be passed on as they are, such as to a chat room."""
    if MASK.encode() not in task.data or MASK.encode() not in pack(arguments):
        return
    if not task.tag.startswith("salt/") or unpack(task.data).get("return") == MASK:
        raise ArgumentError(
            "it passes on a value that is masked in the event because it is secret. Have the job "
            "read the secret from its own pillar."
        )


def _declarations(name: Any, body: Any) -> Iterator[tuple[Any, str, dict[str, Any]]]:
    """`local.test.ping: [...]`, `local: [test.ping, ...]`, or the bare name."""
    if not isinstance(body, dict | str):
        raise ArgumentError(f"{name}: it must name a function, such as local.state.apply")
    for key, listed in ({body: []} if isinstance(body, str) else body).items():
        items = as_list(listed or [])
        function = ".".join([str(key), *(item for item in items if isinstance(item, str))])
        yield name, function, read_keywords([item for item in items if not isinstance(item, str)])


def _sort_key(order: Any) -> float:
    if isinstance(order, int):
        return order
    return {"first": float("-inf"), "last": float("inf")}.get(str(order), 10_000)


def read_action(name: str, declared: str, given: dict[str, Any]) -> Action:
    kind, _, function = declared.partition(".")
    if kind not in ("local", "cmd", "runner", "wheel") or "." not in function:
        raise ArgumentError(f"'{declared}' is not local., runner. or wheel. and a function's name")
    if kind == "wheel" and not is_wheel(function):
        raise ArgumentError(f"there is no wheel function '{function}'")
    args, kwargs = _arguments(given)
    others = {key: value for key, value in given.items() if key not in _NOT_FOR_THE_FUNCTION}
    if kind in ("runner", "wheel"):
        return Action(name, Job(function, args, others | kwargs))
    if unknown := others.keys() - set(_FOR_PUBLISHING):
        raise ArgumentError(
            f"'{min(unknown)}' has no meaning here; the function's own go in 'args'"
        )
    target_type = given.get("tgt_type") or given.get("expr_form") or "glob"
    job = job_for(given.get("tgt"), str(target_type), function, args, kwargs, given.get("ret"))
    job.metadata = read_keywords(given.get("metadata"))
    return Action(name, job, str(given.get("delimiter", ":")))


def _arguments(given: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
    if "args" not in given:
        return read_arguments(given.get("arg"), given.get("kwarg"))
    if "arg" in given or "kwarg" in given:
        raise ArgumentError("give either 'args', or 'arg' and 'kwarg'")
    items = as_list(given["args"] or [])
    keywords = read_keywords([item for item in items if isinstance(item, dict)])
    return [item for item in items if not isinstance(item, dict)], keywords
