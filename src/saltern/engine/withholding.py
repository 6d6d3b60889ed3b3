"""Keeping the diff of a file that holds a secret out of history.

Matching text cannot find a secret that was encoded, or the earlier one that a diff removes. So the
whole diff goes, and the host remembers the file until it is written afresh without a secret.
"""

import contextlib
import os
from typing import Any

from saltern.dialect.keypath import traverse
from saltern.dialect.values import as_list
from saltern.engine.low import Result
from saltern.registry import Context
from saltern.registry.chunk import Chunk
from saltern.render.renderer import state_renderer
from saltern.secrecy.names import values_of

WITHHELD = "<changed; the diff is not kept, because the content was rendered from a secret>"

_FILE_MODULES = ("file", "ini")
_DIFF_KEYS = ("diff", "loaded_config")
_ALL_CHANGES_QUOTE = ("ini.", "logrotate.", "file.patch", "file.decode")
_QUOTES_NOTHING = ("New file", "Replace binary file", "Replace symbolic link", "<")
_NOT_CONTENT = ("source", "source_hash", "user", "group", "mode", "dir_mode", "file_mode", "order")


def must_withhold(ctx: Context, chunk: Chunk, result: Result, used: bool, dry_run: bool) -> bool:
    """`used` says that a template read a secret while this state ran."""
    has_changes, is_file = bool(result["changes"]), chunk.module in _FILE_MODULES
    if not (is_file and (used or has_changes)) and _kept(chunk, result) == result["changes"]:
        return False
    holds = used or _was_given_a_secret(ctx, chunk) or ctx.secrets.occur_in(result["changes"])
    if not is_file:
        return holds
    marker = _marker(ctx, str(chunk.name))
    held = os.path.exists(marker)
    with contextlib.suppress(OSError):  # the change is made, and matching still hides what it can
        if holds and not held and not dry_run:
            os.makedirs(os.path.dirname(marker), 0o700, exist_ok=True)
            os.close(os.open(marker, os.O_CREAT | os.O_WRONLY, 0o600))
        elif held and not holds and not dry_run and _was_replaced(chunk, result):
            os.unlink(marker)
    return has_changes and (holds or held)


def withhold(ctx: Context, chunk: Chunk, result: Result) -> None:
    """The result stays as it is for the caller. Its stored copies lose the diff."""
    changes, comment = result["changes"], result["comment"]
    ctx.secrets.keep_instead(changes, _kept(chunk, result))
    for diff in (changes.get(key) for key in _DIFF_KEYS if isinstance(changes, dict)):
        if isinstance(diff, str) and isinstance(comment, str) and "\n" in diff:
            comment = comment.replace(diff.strip(), WITHHELD)
    if comment != result["comment"]:
        ctx.secrets.keep_instead(result["comment"], comment)


def _kept(chunk: Chunk, result: Result) -> Any:
    if result["changes"] and chunk.full_name.startswith(_ALL_CHANGES_QUOTE):
        return {"diff": WITHHELD}
    return _without_diffs(result["changes"])


def _without_diffs(changes: Any) -> Any:
    if not changes or not isinstance(changes, dict):
        return changes
    return {
        key: WITHHELD if key in _DIFF_KEYS and _quotes(item) else _without_diffs(item)
        for key, item in changes.items()
    }


def _quotes(diff: Any) -> bool:
    is_remark = isinstance(diff, str) and diff.startswith(_QUOTES_NOTHING) and "\n" not in diff
    return bool(diff) and diff is not True and not is_remark


def _was_given_a_secret(ctx: Context, chunk: Chunk) -> bool:
    secrets = ctx.secrets
    given = {
        key: value
        for key, value in chunk.arguments.items()
        if key not in _NOT_CONTENT and key not in chunk.requisites
    }
    delimiter = str(given.get("contents_delimiter", ":"))
    for path in as_list(given.get("contents_pillar") or given.get("dataset_pillar") or []):
        given[str(path)] = value = traverse(ctx.pillar, str(path), None, delimiter)
        if not secrets.decrypted.isdisjoint(values_of(value)):
            return True
    if secrets.names.values_in(given) or secrets.occur_in(given):
        return True
    renderer = ctx.peek(state_renderer)
    written = renderer and renderer.written_with_secrets.get((chunk.saltenv or "", chunk.sls or ""))
    if not written:
        return False
    # Its SLS read a secret, so any text that the user did not write there may be made of it.
    own = [value for key, value in given.items() if key in chunk.arguments]
    return any(line.strip() not in written for text in values_of(own) for line in text.splitlines())


def _was_replaced(chunk: Chunk, result: Result) -> bool:
    return chunk.full_name == "file.managed" and result["result"] and "diff" in result["changes"]


def _marker(ctx: Context, name: str) -> str:
    from hashlib import sha256

    digest = sha256(os.fsencode(os.path.normpath(name))).hexdigest()
    return os.path.join(ctx.config.cachedir, "files_with_secrets", digest)
