"""git.cloned, git.detached and git.present: repositories that do not follow a branch."""

from saltern.errors import StateError
from saltern.host import paths
from saltern.host.inputs import operand
from saltern.host.readiness import require_user
from saltern.modules.git.changing import Setup
from saltern.modules.git.running import Caller
from saltern.ops import Call, Remove
from saltern.registry import Change, Plan, ReadContext, Step, blocked, reporter, state
from saltern.registry.types import AbsolutePath, removable
from saltern.states._readiness import once_ready
from saltern.states.git.remote import Checkout, Goal, find_goal, is_commit_id, must_be_emptied
from saltern.states.git.repository import Repository, expecting, runner_of


@state("git.cloned")
def cloned(
    ctx: ReadContext, name: str, target: str, caller: Caller, branch: str | None = None
) -> Plan:
    """Clone the repository `name` once, and keep `branch` checked out. Nothing is ever fetched.

    Example:
        https://example.com/dotfiles.git:
          git.cloned:
            - target: /home/ada/dotfiles
            - user: ada
    """
    checkout = Checkout(ctx, name, target, "origin", caller)
    options = [f"--branch={operand(branch, 'branch')}"] if branch else []
    if not checkout.exists():
        if ctx.host.is_folder(target) and ctx.host.list_folder(target):
            raise StateError(f"Target '{target}' exists, is non-empty and is not a git repository")
        manner = f" with branch '{branch}'" if branch else ""
        return Plan([checkout.plan_clone(options, False, manner)])

    def plan() -> Plan:
        checkout.require_intact()
        if not branch:
            return Plan(comment=f"Repository already exists at {target}")
        current, (refs, seen) = checkout.branch() or "HEAD", checkout.refs()
        tagged = refs.get(f"refs/tags/{branch}^{{}}") or refs.get(f"refs/tags/{branch}")
        if current == branch or (current == "HEAD" and tagged == refs.get("HEAD")):
            where = f"{target} and is checked out to branch '{branch}'"
            return Plan(comment=f"Repository already exists at {where}")
        changes = {"branch": {"old": current, "new": branch}}
        predicted = Change(f"Branch would be changed to '{branch}'", changes)
        remotes = {ref.split("/", 3)[-1] for ref in refs if ref.startswith("refs/remotes/")}
        if branch not in remotes and not checkout.commit(branch):
            # Git would take it for a file's name, and discard the changes to that.
            return Plan([blocked(predicted, f"Branch '{branch}' does not exist in {target}")])
        done = Change(f"Branch changed to '{branch}'", changes)
        switch = checkout.online("git.checkout", rev=branch)
        return Plan([Step(op=switch, expect=seen, predicted=predicted, done=done)])

    return once_ready(plan, f"Repository {target} would be checked")


@state("git.detached")
def detached(
    ctx: ReadContext,
    name: str,
    rev: str,
    target: str,
    caller: Caller,
    remote: str = "origin",
    force_clone: bool = False,
    force_checkout: bool = False,
    fetch_remote: bool = True,
    hard_reset: bool = False,
    submodules: bool = False,
) -> Plan:
    """Keep `target` at the commit that `rev` names, on no branch.

    The remote is not asked about a commit id that is here already, nor about anything if
    `fetch_remote` is False. `hard_reset` discards local changes.

    Example:
        https://example.com/app.git:
          git.detached:
            - target: /srv/app
            - rev: 4f2a9c1
    """
    operand(rev, "revision")
    checkout = Checkout(ctx, name, target, remote, caller)

    def plan() -> Plan:
        if not checkout.exists():
            goal = _remote_goal(checkout, rev)
            steps = [checkout.plan_clone([], force_clone, goal=goal), checkout.plan_check(goal)]
            steps.append(_detach(checkout, goal, None, force_checkout))
            return Plan(steps + (checkout.plan_submodules(True) if submodules else []))
        checkout.require_intact()
        goal = _goal_at_hand(checkout, rev, fetch_remote) or _remote_goal(checkout, rev)
        (refs, seen), steps = checkout.refs(), checkout.plan_address()
        old, new = refs.get("HEAD"), checkout.commit(goal.commit)
        if not new:
            specs = [f"refs/heads/*:refs/remotes/{remote}/*", "refs/tags/*:refs/tags/*"]
            steps += [checkout.plan_fetch(specs, force=True), checkout.plan_check(goal)]
        if hard_reset and checkout.ask("git.has_local_changes"):
            steps.append(_discard(checkout))
        moves = not new or new != old
        steps += [_detach(checkout, goal, old, force_checkout)] if moves else []
        steps += checkout.plan_submodules(moves) if submodules else []
        return Plan(expecting(seen, steps), "Already checked out at correct revision")

    return once_ready(plan, f"Revision '{rev}' would be checked out at {target}")


@state("git.present")
def present(
    ctx: ReadContext,
    name: AbsolutePath,
    caller: Caller,
    setup: Setup,
    force: bool = False,
    bare: bool = True,
) -> Plan:
    """Keep a repository in the folder `name`. `force` empties a folder that holds anything else.

    Example:
        /srv/git/app.git:
          git.present:
            - shared: group
    """
    if ctx.host.exists(paths.join(name, "HEAD" if bare else ".git")):
        return Plan()
    kind = "bare " if bare else ""
    predicted = Change(f"New {kind}repository would be created", {"new": name})

    def plan() -> Plan:
        steps = []
        if must_be_emptied(ctx, name, force, "force"):
            require_user(caller.user)
            ctx.call("git.version")  # nothing is deleted unless git can then be run
            steps = _plan_emptying(ctx, name, setup)
        create = Step(
            op=Call.of("git.init", cwd=name, bare=bare, **setup.given(), **runner_of(caller)),
            expect=None if steps else ctx.host.inspect(name, follow_symlinks=True).unmodified(),
            predicted=predicted,
            done=Change(f"Initialized {kind}repository in {name}", {"new": name}),
        )
        return Plan([*steps, create])

    return once_ready(plan, predicted.comment)


def _plan_emptying(ctx: ReadContext, name: str, setup: Setup) -> list[Step]:
    """The folder itself stays, with its owner and mode."""
    folder = removable(ctx.host.real_path(name))
    if setup.template and ctx.host.is_within(paths.join("/", setup.template), folder):
        raise StateError(f"Refusing to empty {name}: it holds {setup.template}")
    entries = ctx.host.walk(folder, max_depth=1)
    changes = {"forced init": True}
    report = Step(
        predicted=Change(f"The contents of {name} would be deleted", changes),
        done=Change(changes=changes),
    )
    return [*(Step(op=Remove(each.path, recursive=True), expect=each) for each in entries), report]


def _remote_goal(checkout: Checkout, rev: str) -> Goal:
    if goal := find_goal(rev, checkout.remote_refs()):
        return goal
    raise StateError(f"Revision '{rev}' does not exist")


def _goal_at_hand(checkout: Checkout, rev: str, may_fetch: bool) -> Goal | None:
    names = [rev] if is_commit_id(rev) else []
    if not may_fetch:
        names += [f"refs/remotes/{checkout.remote}/{rev}", f"refs/tags/{rev}"]
    if commit := next(filter(None, map(checkout.commit, names)), None):
        return Goal(rev, "commit", commit)
    if not may_fetch:
        raise StateError(f"Revision '{rev}' does not exist here, and 'fetch_remote' is False")
    return None


def _discard(checkout: Checkout) -> Step:
    changes = {"forced update": True}
    return Step(
        op=checkout.online("git.reset", opts=["--hard", "HEAD"]),
        predicted=Change(f"Hard reset to HEAD would be performed on {checkout.folder}", changes),
        done=Change("Repository was reset to HEAD", changes),
    )


def _detach(checkout: Checkout, goal: Goal, old: str | None, force: bool) -> Step:
    return Step(
        op=checkout.online("git.checkout", goal.commit, force=force, opts=["--detach"]),
        predicted=_head_change("would be", checkout.folder, old, goal.commit),
        done=_detached(checkout.folder, checkout.runner, old),
    )


def _head_change(verb: str, folder: str, old: str | None, new: str) -> Change:
    comment = f"Commit ID {new} {verb} checked out at {folder}"
    return Change(comment, {"HEAD": {"old": old, "new": new}})


@reporter
def _detached(
    ctx: ReadContext, _: str, folder: str, runner: dict[str, str], old: str | None
) -> Change:
    return _head_change("was", folder, old, Repository(ctx, folder, runner).ask("git.revision"))
