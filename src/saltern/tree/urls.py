"""`salt://` URLs, and the paths in them."""

import os

from saltern.errors import TreeError


def parse_salt_url(url: str, default_env: str) -> tuple[str, str]:
    """Split `salt://PATH?saltenv=ENV` into path and environment. A bare path passes through.

    As in Salt, nothing is percent-decoded, and `?env=` is dropped without effect.
    """
    if not url.startswith("salt://"):
        return url, default_env
    path, _, saltenv = url.removeprefix("salt://").partition("?saltenv=")
    path = path.partition("?env=")[0]
    return path.removeprefix("|").lstrip("/"), saltenv or default_env


def normalize(path: str) -> str | None:
    """A path's plain form ("" for the root), or None if no tree can hold it."""
    if path.startswith("/") or "\0" in path or not is_text(path):
        return None
    path = os.path.normpath(path)
    if path == ".." or path.startswith("../"):
        return None
    return "" if path == "." else path


def is_text(name: str) -> bool:
    """False for a file name that was not UTF-8, which no message or result could carry."""
    return name.isascii() or not any("\ud800" <= letter <= "\udfff" for letter in name)


def join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name


def missing(path: str, saltenv: str) -> TreeError:
    return TreeError(f"salt://{path} does not exist in the environment '{saltenv}'")


def unreadable(path: str, saltenv: str, error: OSError) -> TreeError:
    return TreeError(
        f"salt://{path} in the environment '{saltenv}' cannot be read: {error.strerror or error}"
    )


def changed(path: str, saltenv: str) -> TreeError:
    return TreeError(
        f"salt://{path} in the environment '{saltenv}' changed on the master during this job"
    )
