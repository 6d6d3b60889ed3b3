"""Temporary files and folders. The caller removes them."""

import os
import tempfile

from saltern.registry import Context, execution


@execution("temp.dir", effect="writes")
def dir_(ctx: Context, suffix: str = "", prefix: str = "tmp", parent: str | None = None) -> str:
    """Make a private folder, and give its path.

    Example: salt web01 temp.dir prefix=build-
    """
    return tempfile.mkdtemp(suffix, prefix, parent)


@execution("temp.file", effect="writes")
def file(ctx: Context, suffix: str = "", prefix: str = "tmp", parent: str | None = None) -> str:
    """Make an empty private file, and give its path.

    Example: salt web01 temp.file suffix=.conf
    """
    descriptor, path = tempfile.mkstemp(suffix, prefix, parent)
    os.close(descriptor)
    return path
