"""git.latest."""

from fnmatch import fnmatchcase
from typing import Any

from saltern.errors import ArgumentError, StateError
from saltern.host.handover import operand
from saltern.modules.git.running import Caller
from saltern.registry import ArgumentGroup, Change, Context, state
from saltern.registry.legacy import Plan, Step
from saltern.states._readiness import once_ready
from saltern.states.file.steps import Action, Discovery, apply_steps, combine
from saltern.states.git.moving import Mover, Policy
from saltern.states.git.remote import Checkout, Goal, find_goal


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
    ctx: Context,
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

    `branch` names the local branch. Nothing is lost unless it is asked for: `force_clone` empties
    a folder that is no repository, `force_fetch` accepts rewritten history, `force_checkout`
    changes branch despite local changes, and `force_reset` discards local changes and commits
    (with `remote-changes`, only when there is something to update). `sync_tags` deletes the tags
    that the remote lacks. `identity` is an SSH key's path or salt:// URL, or a list of them.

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
        if bare or mirror:
            steps = _plan_bare(checkout, refs, fetching, mirror)
            return Plan(steps, f"Repository {target} is up-to-date")
        goal = find_goal(rev, refs)
        if fetching.depth and (not goal or goal.kind == "commit"):
            raise ArgumentError("With 'depth', 'rev' must be a branch or a tag of the remote")
        if checkout.exists():
            return _plan_update(checkout, refs, goal, fetching, policy, submodules)
        return Plan(_plan_clone(checkout, goal, fetching, policy, submodules))

    verb = "updated in" if checkout.exists(bare or mirror) else "cloned to"
    return once_ready(plan, f"Repository {checkout.shown_url} would be {verb} {target}")


def _plan_clone(
    checkout: Checkout, goal: Goal | None, fetching: Fetching, policy: Policy, submodules: bool
) -> list[Step]:
    options = [] if fetching.fetch_tags or (goal and goal.kind == "tag") else ["--no-tags"]
    if fetching.depth and goal:
        options.append(f"--depth={fetching.depth}")
        options += [] if goal.kind == "HEAD" else [f"--branch={goal.rev}"]
    steps = checkout.plan_clone(options, fetching.force_clone)
    if goal is None:
        return steps

    def settle() -> Change:
        # A new clone has nothing to lose, so it goes to `rev` even if that is behind.
        forceful = Policy(branch=policy.branch, force_reset=True, force_checkout=True)
        commit = checkout.require_commit(goal)
        reports = apply_steps(Mover(checkout, goal, forceful).plan(commit))
        return Change(combine(reports).comment, {"revision": {"old": None, "new": commit}})

    return [
        *steps,
        Discovery(Change(), settle),
        *(checkout.plan_submodules(True) if submodules else ()),
    ]


def _plan_update(
    checkout: Checkout,
    refs: dict[str, str],
    goal: Goal | None,
    fetching: Fetching,
    policy: Policy,
    submodules: bool,
) -> Plan:
    git = checkout.git
    if goal is None:
        if git.commit("HEAD"):
            raise StateError("Remote repository is empty, and the local one is not")
        return Plan(checkout.plan_address(), f"Repository {checkout.target} is up-to-date")
    mover, local, commit = Mover(checkout, goal, policy), git.refs(), git.commit(goal.commit)
    steps = checkout.plan_address()
    new_tags, old_tags = _tag_differences(local, refs, fetching)
    if _is_stale(checkout, local, refs, goal, policy) or new_tags or not commit:
        steps.append(checkout.plan_fetch(*_fetch_words(checkout.remote, goal, fetching)))
    if new_tags:
        report = Change(changes={"new_tags": new_tags})
        steps.append(Discovery(report, lambda: report))
    moves = mover.plan(commit) if commit else mover.plan_after_fetch()
    steps += moves
    if old_tags:
        steps.append(_delete_tags(checkout, old_tags))
    if submodules:
        steps += checkout.plan_submodules(bool(moves))
    return Plan(steps, mover.describe_rest(commit))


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


def _fetch_words(remote: str, goal: Goal, fetching: Fetching) -> list[str]:
    branches, tags = (
        {fetching.refspec_branch},
        {fetching.refspec_tag} if fetching.fetch_tags else set(),
    )
    if goal.kind in ("branch", "tag"):
        (branches if goal.kind == "branch" else tags).add(goal.rev)
    specs = [f"refs/heads/{name}:refs/remotes/{remote}/{name}" for name in sorted(branches)]
    specs += [f"+refs/tags/{name}:refs/tags/{name}" for name in sorted(tags)]
    specs += ["HEAD"] if goal.kind == "HEAD" else []
    # An empty refmap, or the remote's configured "+" would force every update.
    options = ["--no-tags", "--refmap=", *(["--force"] if fetching.force_fetch else [])]
    return [*options, "--", remote, *specs]


def _delete_tags(checkout: Checkout, tags: list[str]) -> Step:
    def report(verb: str) -> Change:
        comment = f"The following tags {verb} removed from the local checkout: {', '.join(tags)}"
        return Change(comment, {"deleted_tags": tags})

    return Action(
        report("would be"), report("were"), lambda: checkout.git("tag", "-d", "--", *tags)
    )


def _plan_bare(
    checkout: Checkout, refs: dict[str, str], fetching: Fetching, mirror: bool
) -> list[Step]:
    git = checkout.git
    if checkout.exists(bare=True):
        kinds = ("refs/",) if mirror else ("refs/heads/", "refs/tags/")
        local, old, steps = git.refs(), git.commit("HEAD"), checkout.plan_address()
        known = {*refs, *local} if mirror else refs
        if all(local.get(ref) == refs.get(ref) for ref in known if ref.startswith(kinds)):
            return steps
        options = ["--force"] if mirror or fetching.force_fetch else []
        options += ["--prune"] if mirror else []
        specs = (f"{kind}*:{kind}*" for kind in kinds)
        steps.append(checkout.plan_fetch(*options, "--", checkout.remote, *specs))
    else:
        option, manner = ("--mirror", " as mirror") if mirror else ("--bare", " as bare repository")
        old, steps = None, checkout.plan_clone([option], fetching.force_clone, manner)

    def moved(new: str | None) -> Change:
        changes: dict[str, Any] = {"revision": {"old": old, "new": new}} if new != old else {}
        return Change(changes=changes)

    predicted = moved(refs.get("HEAD")) if old else Change()
    return [*steps, Discovery(predicted, lambda: moved(git.commit("HEAD")))]
