"""Short digests that are the same whenever a state would do the same."""

import re
from collections.abc import Iterable
from contextlib import suppress
from hashlib import blake2b
from typing import Any

from saltern.errors import TreeError
from saltern.host.paths import is_below
from saltern.ops import Copy, Expectation, Found, Op
from saltern.ops.encoding import plain
from saltern.registry import Context, Opaque, Plan
from saltern.registry.chunk import Chunk

_ADDRESS = re.compile(r" at 0x[0-9a-f]+>")  # of a function that the `py` renderer passes


def fingerprint(value: Any) -> str:
    return blake2b(_ADDRESS.sub("", ascii(plain(value))).encode(), digest_size=16).hexdigest()


def key_of(chunk: Chunk) -> str:
    """The same for a state and its `mod_watch`. A name may be secret, so it is a digest too."""
    return fingerprint([chunk.module, chunk.id, str(chunk.name)])


def describe_plan(ctx: Context, plan: Plan | Opaque) -> tuple[list[Any], list[Any]]:
    """What it expects to find, and what it would do. Call it while its contents are at hand."""
    steps = plan.steps if isinstance(plan, Plan) else ()
    expected = [_expectation(ctx, step.expect) for step in steps if step.expect]
    return expected, [_operation(ctx, step.op) for step in steps if step.op]


def sources_fingerprint(ctx: Context, chunks: Iterable[Chunk]) -> str:
    """Of the pillar, and of each environment that these states come from."""
    digests = {}
    for saltenv in sorted({chunk.saltenv or ctx.saltenv for chunk in chunks}):
        for path in ctx.files.walk("", saltenv).files:
            with suppress(TreeError):  # then no state can use it
                if ".git" not in path.split("/"):
                    digests[saltenv, path] = ctx.files.digest(path, saltenv)
    return fingerprint([digests, ctx.pillar])


def _expectation(ctx: Context, expect: Expectation) -> Any:
    """Without the inode and times, so that a file which was put back is the same file."""
    if not isinstance(expect, Found):
        return _unsalted(ctx, plain(expect))
    if is_below(expect.path, ctx.config.cachedir):
        return None
    written = (expect.mtime, expect.size) if expect.mtime_matters else None
    access = expect.mode, expect.uid, expect.gid
    return expect.path, expect.kind, access, expect.target, expect.digest, written


def _operation(ctx: Context, op: Op) -> Any:
    if isinstance(op, Copy) and is_below(op.path, ctx.config.cachedir):
        return "backup", op.source  # its name holds the time
    return _unsalted(ctx, plain(op))


def _unsalted(ctx: Context, value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _unsalted(ctx, item) for key, item in value.items()}
    if isinstance(value, list):
        return [_unsalted(ctx, item) for item in value]
    return ctx.contents.unseal(value) if ctx.contents.is_sealed(value) else value
