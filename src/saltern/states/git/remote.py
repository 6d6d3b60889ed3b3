"""What a checkout shares with the repository that it comes from."""

import os
from collections.abc import Sequence

from msgspec import Struct

from saltern.engine.logins import conceal_logins
from saltern.errors import ArgumentError, CommandError, StateError
from saltern.host.files import remove_path
from saltern.host.handover import NotReadyError, hide_logins, operand
from saltern.modules.git.changing import remote_url, set_remote
from saltern.modules.git.running import Address, Caller, Git, parse_refs
from saltern.registry import Change, Context
from saltern.registry.legacy import Step
from saltern.registry.types import removable
from saltern.states.file.steps import Action, Discovery


class Goal(Struct, frozen=True):
    """What `rev` means in the remote repository."""

    rev: str
    kind: str  # "HEAD", "branch", "tag" or "commit"
    commit: str  # as short as the user wrote it


def find_goal(rev: str, refs: dict[str, str]) -> Goal | None:
    """None if the repository is empty."""
    for kind, ref in (
        ("HEAD", "HEAD" if rev == "HEAD" else ""),
        ("branch", f"refs/heads/{rev}"),
        ("tag", f"refs/tags/{rev}^{{}}"),
        ("tag", f"refs/tags/{rev}"),
    ):
        if ref in refs:
            return Goal(rev, kind, refs[ref])
    if is_commit_id(rev):
        return Goal(rev, "commit", rev.lower())
    if rev == "HEAD" and not refs:
        return None
    raise StateError(f"No revision matching '{rev}' exists in the remote repository")


def is_commit_id(rev: str) -> bool:
    return 4 <= len(rev) <= 64 and not rev.lower().strip("0123456789abcdef")


class Checkout:
    """A folder, and the remote that it is to follow."""

    def __init__(self, ctx: Context, url: str, target: str, remote: str, caller: Caller) -> None:
        conceal_logins(ctx, url)
        if not os.path.isabs(target):
            raise ArgumentError(f"target '{target}' is not an absolute path")
        if os.path.isfile(target):
            raise StateError(f"Target '{target}' exists and is a regular file, cannot proceed")
        self.target, self.remote = target, operand(remote, "remote")
        self.address: Address = caller.address(url)
        self.shown_url = hide_logins(url)
        self.git = Git(ctx, target, caller, confined=True)

    def exists(self, bare: bool = False) -> bool:
        marks = ("HEAD", "refs") if bare else (".git",)
        return all(os.path.exists(os.path.join(self.target, mark)) for mark in marks)

    def remote_refs(self) -> dict[str, str]:
        # A checkout's own settings (a proxy, a certificate) may be needed to reach the server.
        git = self.git if self.exists() else self.git.at("/")
        try:
            listing = git.online("ls-remote", "--", self.address.url, address=self.address)
        except CommandError as error:
            is_local = self.address.url.startswith("/") and not os.path.exists(self.address.url)
            kind = NotReadyError if is_local else type(error)
            raise kind(f"Failed to check remote refs: {error}") from None
        return parse_refs(listing.stdout)

    def online(self, *words: str) -> None:
        self.git.online(*words, address=self.address)

    def plan_clone(self, options: Sequence[str], force: bool, manner: str = "") -> list[Step]:
        url, target = self.shown_url, self.target
        steps = plan_emptying(target, force, "force_clone", "forced clone")
        if self.remote != "origin":
            options = [*options, f"--origin={self.remote}"]

        def clone() -> None:
            words = ["clone", *options, "--", self.address.url, target]
            self.git.at("/").online(*words, address=self.address)

        changes = {"new": f"{url} => {target}"}
        predicted = Change(f"Repository {url} would be cloned to {target}{manner}", changes)
        return [
            *steps,
            Action(predicted, Change(f"{url} cloned to {target}{manner}", changes), clone),
        ]

    def plan_address(self) -> list[Step]:
        old, remote, url = remote_url(self.git, self.remote), self.remote, self.shown_url
        if old and self.address.is_stored_as(old):
            return []
        change = f"changed from {hide_logins(old)} to {url}" if old else f"set to {url}"
        changes = {} if old else {"new": f"{url} => {remote}"}
        return [
            Action(
                Change(f"Remote '{remote}' would be {change}", changes),
                Change(f"Remote '{remote}' {change}", changes),
                lambda: set_remote(self.git, remote, self.address.url),
            )
        ]

    def plan_fetch(self, *words: str) -> Step:
        def fetch() -> Change:
            try:
                self.online("fetch", *words)
            except CommandError as error:
                hint = "\nSet 'force_fetch' to True to accept history that was rewritten."
                raise StateError(f"{error}{hint if '[rejected]' in str(error) else ''}") from None
            return Change(f"{self.shown_url} was fetched, resulting in updated refs")

        return Discovery(Change(f"Remote '{self.remote}' would be fetched"), fetch)

    def plan_submodules(self, moves: bool) -> list[Step]:
        """Even if HEAD stays, an earlier run may have failed before it got to them."""
        if not moves:
            listing = self.git("submodule", "status", "--recursive")
            if not any(line.startswith(("-", "+")) for line in listing.splitlines()):
                return []
        return [
            Action(
                Change("" if moves else "Submodules would be updated"),
                Change("" if moves else "Submodules were updated"),
                lambda: self.online("submodule", "update", "--init", "--recursive"),
            )
        ]

    def require_commit(self, goal: Goal) -> str:
        if commit := self.git.commit(goal.commit):
            return commit
        raise StateError(f"Revision '{goal.rev}' does not exist in {self.shown_url}")


def plan_emptying(folder: str, force: bool, argument: str, change: str) -> list[Step]:
    """Make way for a repository. The folder itself stays, with its owner and mode."""
    if not os.path.isdir(folder) or not os.listdir(folder):
        return []
    if not force:
        raise StateError(
            f"Target '{folder}' exists, is non-empty and is not a git repository. "
            f"Set '{argument}' to True to delete what it holds."
        )
    removable(os.path.realpath(folder))

    def empty() -> None:
        for name in os.listdir(folder):
            remove_path(os.path.join(folder, name))

    predicted = Change(f"The contents of {folder} would be deleted", {change: True})
    return [Action(predicted, Change(changes={change: True}), empty)]
