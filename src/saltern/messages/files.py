"""Requests for a master's file tree, their answers, and the files that minions push.

A request for content names the file as well as its digest or stamp, so a master that has
restarted since the snapshot can still answer it.
"""

from typing import Annotated, ClassVar

from msgspec import Meta, Struct

from saltern.messages.base import Request
from saltern.messages.pins import RevisionId

PIECE_SIZE = 2**20  # a file above this is "large"; a longer manifest travels in pieces
MAX_BATCH_SIZE = 4 * 2**20
MAX_BATCH_PIECES = 1000

Digest = Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]  # SHA-256
Path = Annotated[str, Meta(max_length=4096)]
Saltenv = Annotated[str, Meta(max_length=255)]
Offset = Annotated[int, Meta(ge=0, le=2**62)]


class TakeSnapshot(Request):
    """Ask for the tree as it is now. Answer: SnapshotTaken."""

    have: Digest | None = None  # the root of the sender's last snapshot
    saltenv: Saltenv | None = None  # one unlisted environment, in place of all the listed ones
    revision: RevisionId = ""  # in place of what this minion is usually served


class SnapshotTaken(Struct, omit_defaults=True):
    root: Digest
    manifests: list[bytes] = []  # those that `have` does not include, as far as they fit
    has_unlisted: bool = False  # `__env__` or commit ids make further environments
    revision: RevisionId = ""  # the one that was served, to name in the requests that follow


class Wanted(Struct, frozen=True, array_like=True):
    """A small file, or with no path a piece of a manifest."""

    digest: Digest
    saltenv: Saltenv = ""
    path: Path = ""
    offset: Offset = 0


class FetchBlobs(Request):
    """Answer: a Piece for each that is wanted, in order."""

    wanted: Annotated[list[Wanted], Meta(max_length=MAX_BATCH_PIECES)]
    revision: RevisionId = ""


class Piece(Struct, array_like=True):
    data: bytes = b""
    problem: str = ""


class HashFile(Request):
    """Answer: the digest of a large file, provided that it still bears this stamp."""

    saltenv: Saltenv
    path: Path
    stamp: Digest
    revision: RevisionId = ""


class FetchChunk(Request):
    """Answer: `size` bytes of a large file, or those up to its end."""

    saltenv: Saltenv
    path: Path
    stamp: Digest
    offset: Offset
    size: Annotated[int, Meta(ge=1, le=MAX_BATCH_SIZE)]
    revision: RevisionId = ""


FileRequest = TakeSnapshot | FetchBlobs | HashFile | FetchChunk


class PushChunk(Request):
    """The next part of a file for `cp.push`. The last is answered once the file is on disk."""

    is_repeatable: ClassVar[bool] = False

    upload: Annotated[str, Meta(max_length=64)]  # tells apart two pushes of one path
    path: Annotated[bytes, Meta(max_length=4096)]  # relative; a file's name need not be text
    size: Offset  # the expected total, so that a file that is too large fails at once
    offset: Offset
    data: Annotated[bytes, Meta(max_length=MAX_BATCH_SIZE)]
    is_last: bool
