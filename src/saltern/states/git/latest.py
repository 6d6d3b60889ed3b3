"""git.latest."""

from fnmatch import fnmatchcase

from saltern.errors import ArgumentError, StateError
from saltern.host.inputs import operand
from saltern.modules.git.running import Caller
from saltern.registry import ArgumentGroup, Change, Plan, ReadContext, Step, reporter, state
from saltern.states._readiness import once_ready
from saltern.states.git.moving import Mover, Policy
from saltern.states.git.remote import Checkout, Goal, find_goal
from saltern.states.git.repository import Repository, expecting, in_tenses


class Fetching(ArgumentGroup, frozen=True, kw_only=True):
    force_clone: bool = False
    force_fetch: bool = False
    fetch_tags: bool = True
    sync_tags: bool = True
    depth: int | None = None
    refspec_branch: str = "*"
    refspec_tag: str = "*"


@state("git.latest")
def latest(
    ctx: ReadContext,
    name: str,
    target: str,
    caller: Caller,
    fetching: Fetching,
    policy: Policy,
    rev: str = "HEAD",
    remote: str = "origin",
    submodules: bool = False,
    bare: bool = False,
    mirror: bool = False,
) -> Plan:
    """Keep `target` a clone of the repository `name`, at the branch, tag or commit `rev`.

    `branch` names the local branch. Nothing is lost unless it is asked for: `force_clone` puts a
    finished clone in place of what a folder holds, `force_fetch` accepts rewritten history,
    `force_checkout` changes branch despite local changes, and `force_reset` discards local changes
    and commits (with `remote-changes`, only when there is something to update). `sync_tags` deletes
    the tags that the remote lacks.
    `identity` is an SSH key's path or salt:// URL, or a list of them. With one, a new host's key is
    trusted, from OpenSSH 7.6 on; before that, the host must be in known_hosts.

    Example:
        https://example.com/app.git:
          git.latest:
            - target: /srv/app
            - rev: v2.1
            - user: deploy
    """
    operand(rev, "revision")
    policy.check()
    if rev != "HEAD" and (bare or mirror):
        raise ArgumentError("'rev' is not compatible with the 'mirror' and 'bare' arguments")
    checkout = Checkout(ctx, name, target, remote, caller)

    def plan() -> Plan:
        refs = checkout.remote_refs()
        if checkout.exists(bare or mirror):
            checkout.require_intact()
        if bare or mirror:
            steps = _plan_bare(checkout, refs, fetching, mirror)
            return Plan(steps, f"Repository {target} is up-to-date")
        goal = find_goal(rev, refs)
        if fetching.depth and (not goal or goal.kind == "commit"):
            raise ArgumentError("With 'depth', 'rev' must be a branch or a tag of the remote")
        if checkout.exists():
            return _plan_update(checkout, refs, goal, fetching, policy, submodules)
        return _plan_clone(checkout, goal, fetching, policy, submodules)

    verb = "updated in" if checkout.exists(bare or mirror) else "cloned to"
    return once_ready(plan, f"Repository {checkout.shown_url} would be {verb} {target}")


def _plan_clone(
    checkout: Checkout, goal: Goal | None, fetching: Fetching, policy: Policy, submodules: bool
) -> Plan:
    options = [] if fetching.fetch_tags or (goal and goal.kind == "tag") else ["--no-tags"]
    if goal is None:
        return Plan([checkout.plan_clone(options, fetching.force_clone)])
    if goal.kind == "HEAD" and not policy.branch and not fetching.depth:
        clone = checkout.plan_clone(options, fetching.force_clone)
        report = Step(done=_head_moved(checkout.folder, checkout.runner, None))
        return Plan([clone, report, *(checkout.plan_submodules(True) if submodules else ())])
    if fetching.depth:
        options.append(f"--depth={fetching.depth}")
        options += [] if goal.kind == "HEAD" else [f"--branch={goal.rev}"]
    # The way to `rev` depends on the history, so it is planned once the clone is here.
    clone = checkout.plan_clone([*options, "--no-checkout"], fetching.force_clone, goal=goal)
    return Plan([clone, checkout.plan_check(goal)], partial=True)


def _plan_update(
    checkout: Checkout,
    refs: dict[str, str],
    goal: Goal | None,
    fetching: Fetching,
    policy: Policy,
    submodules: bool,
) -> Plan:
    local, seen = checkout.refs()
    steps = checkout.plan_address()
    if goal is None:
        if "HEAD" in local:
            raise StateError("Remote repository is empty, and the local one is not")
        return Plan(expecting(seen, steps), f"Repository {checkout.folder} is up-to-date")
    mover = Mover(checkout, goal, policy, local)
    commit = goal.commit if goal.commit == local.get("HEAD") else checkout.commit(goal.commit)
    new_tags, old_tags = _tag_differences(local, refs, fetching)
    if _is_stale(checkout, local, refs, goal, policy) or new_tags or not commit:
        steps.append(_plan_fetch(checkout, goal, fetching))
    if new_tags:
        steps.append(in_tenses(None, "", {"new_tags": new_tags}))
    moves = mover.plan(commit) if commit else mover.predict()
    rest = [*moves, *_delete_tags(checkout, old_tags)]
    rest += checkout.plan_submodules(bool(moves)) if submodules else []
    if moves and not commit:
        predictions = (Step(predicted=step.predicted) for step in rest)
        return Plan(
            [*expecting(seen, steps), checkout.plan_check(goal), *predictions], partial=True
        )
    return Plan(expecting(seen, steps + rest), mover.describe_rest(commit))


def _is_stale(
    checkout: Checkout, local: dict[str, str], refs: dict[str, str], goal: Goal, policy: Policy
) -> bool:
    """Whether the local copy of the goal's own ref differs from the remote's."""
    if goal.kind == "branch":
        return local.get(f"refs/remotes/{checkout.remote}/{goal.rev}") != goal.commit
    if goal.kind != "tag":
        return False
    tag = f"refs/tags/{goal.rev}"
    here = local.get(f"{tag}^{{}}", local.get(tag))
    if here not in (None, goal.commit) and not policy.force_reset:
        raise StateError(
            f"The tag '{goal.rev}' has moved from {here:.7} to {goal.commit:.7} in the remote "
            "repository. Set 'force_reset' to True to follow it."
        )
    return local.get(tag) != refs[tag]


def _tag_differences(
    local: dict[str, str], refs: dict[str, str], fetching: Fetching
) -> tuple[list[str], list[str]]:
    """The tags to fetch, and those to delete."""

    def tags(all_refs: dict[str, str]) -> set[str]:
        names = (ref for ref in all_refs if ref.startswith("refs/tags/"))
        return {name.removeprefix("refs/tags/").removesuffix("^{}") for name in names}

    new = tags(refs) - tags(local) if fetching.fetch_tags else set()
    old = tags(local) - tags(refs) if fetching.sync_tags else set()
    return sorted(tag for tag in new if fnmatchcase(tag, fetching.refspec_tag)), sorted(old)


def _plan_fetch(checkout: Checkout, goal: Goal, fetching: Fetching) -> Step:
    remote, branches = checkout.remote, {fetching.refspec_branch}
    tags = {fetching.refspec_tag} if fetching.fetch_tags else set()
    if goal.kind in ("branch", "tag"):
        (branches if goal.kind == "branch" else tags).add(goal.rev)
    specs = [f"refs/heads/{name}:refs/remotes/{remote}/{name}" for name in sorted(branches)]
    specs += [f"+refs/tags/{name}:refs/tags/{name}" for name in sorted(tags)]
    specs += ["HEAD"] if goal.kind == "HEAD" else []
    # An empty refmap, or the remote's configured "+" would force every update.
    return checkout.plan_fetch(specs, fetching.force_fetch, ["--no-tags", "--refmap="])


def _delete_tags(checkout: Checkout, tags: list[str]) -> list[Step]:
    predicted, done = (
        Change(
            f"The following tags {verb} removed from the local checkout: {', '.join(tags)}",
            {"deleted_tags": tags},
        )
        for verb in ("would be", "were")
    )
    steps = [Step(op=checkout.call("git.tag", tag, opts="-d")) for tag in tags]
    return [*steps, Step(predicted=predicted, done=done)] if tags else []


def _plan_bare(
    checkout: Checkout, refs: dict[str, str], fetching: Fetching, mirror: bool
) -> list[Step]:
    if checkout.exists(bare=True):
        kinds = ("refs/",) if mirror else ("refs/heads/", "refs/tags/")
        local, seen = checkout.refs()
        old, steps = local.get("HEAD"), checkout.plan_address()
        known = {*refs, *local} if mirror else refs
        if all(local.get(ref) == refs.get(ref) for ref in known if ref.startswith(kinds)):
            return expecting(seen, steps)
        specs, force = [f"{kind}*:{kind}*" for kind in kinds], mirror or fetching.force_fetch
        fetch = checkout.plan_fetch(specs, force, ["--prune"] if mirror else [])
        steps = expecting(seen, [*steps, fetch])
    else:
        option, manner = ("--mirror", " as mirror") if mirror else ("--bare", " as bare repository")
        old, steps = None, [checkout.plan_clone([option], fetching.force_clone, manner)]
    predicted = _revision_change(old, refs.get("HEAD")) if old else Change()
    return [
        *steps,
        Step(predicted=predicted, done=_head_moved(checkout.folder, checkout.runner, old)),
    ]


def _revision_change(old: str | None, new: str | None) -> Change:
    return Change(changes={"revision": {"old": old, "new": new}} if new != old else {})


@reporter
def _head_moved(
    ctx: ReadContext, _: None, folder: str, runner: dict[str, str], old: str | None
) -> Change:
    return _revision_change(old, Repository(ctx, folder, runner).commit("HEAD"))
