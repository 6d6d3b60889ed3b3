"""What a checkout shares with the repository that it comes from."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from saltern.engine.logins import conceal_logins
from saltern.errors import ArgumentError, CommandError, StateError
from saltern.host import paths
from saltern.host.inputs import operand
from saltern.host.logins import hide_logins
from saltern.host.readiness import NotReadyError
from saltern.modules.git.replacing import check_clone_over
from saltern.modules.git.running import Caller
from saltern.ops import Call
from saltern.registry import Change, ReadContext, Step, reporter
from saltern.states.git.repository import Repository, runner_of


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


class Checkout(Repository):
    """A folder, and the remote that it is to follow."""

    def __init__(
        self, ctx: ReadContext, url: str, target: str, remote: str, caller: Caller
    ) -> None:
        conceal_logins(ctx, url)
        if not paths.isabs(target):
            raise ArgumentError(f"target '{target}' is not an absolute path")
        if ctx.host.is_file(target):
            raise StateError(f"Target '{target}' exists and is a regular file, cannot proceed")
        super().__init__(ctx, target, runner_of(caller))
        self.remote, self.shown_url = operand(remote, "remote"), hide_logins(url)
        self._url, self._address, self._caller = url, caller.address(url), caller

    def remote_refs(self) -> dict[str, str]:
        keywords = self.runner | self._basic_auth() | self._credentials("git.remote_refs")
        # A checkout's own settings (a proxy, a certificate) may be needed to reach the server.
        if self.exists() and self._names("git.remote_refs", "cwd"):
            keywords["cwd"] = self.folder
        try:
            refs: dict[str, str] = self.ctx.call("git.remote_refs", self._url, **keywords)
        except CommandError as error:
            is_missing = self._url.startswith("/") and not self.ctx.host.exists(self._url)
            kind = NotReadyError if is_missing else type(error)
            raise kind(f"Failed to check remote refs: {error}") from None
        return refs

    def online(self, function: str, /, *args: Any, **kwargs: Any) -> Call:
        """A call that may contact the server. Even a checkout may, for LFS."""
        secrets = self._credentials(function)
        return self.call(function, *args, **kwargs).with_secrets(self.ctx.contents, **secrets)

    def plan_clone(
        self, options: Sequence[str], force: bool, manner: str = "", goal: Goal | None = None
    ) -> Step:
        url, target = self.shown_url, self.folder
        options = [*options, *([f"--origin={self.remote}"] if self.remote != "origin" else [])]
        given: dict[str, Any] = {"opts": options} if options else {}
        changes: dict[str, Any] = {"new": f"{url} => {target}"}
        function, predicted = "git.clone", f"Repository {url} would be cloned to {target}{manner}"
        if must_be_emptied(self.ctx, target, force, "force_clone"):
            check_clone_over(target, self._url, self._caller)
            function = "git.clone_over"
            given |= {"rev": goal.commit} if goal else {}
            changes["forced clone"] = True
            predicted = f"The contents of {target} would be deleted\n{predicted}"
        return Step(
            op=self._call_with_url(function, given, self._credentials(function)),
            expect=self.ctx.host.inspect(target, follow_symlinks=True).unmodified(),
            predicted=Change(predicted, changes),
            done=Change(f"{url} cloned to {target}{manner}", changes),
        )

    def plan_address(self) -> list[Step]:
        remote, url = self.remote, self.shown_url
        old = self.setting(f"remote.{remote}.url")
        if old and self._address.is_stored_as(old):
            return []
        change = f"changed from {hide_logins(old)} to {url}" if old else f"set to {url}"
        changes = {} if old else {"new": f"{url} => {remote}"}
        step = Step(
            op=self._call_with_url("git.remote_set", {"remote": remote}, {}),
            predicted=Change(f"Remote '{remote}' would be {change}", changes),
            done=Change(f"Remote '{remote}' {change}", changes),
        )
        return [step]

    def plan_fetch(self, refspecs: list[str], force: bool, options: Sequence[str] = ()) -> Step:
        given = {"opts": options} if options else {}
        return Step(
            op=self.online(
                "git.fetch", remote=self.remote, force=force, refspecs=refspecs, **given
            ),
            predicted=Change(f"Remote '{self.remote}' would be fetched"),
            done=Change(f"{self.shown_url} was fetched, resulting in updated refs"),
            failed=_fetch_failed(),
        )

    def plan_submodules(self, moves: bool) -> list[Step]:
        """Even if HEAD stays, an earlier run may have failed before it got to them."""
        if not moves and not self.ask("git.has_stale_submodules"):
            return []
        changes = {} if moves else {"submodules": "updated"}
        step = Step(
            op=self.online("git.submodule", "update", opts=["--init", "--recursive"]),
            predicted=Change("" if moves else "Submodules would be updated", changes),
            done=Change("" if moves else "Submodules were updated", changes),
        )
        return [step]

    def plan_check(self, goal: Goal) -> Step:
        """A step that fails unless a clone or a fetch has brought the commit."""
        return Step(done=_commit_arrived(self.folder, self.runner, goal, self.shown_url))

    def _call_with_url(self, function: str, given: dict[str, Any], secrets: dict[str, Any]) -> Call:
        secrets = secrets | self._basic_auth()
        if hide_logins(self._url) == self._url and "@" not in self._url.partition("://")[2]:
            call = self.call(function, self._url, **given)
        else:
            call, secrets["url"] = self.call(function, **given), self._url
        return call.with_secrets(self.ctx.contents, **secrets)

    def _basic_auth(self) -> dict[str, Any]:
        given = {"https_user": self._caller.https_user, "https_pass": self._caller.https_pass}
        return {key: value for key, value in given.items() if value is not None}

    def _credentials(self, function: str) -> dict[str, Any]:
        credentials: dict[str, Any] = {}
        found = self.ctx.find(function)
        if self._caller.identity and found and found.accepts("identity"):
            credentials["identity"] = list(self._caller.identity)
        if self._address.has_login and self._names(function, "login_url"):
            credentials["login_url"] = self._address.with_login()
        return credentials

    def _names(self, function: str, keyword: str) -> bool:
        """Whether a function takes a keyword that Salt's, and so a user's copy, would refuse."""
        found = self.ctx.find(function)
        return found is not None and keyword in found.keywords()


def must_be_emptied(ctx: ReadContext, folder: str, force: bool, argument: str) -> bool:
    if not ctx.host.is_folder(folder) or not ctx.host.list_folder(folder):
        return False
    if not force:
        raise StateError(
            f"Target '{folder}' exists, is non-empty and is not a git repository. "
            f"Set '{argument}' to True to delete what it holds."
        )
    return True


@reporter
def _fetch_failed(ctx: ReadContext, cause: str) -> Change:
    hint = "\nSet 'force_fetch' to True to accept history that was rewritten."
    return Change(cause + hint if "[rejected]" in cause else cause)


@reporter
def _commit_arrived(
    ctx: ReadContext, _: None, folder: str, runner: dict[str, str], goal: Goal, url: str
) -> Change:
    if not Repository(ctx, folder, runner).commit(goal.commit):
        raise StateError(f"Revision '{goal.rev}' does not exist in {url}")
    return Change()
