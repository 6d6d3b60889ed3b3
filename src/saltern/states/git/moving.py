"""Bringing a working tree to a commit, losing nothing that the state has not given up."""

from typing import Any

from saltern.errors import ArgumentError, StateError
from saltern.host.handover import operand
from saltern.registry import ArgumentGroup, Change
from saltern.registry.legacy import Step
from saltern.states.file.steps import Action, Discovery, apply_steps, combine
from saltern.states.git.remote import Checkout, Goal


class Policy(ArgumentGroup, frozen=True, kw_only=True):
    branch: str | None = None
    update_head: bool = True
    force_checkout: bool = False
    force_reset: Any = False

    def check(self) -> None:
        if self.force_reset not in (True, False, "remote-changes"):
            raise ArgumentError("'force_reset' must be one of True, False, or 'remote-changes'")
        if self.branch:
            operand(self.branch, "branch")


class Mover:
    """Observes the working tree once, when it is made."""

    def __init__(self, checkout: Checkout, goal: Goal, policy: Policy) -> None:
        self._checkout, self._git, self._goal, self._policy = checkout, checkout.git, goal, policy
        self._head, self._current = self._git.commit("HEAD"), self._git.branch()
        self._is_dirty = self._git.has_local_changes()
        self._branch = policy.branch or self._current
        self._switches = self._branch != self._current

    def plan(self, commit: str) -> list[Step]:
        """The steps to a commit that has been fetched."""
        if self._stays() and commit != self._head:
            return []
        tip = self._git.commit(f"refs/heads/{self._branch}") if self._switches else self._head
        start = tip or (commit if self._switches else None)
        steps = [*self._plan_switch(tip, commit), *self._plan_move(start, commit)]
        if commit != self._head:
            report = Change(changes={"revision": {"old": self._head, "new": commit}})
            steps.append(Discovery(report, lambda: report))
        return [*steps, *self._plan_tracking()]

    def plan_after_fetch(self) -> list[Step]:
        """Whether it is a fast-forward cannot be known before the commit is here."""
        if self._stays():
            return []
        if self._is_dirty and not self._switches:
            self._require_reset("there are uncommitted changes", self._goal.commit)
        old, new = self._head, self._goal.commit

        def move() -> Change:
            return combine(apply_steps(self.plan(self._checkout.require_commit(self._goal))))

        comment = f"Repository would be updated from {old or 'nothing':.7} to {new:.7}"
        return [Discovery(Change(comment, {"revision": {"old": old, "new": new}}), move)]

    def describe_rest(self, commit: str | None) -> str:
        """The comment when there is nothing to do."""
        if commit != self._head:
            return f"HEAD is not at {self._place()}, and stays since 'update_head' is False"
        comment = f"Repository {self._checkout.target} is up-to-date"
        hint = ", but with uncommitted changes. Set 'force_reset' to True to discard them."
        return comment + hint if self._is_dirty else comment

    def _stays(self) -> bool:
        return not self._policy.update_head and not self._switches

    def _plan_switch(self, tip: str | None, commit: str) -> list[Step]:
        if not self._switches or not (branch := self._branch):
            return []
        if self._is_dirty and not self._policy.force_checkout:
            raise StateError(
                f"Local branch '{self._current or 'HEAD'}' has uncommitted changes. "
                "Set 'force_checkout' to True to discard them and proceed."
            )
        force = ["--force"] if self._policy.force_checkout else []
        if tip:
            comment, words = f"Branch '{branch}' {{}} checked out", [branch]
        else:
            comment = f"New branch '{branch}' {{}} checked out, at {self._place()}"
            words = ["-b", branch, commit]
        return [self._step(comment, {}, "checkout", *force, *words, "--")]

    def _plan_move(self, start: str | None, commit: str) -> list[Step]:
        is_dirty, place = self._is_dirty and not self._switches, self._place()
        if start == commit and not (is_dirty and self._policy.force_reset is True):
            return []
        if is_dirty:
            self._require_reset("there are uncommitted changes", commit)
        elif not start or self._git.ask("merge-base", "--is-ancestor", start, commit) is not None:
            comment = f"Repository {{}} fast-forwarded to {place}"
            return [self._step(comment, {}, "merge", "--ff-only", commit)]
        else:
            self._require_reset("this is not a fast-forward merge", commit)
        comment = f"Repository {{}} hard-reset to {place}"
        return [self._step(comment, {"forced update": True}, "reset", "--hard", commit, "--")]

    def _plan_tracking(self) -> list[Step]:
        goal, branch, remote = self._goal, self._branch, self._checkout.remote
        if not branch or goal.kind == "HEAD":
            return []
        keys = [f"branch.{branch}.remote", f"branch.{branch}.merge"]
        found = [self._git.ask("config", "--get", key) for key in keys]
        if goal.kind != "branch":
            words = ["branch", "--unset-upstream", "--", branch]
            return [self._step("Tracking branch {} unset", {}, *words)] if all(found) else []
        wanted = [remote, f"refs/heads/{goal.rev}"]
        if found == wanted:
            return []

        def track() -> None:  # `git branch` refuses, in a clone of one other branch
            for key, value in zip(keys, wanted, strict=True):
                self._git("config", "--replace-all", key, value)

        change = f"{'updated' if all(found) else 'set'} to {remote}/{goal.rev}"
        predicted, done = (Change(f"Tracking branch {verb} {change}") for verb in _TENSES)
        return [Action(predicted, done, track)]

    def _require_reset(self, obstacle: str, commit: str) -> None:
        if not self._policy.force_reset:
            raise StateError(
                f"Repository would be updated from {self._head or 'nothing':.7} to {commit:.7}, "
                f"but {obstacle}. Set 'force_reset' to True (or 'remote-changes') to force this "
                "update and discard what is local."
            )

    def _place(self) -> str:
        goal = self._goal
        names = {"HEAD": "remote HEAD", "branch": f"{self._checkout.remote}/{goal.rev}"}
        if goal.kind == "commit":
            return goal.commit[:7]
        return f"{names.get(goal.kind, goal.rev)} ({goal.commit:.7})"

    def _step(self, comment: str, changes: dict[str, Any], *words: str) -> Step:
        """`comment` has `{}` for its verb. Git may go online even here, for LFS."""
        predicted, done = (Change(comment.replace("{}", verb, 1), changes) for verb in _TENSES)
        return Action(predicted, done, lambda: self._checkout.online(*words))


_TENSES = ("would be", "was")
