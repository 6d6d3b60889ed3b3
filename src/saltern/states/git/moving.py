"""Bringing a working tree to a commit, losing nothing that the state has not given up."""

from typing import Any

from saltern.errors import ArgumentError, StateError
from saltern.host.inputs import operand
from saltern.ops import Call
from saltern.registry import ArgumentGroup, Change, Step
from saltern.states.git.remote import Checkout, Goal
from saltern.states.git.repository import in_tenses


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

    def __init__(
        self, checkout: Checkout, goal: Goal, policy: Policy, refs: dict[str, str]
    ) -> None:
        self._is_new = checkout.is_new_clone(refs)
        if self._is_new:  # it has nothing to lose, so it goes to `rev` even if that is behind
            policy = Policy(branch=policy.branch, force_reset=True, force_checkout=True)
        self._checkout, self._goal, self._policy, self._refs = checkout, goal, policy, refs
        self._head, self._current = refs.get("HEAD"), checkout.branch()
        self._is_dirty = not self._is_new and checkout.ask("git.has_local_changes")
        self._branch = policy.branch or self._current
        self._switches = self._branch != self._current

    def plan(self, commit: str) -> list[Step]:
        """The steps to a commit that has been fetched."""
        if self._stays() and commit != self._head:
            return []
        tip = self._refs.get(f"refs/heads/{self._branch}") if self._switches else self._head
        start = tip or (commit if self._switches else None)
        steps = [*self._plan_switch(tip, commit), *self._plan_move(start, commit)]
        if self._is_new:
            steps.insert(0, Step(op=self._checkout.online("git.reset", opts=["--hard", "HEAD"])))
        if commit != (old := None if self._is_new else self._head):
            steps.append(in_tenses(None, "", {"revision": {"old": old, "new": commit}}))
        return [*steps, *self._plan_tracking()]

    def predict(self) -> list[Step]:
        """Whether it is a fast-forward cannot be known before the commit is here."""
        if self._stays():
            return []
        if self._is_dirty and not self._switches:
            self._require_reset("there are uncommitted changes", self._goal.commit)
        old, new = self._head, self._goal.commit
        comment = f"Repository would be updated from {old or 'nothing':.7} to {new:.7}"
        return [Step(predicted=Change(comment, {"revision": {"old": old, "new": new}}))]

    def describe_rest(self, commit: str | None) -> str:
        """The comment when there is nothing to do."""
        if commit != self._head:
            return f"HEAD is not at {self._place()}, and stays since 'update_head' is False"
        comment = f"Repository {self._checkout.folder} is up-to-date"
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
        force = self._policy.force_checkout
        if tip:
            switch = self._checkout.online("git.checkout", branch, force=force)
            return [in_tenses(switch, f"Branch '{branch}' {{}} checked out")]
        create = self._checkout.online("git.checkout", commit, force=force, opts=["-b", branch])
        return [in_tenses(create, f"New branch '{branch}' {{}} checked out, at {self._place()}")]

    def _plan_move(self, start: str | None, commit: str) -> list[Step]:
        checkout, place = self._checkout, self._place()
        is_dirty = self._is_dirty and not self._switches
        if start == commit and not (is_dirty and self._policy.force_reset is True):
            return []
        if is_dirty:
            self._require_reset("there are uncommitted changes", commit)
        elif not start or checkout.ask("git.merge_base", refs=[start, commit], is_ancestor=True):
            merge = checkout.online("git.merge", rev=commit, opts=["--ff-only"])
            return [in_tenses(merge, f"Repository {{}} fast-forwarded to {place}")]
        else:
            self._require_reset("this is not a fast-forward merge", commit)
        reset = checkout.online("git.reset", opts=["--hard", commit])
        changes = {} if self._is_new else {"forced update": True}
        return [in_tenses(reset, f"Repository {{}} hard-reset to {place}", changes)]

    def _plan_tracking(self) -> list[Step]:
        checkout, goal, branch = self._checkout, self._goal, self._branch
        if not branch or goal.kind == "HEAD":
            return []
        wanted = {
            f"branch.{branch}.remote": checkout.remote,
            f"branch.{branch}.merge": f"refs/heads/{goal.rev}",
        }
        found = {key: checkout.setting(key) for key in wanted}
        is_tracking = all(found.values())
        if goal.kind != "branch":
            unset = checkout.call("git.branch", branch, opts=["--unset-upstream"])
            return [in_tenses(unset, "Tracking branch {} unset")] if is_tracking else []
        if found == wanted:
            return []
        # By the settings, since `git branch` refuses in a clone of one other branch.
        first, second = (
            Call.of("git.config_set", cwd=checkout.folder, key=key, value=value, **checkout.runner)
            for key, value in wanted.items()
        )
        change = f"{'updated' if is_tracking else 'set'} to {checkout.remote}/{goal.rev}"
        return [Step(op=first), in_tenses(second, f"Tracking branch {{}} {change}")]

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
