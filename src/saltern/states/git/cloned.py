"""git.cloned, git.detached and git.present: repositories that do not follow a branch."""

import os

from saltern.errors import StateError
from saltern.host.handover import operand
from saltern.modules.git.changing import Setup
from saltern.modules.git.running import Caller, Git
from saltern.registry import Change, Context, state
from saltern.registry.legacy import Plan, Step
from saltern.registry.types import absolute
from saltern.states._readiness import once_ready
from saltern.states.file.steps import Action, Discovery
from saltern.states.git.remote import Checkout, Goal, find_goal, is_commit_id, plan_emptying


@state("git.cloned")
def cloned(ctx: Context, name: str, target: str, caller: Caller, branch: str | None = None) -> Plan:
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
        if os.path.isdir(target) and os.listdir(target):
            raise StateError(f"Target '{target}' exists, is non-empty and is not a git repository")
        return Plan(
            checkout.plan_clone(options, False, f" with branch '{branch}'" if branch else "")
        )

    def plan() -> Plan:
        git = checkout.git
        current = git.branch() or "HEAD"
        if not branch:
            return Plan(comment=f"Repository already exists at {target}")
        is_at_tag = current == "HEAD" and git.commit(f"refs/tags/{branch}") == git.commit("HEAD")
        if current == branch or is_at_tag:
            where = f"{target} and is checked out to branch '{branch}'"
            return Plan(comment=f"Repository already exists at {where}")
        changes = {"branch": {"old": current, "new": branch}}
        predicted = Change(f"Branch would be changed to '{branch}'", changes)
        done = Change(f"Branch changed to '{branch}'", changes)
        return Plan([Action(predicted, done, lambda: checkout.online("checkout", branch, "--"))])

    return once_ready(plan, f"Repository {target} would be checked")


@state("git.detached")
def detached(
    ctx: Context,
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
    git = checkout.git

    def plan() -> Plan:
        exists = checkout.exists()
        goal = _goal_at_hand(checkout, rev, fetch_remote) if exists else None
        steps = checkout.plan_address() if exists else []
        if not (goal := goal or find_goal(rev, checkout.remote_refs())):
            raise StateError(f"Revision '{rev}' does not exist")
        old, new = (git.commit("HEAD"), git.commit(goal.commit)) if exists else (None, None)
        if not exists:
            steps += checkout.plan_clone([], force_clone)
        elif not new:
            specs = (f"refs/heads/*:refs/remotes/{remote}/*", "refs/tags/*:refs/tags/*")
            steps.append(checkout.plan_fetch("--force", "--", remote, *specs))
        if exists and hard_reset and git.has_local_changes():
            steps.append(_discard(checkout))
        moves = not new or new != old
        steps += [_detach(checkout, goal, old, force_checkout)] if moves else []
        steps += checkout.plan_submodules(moves) if submodules else []
        return Plan(steps, "Already checked out at correct revision")

    return once_ready(plan, f"Revision '{rev}' would be checked out at {target}")


@state("git.present")
def present(
    ctx: Context, name: str, caller: Caller, setup: Setup, force: bool = False, bare: bool = True
) -> Plan:
    """Keep a repository in the folder `name`. `force` empties a folder that holds anything else.

    Example:
        /srv/git/app.git:
          git.present:
            - shared: group
    """
    name, kind = absolute(name), "bare " if bare else ""
    if os.path.exists(os.path.join(name, "HEAD" if bare else ".git")):
        return Plan()
    words = ["init", *(["--bare"] if bare else []), *setup.words(), "--", name]
    create = Action(
        Change(f"New {kind}repository would be created", {"new": name}),
        Change(f"Initialized {kind}repository in {name}", {"new": name}),
        lambda: Git(ctx, "/", caller)(*words),
    )
    return Plan([*plan_emptying(name, force, "force", "forced init"), create])


def _goal_at_hand(checkout: Checkout, rev: str, may_fetch: bool) -> Goal | None:
    names = [rev] if is_commit_id(rev) else []
    if not may_fetch:
        names += [f"refs/remotes/{checkout.remote}/{rev}", f"refs/tags/{rev}"]
    if commit := next(filter(None, map(checkout.git.commit, names)), None):
        return Goal(rev, "commit", commit)
    if not may_fetch:
        raise StateError(f"Revision '{rev}' does not exist here, and 'fetch_remote' is False")
    return None


def _discard(checkout: Checkout) -> Step:
    changes = {"forced update": True}
    return Action(
        Change(f"Hard reset to HEAD would be performed on {checkout.target}", changes),
        Change("Repository was reset to HEAD", changes),
        lambda: checkout.online("reset", "--hard", "HEAD", "--"),
    )


def _detach(checkout: Checkout, goal: Goal, old: str | None, force: bool) -> Step:
    def report(verb: str, commit: str) -> Change:
        comment = f"Commit ID {commit} {verb} checked out at {checkout.target}"
        return Change(comment, {"HEAD": {"old": old, "new": commit}})

    def detach() -> Change:
        commit = checkout.require_commit(goal)
        checkout.online("checkout", "--detach", *(["--force"] if force else []), commit, "--")
        return report("was", commit)

    return Discovery(report("would be", goal.commit), detach)
