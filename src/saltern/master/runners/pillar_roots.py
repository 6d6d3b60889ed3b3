"""The wheel functions that read and write the files under `pillar_roots`."""

from typing import Any

from saltern.master.runners import _roots
from saltern.registry import Context, runner


@runner("pillar_roots.find", effect="reads")
def find(ctx: Context, path: str, saltenv: str = "base") -> list[dict[str, str]]:
    """List the files at a path in each root, as `txt` or `bin`.

    Example: salt-run pillar_roots.find top.sls
    """
    return _roots.find(ctx.config.pillar_roots, path, saltenv)


@runner("pillar_roots.list_env", effect="reads")
def list_env(ctx: Context, saltenv: str = "base") -> dict[str, Any]:
    """Give the folders and files of each root of an environment, as nested mappings.

    Example: salt-run pillar_roots.list_env
    """
    return _roots.list_env(ctx.config.pillar_roots, saltenv)


@runner("pillar_roots.list_roots", effect="reads")
def list_roots(ctx: Context) -> dict[str, Any]:
    """As `pillar_roots.list_env`, for every environment.

    Example: salt-run pillar_roots.list_roots
    """
    return _roots.list_roots(ctx.config.pillar_roots)


@runner("pillar_roots.read", effect="reads")
def read(ctx: Context, path: str, saltenv: str = "base") -> list[dict[str, str]]:
    """Give the text of the files at a path in each root.

    Example: salt-run pillar_roots.read top.sls
    """
    files = _roots.read(ctx.config.pillar_roots, path, saltenv)
    ctx.secrets.add(text for file in files for text in file.values())  # so no history keeps it
    return files


@runner("pillar_roots.write", effect="writes")
def write(ctx: Context, data: str, path: str, saltenv: str = "base", index: int = 0) -> str:
    """Write a file in the root with this index, and make its folders.

    Example: salt-run pillar_roots.write data='"port: 80"' path=web.sls
    """
    return _roots.write(ctx.config.pillar_roots, data, path, saltenv, index)
