"""Which tree a run came from, and what has changed since this host's last good highstate."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from saltern.engine.compiler import Program
from saltern.engine.file_uses import mirror_of
from saltern.engine.graph import Node
from saltern.engine.low import Result
from saltern.errors import TreeError
from saltern.messages.codec import pack
from saltern.messages.jobs import MOST_CHANGED_FILES, TreeUsed
from saltern.registry import Context

if TYPE_CHECKING:
    from saltern.tree.mirror import Mirror
    from saltern.tree.uses import Use

_SHORT = 12  # hex digits
_ALWAYS_ACT = ("cmd", "event", "module", "test")  # so their changes are no sign of drift


class Provenance:
    """Filled in as a session goes. Without a master's snapshot, it records nothing."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self.is_highstate = self.is_whole = False
        self._succeeded = False
        self._suspects: Program | None = None  # None: it did not get as far as running

    def note_run(self, program: Program, results: Mapping[str, Result], succeeded: bool) -> None:
        """The states to explain are those that failed or, if none did, those that changed."""
        ran = [(node, results[node.tag]) for node in program.graph.states if node.tag in results]
        self._succeeded = succeeded
        # A service fails for what is in the file that it watches, so requisites count too.
        is_suspect = _has_corrected if succeeded else _has_failed
        self._suspects = program.needed_for(node for node, got in ran if is_suspect(node, got))

    def record(self, environments: set[str], is_real: bool) -> None:
        """`environments` are those that its states came from."""
        ctx, mirror = self._ctx, mirror_of(self._ctx)
        if not mirror or not (used := mirror.uses.all()):
            return
        with suppress(TreeError):  # the run's own result tells of that
            digest, commits = mirror.identify(sorted(environments))
            commit = ",".join(each[:_SHORT] for each in commits)
            ctx.tree_used = tree = TreeUsed(digest[:_SHORT], commit, self.is_whole and is_real)
            if self.is_highstate and is_real:
                pillar = pack(ctx.pillar)
                if not self._succeeded or (self._suspects and self._suspects.sequence):
                    self._explain(tree, mirror, used, pillar)
                if self._succeeded and self.is_whole:
                    mirror.mark_good({saltenv for saltenv, _ in used}, pillar)

    def _explain(self, tree: TreeUsed, mirror: "Mirror", used: "set[Use]", pillar: bytes) -> None:
        if (changed := mirror.changed_since_good(used)) is None:
            return
        own = changed
        if self._suspects is not None:
            own = changed.intersection(self._used_by(mirror, self._suspects))
        if own:
            tree.origin = "tree"
        elif not mirror.is_good_pillar(pillar):
            tree.origin = "pillar"
        else:
            tree.origin = "other_files" if changed else "drift"
        if tree.origin in ("tree", "other_files"):
            tree.files = self._ctx.secrets.redact(_names(own or changed)[:MOST_CHANGED_FILES])

    def _used_by(self, mirror: "Mirror", suspects: Program) -> "Iterator[Use]":
        for node in suspects.sequence:
            chunk = node.chunk
            yield from mirror.uses.by_user.get((chunk.saltenv, chunk.sls), ())
            yield from mirror.uses.by_user.get(node.tag, ())


def _has_failed(node: Node, result: Result) -> bool:
    return result["result"] is False and result.get("__state_ran__", True)


def _has_corrected(node: Node, result: Result) -> bool:
    return bool(result["changes"]) and node.chunk.module not in _ALWAYS_ACT


def _names(changed: "set[Use]") -> list[str]:
    """A folder is named only if none of its files is, as when one was removed."""
    folders = {use for use in changed if use[1].endswith("/")}
    told = {
        (env, folder)
        for env, folder in folders
        if any(e == env and path.startswith(folder) for e, path in changed - {(env, folder)})
    }
    return sorted(p if env == "base" else f"{p}?saltenv={env}" for env, p in changed - told)
