"""Carrying out an operation: lock, check what was expected, journal the old state, apply."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING, Any

from saltern.errors import ConflictError
from saltern.host.found import Found, inspect
from saltern.host.labels import labelling
from saltern.host.paths import is_below
from saltern.logs import Log
from saltern.ops import Answer, AppendFile, Call, Contents, Run
from saltern.ops.in_place import InPlaceWriter
from saltern.ops.journal import Journal, Limits
from saltern.ops.locks import Locks, locks_in

if TYPE_CHECKING:
    from saltern.ops import Expectation, Op

log = Log(__name__)


class Applier:
    """One job's changes. The engine applies steps with it, and execution functions their edits."""

    def __init__(
        self, cachedir: str, jid: str, limits: Limits, contents: Contents, call: Callable[..., Any]
    ) -> None:
        self.contents, self._call = contents, call
        self._home = _writable(cachedir)
        self.journal = Journal(os.path.join(self._home, "journal"), jid, limits)
        self.in_place = InPlaceWriter(os.path.join(self._home, "recovery"))

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        return self._call(name, *args, **kwargs)

    def apply(self, op: "Op", expect: "Expectation | None" = None) -> Any:
        """Raises ConflictError, having changed nothing, if `expect` no longer holds."""
        # Under the lock only other programs write, and what a log gains is no reason to start over.
        may_grow = isinstance(op, AppendFile) and self._locks.holds(_lock_name(op.path))
        with self.hold(*op.paths(), *filter(None, [expect])):
            if isinstance(expect, Answer) and not expect.still_holds(self):
                raise ConflictError(f"The answer of {expect.call.function} changed meanwhile")
            found = expect if isinstance(expect, Found) else None
            if found and not found.still_holds(content_matters=not may_grow):
                raise ConflictError(f"{found.path} was changed meanwhile by something else")
            if isinstance(op, Call | Run):
                self.journal.irreversible.append(
                    op.function if isinstance(op, Call) else op.argv[0]
                )
            is_journalled = not all(self._is_own(path) for path in op.paths())
            with (
                self.journal.recording(op) if is_journalled else nullcontext(),
                labelling(path for path in op.new_paths() if not self._is_own(path)),
            ):
                return op.apply(self, found)

    @contextmanager
    def hold(self, *subjects: "str | Expectation") -> Iterator[None]:
        """Keep Saltern's other processes from changing these paths, or acting on these answers.

        To edit a file, hold it from before it is read.
        """
        paths = {s if isinstance(s, str) else s.path for s in subjects if not isinstance(s, Answer)}
        names = {f"{s.call.function}{s.call.args}" for s in subjects if isinstance(s, Answer)}
        with ExitStack() as held:
            for name in sorted(names | set(map(_lock_name, paths))):
                held.enter_context(self._locks.hold(name))
            files = (inspect(path, follow_symlinks=False) for path in paths)
            for record in sorted({self.in_place.record_of(f) for f in files if f.kind == "file"}):
                if not self._locks.holds(record):  # by inode, as the file may have other names
                    held.enter_context(self._locks.hold(record))
                    self.in_place.recover(record)
            yield

    def hold_named(self, name: str) -> AbstractContextManager[None]:
        """As `hold`, for what has no path: a crontab, the firewall."""
        return self._locks.hold(name)

    def recover(self) -> list[str]:
        """Restore the files that a crash left half written, and drop what is too old to keep.

        Returns those that cannot be restored now. They stop no change to any other file.
        """
        failed = []
        for record, path in self.in_place.interrupted():
            try:
                with self.hold(path):
                    self.in_place.recover(record)
            except (OSError, ConflictError) as error:
                log.error("Cannot restore %s, which may be half written: %s", path, error)
                failed.append(path)
        self.journal.prune()
        return failed

    @property
    def _locks(self) -> Locks:
        return locks_in(os.path.join(self._home, "edit.lock"))

    def _is_own(self, path: str) -> bool:
        return is_below(path, self._home)


def _lock_name(path: str) -> str:
    folder, name = os.path.split(path)
    return os.path.join(os.path.realpath(folder), name)


def _writable(cachedir: str) -> str:
    """An ordinary user's `salt-call` may edit their files, although root has used the cache."""
    for folder in (cachedir, os.path.expanduser("~/.cache/saltern")):
        with suppress(OSError):
            os.makedirs(folder, exist_ok=True)
        own = [os.path.join(folder, name) for name in ("edit.lock", "journal", "recovery")]
        if all(os.access(path, os.W_OK) for path in (folder, *filter(os.path.exists, own))):
            return folder
    return cachedir
