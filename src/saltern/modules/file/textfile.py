"""A file that is edited as text, and written back with all that the edit did not touch."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal, Self

from msgspec import Struct

from saltern.errors import ArgumentError, CommandError
from saltern.host.found import Found, inspect
from saltern.host.pinned import read_found
from saltern.modules.file.edits.text import diff_lines, split_lines
from saltern.ops import Access, AppendFile, Copy, Link, Op, Parents, WriteFile
from saltern.registry import Context, ReadContext

_BOM = "\ufeff"
# UTF-32 comes first, since one of its marks starts with one of UTF-16's.
_MARKED_ENCODINGS = {
    b"\xff\xfe\0\0": "utf-32-le",
    b"\0\0\xfe\xff": "utf-32-be",
    b"\xff\xfe": "utf-16-le",
    b"\xfe\xff": "utf-16-be",
}
_AS_IT_IS, _NO_PARENTS = Access(), Parents()


class Backup(Struct, frozen=True):
    """The old file's name. For a symbolic link, Salt's functions differ in where it goes."""

    suffix: str
    beside: Literal["target", "link", "both"] = "target"


def backup_as(suffix: Any, beside: Literal["target", "link", "both"] = "target") -> Backup | None:
    """Read a `backup` argument."""
    return Backup(".bak" if suffix is True else str(suffix), beside) if suffix else None


def dated_backup(wanted: bool) -> Backup | None:
    return Backup(time.strftime(".%Y-%m-%d-%H-%M-%S")) if wanted else None


class TextFile:
    """`text` is what edits work on; "" if there is no such file.

    It lacks any byte order mark, holds undecodable bytes as surrogates, and has "\\n" for "\\r\\n"
    or "\\r" where every line ends so (unless `raw_endings` is set).
    """

    def __init__(self, path: str, encoding: str | None = None, raw_endings: bool = False) -> None:
        self.path = os.path.expanduser(path)
        self._absolute = self.path if os.path.isabs(self.path) else os.path.abspath(self.path)
        found = inspect(self._absolute, follow_symlinks=True)
        self._data = _read(found)
        self.found = found.holding(self._data)  # the `expect` of a step that edits it
        marked = (name for mark, name in _MARKED_ENCODINGS.items() if self._data.startswith(mark))
        self._encoding = encoding or next(marked, "utf-8")
        self._whole = self._decode()
        self.is_binary = "\0" in self._whole[:512]
        text = self._whole.removeprefix(_BOM)
        self._ending = "\n" if raw_endings else _line_ending(text)
        self.text = text.replace(self._ending, "\n")

    @classmethod
    @contextmanager
    def locked(cls, ctx: Context, path: str, *args: Any, **kwargs: Any) -> Iterator[Self]:
        """Read a file that an execution function is about to `write`, so no other edit is lost."""
        with ctx.applier.hold(os.path.realpath(os.path.expanduser(path))):
            yield cls(path, *args, **kwargs)

    @property
    def exists(self) -> bool:
        return self.found.exists

    def require_text(self) -> "TextFile":
        if not self.exists:
            raise CommandError(f"File not found: {self.path}")
        if self.is_binary:
            raise CommandError(f"Cannot perform string replacements on a binary file: {self.path}")
        return self

    def differs(self, text: str) -> bool:
        return text != self.text and self._restore(text) != self._whole

    def diff(self, text: str) -> str:
        return diff_lines(split_lines(self._whole), split_lines(self._restore(text)))

    def encode(self, text: str) -> bytes:
        """An edited text with the file's encoding, byte order mark and line endings."""
        try:
            return self._restore(text).encode(self._encoding, "surrogateescape")
        except UnicodeEncodeError as error:  # its own words would quote the text
            line = error.object.count("\n", 0, error.start) + 1
            raise CommandError(
                f"Cannot write line {line} of {self.path} as {self._encoding}"
            ) from None

    def write_op(
        self,
        ctx: ReadContext,
        text: str,
        access: Access = _AS_IT_IS,
        parents: Parents = _NO_PARENTS,
    ) -> Op:
        """The operation that gives the file this text, through any link."""
        data = self.encode(text)
        if self.exists and data.startswith(self._data) and not access.drift(self.found):
            return AppendFile(self.found.path, ctx.contents.add(data[len(self._data) :]))
        return WriteFile(self.found.path, ctx.contents.add(data), access, parents)

    def backup_ops(self, backup: Backup | None) -> list[Op]:
        if not (backup and self.exists):
            return []
        link, target = self._absolute + backup.suffix, self.found.path + backup.suffix
        ops: list[Op] = [Copy(link if backup.beside == "link" else target, source=self.found.path)]
        if backup.beside == "both" and os.path.islink(self.path):
            ops.append(Link(link, os.readlink(self.path) + backup.suffix))
        for path in (path for op in ops for path in op.paths()):
            if inspect(path).kind == "folder":
                raise CommandError(f"Cannot keep a backup as {path}: that is a folder")
        return ops

    def write(self, ctx: Context, text: str, backup: Backup | None = None, **placing: Any) -> None:
        """Write a file that is `locked`. `placing` is the `access` or `parents` of `write_op`."""
        writing = self.write_op(ctx, text, **placing)
        for op in self.backup_ops(backup):
            ctx.applier.apply(op)
        ctx.applier.apply(writing, self.found)

    def _decode(self) -> str:
        try:
            "".encode(self._encoding)
            return self._data.decode(self._encoding, "surrogateescape")
        except LookupError:
            raise ArgumentError(f"Unknown encoding '{self._encoding}'") from None
        except UnicodeError as error:
            raise CommandError(f"Cannot read {self.path} as {self._encoding}: {error}") from None

    def _restore(self, text: str) -> str:
        if self._ending != "\n":
            text = text.replace("\r\n", "\n").replace("\n", self._ending)
        return _BOM + text if self._whole.startswith(_BOM) else text


def _read(found: Found) -> bytes:
    if not found.exists:
        return b""
    if found.kind != "file":
        raise CommandError(f"{found.path} is not a regular file")
    return b"".join(read_found(found))


def _line_ending(text: str) -> str:
    if "\n" not in text:
        return "\r" if "\r" in text else "\n"
    return "\r\n" if text.count("\r\n") == text.count("\n") else "\n"
