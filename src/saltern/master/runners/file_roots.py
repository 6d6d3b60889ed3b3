"""The wheel functions that read and write the files under `file_roots`."""

from typing import Any

from saltern.master.runners import _roots
from saltern.registry import Context, runner


@runner("file_roots.find", effect="reads")
def find(ctx: Context, path: str, saltenv: str = "base") -> list[dict[str, str]]:
    """List the files at a path in each root, as `txt` or `bin`.

    Example: salt-run file_roots.find top.sls
    """
    return _roots.find(ctx.config.file_roots, path, saltenv)


@runner("file_roots.list_env", effect="reads")
def list_env(ctx: Context, saltenv: str = "base") -> dict[str, Any]:
    """Give the folders and files of each root of an environment, as nested mappings.

    Example: salt-run file_roots.list_env
    """
    return _roots.list_env(ctx.config.file_roots, saltenv)


@runner("file_roots.list_roots", effect="reads")
def list_roots(ctx: Context) -> dict[str, Any]:
    """As `file_roots.list_env`, for every environment.

    Example: salt-run file_roots.list_roots
    """
    return _roots.list_roots(ctx.config.file_roots)


@runner("file_roots.read", effect="reads")
def read(ctx: Context, path: str, saltenv: str = "base") -> list[dict[str, str]]:
    """Give the text of the files at a path in each root.

    Example: salt-run file_roots.read top.sls
    """
    return _roots.read(ctx.config.file_roots, path, saltenv)


@runner("file_roots.write", effect="writes")
def write(ctx: Context, data: str, path: str, saltenv: str = "base", index: int = 0) -> str:
    """Write a file in the root with this index, and make its folders.

    Example: salt-run file_roots.write 'Welcome' motd.txt
    """
    return _roots.write(ctx.config.file_roots, data, path, saltenv, index)
