"""A repository on this host, as the `git.*` functions show it."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from saltern.errors import CommandError, StateError
from saltern.host import paths
from saltern.host.readiness import NotReadyError
from saltern.modules.git.running import Caller
from saltern.ops import Answer, Call
from saltern.registry import Change, ReadContext, Step


def runner_of(caller: Caller) -> dict[str, str]:
    """The keywords that say who runs git."""
    given = {"user": caller.user, "output_encoding": caller.output_encoding}
    return {key: value for key, value in given.items() if value}


class Repository:
    def __init__(self, ctx: ReadContext, folder: str, runner: dict[str, str]) -> None:
        self.ctx, self.folder, self.runner = ctx, folder, runner

    def ask(self, function: str, /, *args: Any, **kwargs: Any) -> Any:
        return self.ctx.call(function, self.folder, *args, **kwargs, **self.runner)

    def call(self, function: str, /, *args: Any, **kwargs: Any) -> Call:
        return Call.of(function, self.folder, *args, **kwargs, **self.runner)

    def exists(self, bare: bool = False) -> bool:
        marks = ("HEAD", "refs") if bare else (".git",)
        return all(self.ctx.host.exists(paths.join(self.folder, mark)) for mark in marks)

    def require_intact(self) -> None:
        """Git passes over a damaged repository, and would act on one further up."""
        if self.ask("git.rev_parse", opts=["--show-prefix"]):
            raise StateError(f"{self.folder} is not a git repository, although it is inside one")

    def refs(self) -> tuple[dict[str, str], Answer]:
        """Give each ref's id, and the expectation that none of them moves."""
        refs = self.ask("git.list_refs")
        return refs, self.call("git.list_refs").answering(refs)

    def commit(self, revision: str) -> str | None:
        """The commit that a revision names; None if it is not here."""
        try:
            found: str = self.ask("git.rev_parse", f"{revision}^{{commit}}", ignore_retcode=True)
        except NotReadyError:
            raise
        except CommandError:
            return None
        return found

    def branch(self) -> str | None:
        """The branch that is checked out; None if HEAD is detached."""
        name: str = self.ask("git.current_branch")
        return None if name == "HEAD" else name

    def setting(self, key: str) -> Any:
        return self.ctx.call("git.config_get", cwd=self.folder, key=key, **self.runner)

    def is_new_clone(self, refs: dict[str, str]) -> bool:
        """Whether it is as `git clone --no-checkout` left it, with no file or commit of its own."""
        host = self.ctx.host
        return (
            host.list_folder(self.folder) == [".git"]
            and host.is_folder(paths.join(self.folder, ".git"))
            and not host.exists(paths.join(self.folder, ".git/index"))
            and any(
                commit == refs.get("HEAD") and ref.startswith(("refs/remotes/", "refs/tags/"))
                for ref, commit in refs.items()
            )
        )


def expecting(seen: Answer, steps: Sequence[Step]) -> list[Step]:
    """Give the expectation to the first step that acts. The later ones follow from that."""
    first = next((step for step in steps if step.op), None)
    return [replace(step, expect=seen) if step is first else step for step in steps]


def in_tenses(op: Call | None, comment: str, changes: dict[str, Any] | None = None) -> Step:
    """A step whose `comment` has `{}` in place of "would be" or "was"."""
    predicted, done = (
        Change(comment.replace("{}", verb, 1), changes or {}) for verb in ("would be", "was")
    )
    return Step(op=op, predicted=predicted, done=done)
