"""Describing how two files differ."""

import io
import os
from typing import Any

from saltern.modules.file.cosmetic import Cosmetic
from saltern.modules.file.edits.text import HIDDEN
from saltern.modules.file.sources import fetch_source
from saltern.registry import Context, execution

MAX_DIFFED_SIZE = 5 * 1024 * 1024  # a diff needs both files in memory
_SAMPLE_SIZE = 512
_PRINTABLE = bytes(range(32, 127)) + b"\n\r\t\f\b"


@execution("file.get_diff", effect="reads")
def get_diff(
    ctx: Context,
    file1: str,
    file2: str,
    saltenv: str | None = None,
    show_filenames: bool = True,
    show_changes: bool = True,
    source_hash_file1: str | None = None,
    source_hash_file2: str | None = None,
    *,
    template: Any = False,
    cosmetic: Cosmetic,
) -> str | list[Any]:
    """Give the unified diff of two paths or URLs; "" if they are the same.

    `template` says that one was rendered, for `obfuscate_templates`. With an `ignore_*` argument of
    `file.managed`, the answer is a pair: whether the difference matters, and the diff.

    Example: salt '*' file.get_diff /etc/motd salt://motd
    """
    old, new = (
        fetch_source(ctx, url, digest, skip_verify=not digest, saltenv=saltenv)
        for url, digest in ((file1, source_hash_file1), (file2, source_hash_file2))
    )
    if old.digest() == new.digest():
        diff = ""
    elif template and ctx.config.obfuscate_templates:
        diff = "<Obfuscated Template>"
    elif not show_changes:
        diff = HIDDEN
    else:
        paths = (old.local_path(), new.local_path())
        names = paths if show_filenames else ("", "")
        diff = describe_difference(read_for_diff(paths[0]), read_for_diff(paths[1]), names)
    return [not cosmetic.covers(old.read(), new.read()), diff] if cosmetic else diff


def read_for_diff(path: str) -> bytes:
    """As much of a file as `describe_difference` needs."""
    with open(path, "rb") as file:
        return file.read(min(os.fstat(file.fileno()).st_size, MAX_DIFFED_SIZE) + 1)


def describe_difference(old: bytes, new: bytes, names: tuple[str, str] = ("", "")) -> str:
    kinds = ["binary" if looks_binary(data) else "text" for data in (old, new)]
    if kinds[0] != kinds[1]:
        return f"Replace {kinds[0]} file with {kinds[1]} file"
    if kinds[0] == "binary":
        return "Replace binary file"
    if max(len(old), len(new)) > MAX_DIFFED_SIZE:
        return "Replace large text file"
    from difflib import unified_diff

    return "".join(unified_diff(_lines(old), _lines(new), *names))


def looks_binary(data: bytes) -> bool:
    sample = data[:_SAMPLE_SIZE]
    odd = sample.translate(None, _PRINTABLE)
    if "\ufffd" not in sample.decode(errors="replace").rstrip("\ufffd"):  # UTF-8, maybe cut short
        odd = odd.translate(None, bytes(range(128, 255)))
    return b"\0" in sample or len(odd) > 0.3 * len(sample)


def _lines(data: bytes) -> list[str]:
    return [_decode(line) for line in io.BytesIO(data)]


def _decode(line: bytes) -> str:
    try:
        return line.decode()
    except UnicodeDecodeError:
        return line.decode("latin-1")
