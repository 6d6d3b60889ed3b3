"""Which parts of the pillar tree are there, so that one that has gone is noticed."""

import glob
import os
from collections.abc import Container

from saltern.config import Config
from saltern.tree.roots import ANY_ENV
from saltern.tree.urls import normalize


def top_file_name(env: str, origin: str = "") -> str:
    return f"{origin}top file of '{env}'"


def folder_name(path: str) -> str:
    return f"folder {path}"


def survey_roots(config: Config) -> dict[str, bool]:
    """Whether each folder of `pillar_roots` that a render would read holds anything."""
    roots, env = config.pillar_roots, config.pillarenv or config.saltenv or "base"
    wanted = {name: roots[name] for name in roots if config.pillarenv in (None, "", name)}
    wanted.pop(ANY_ENV, None)
    if env not in roots and normalize(env) == env:
        wanted[env] = roots.get(ANY_ENV, [])
    patterns = (
        root.replace(ANY_ENV, glob.escape(name)) for name in wanted for root in wanted[name]
    )
    return {folder_name(each): any(map(has_entries, glob.glob(each))) for each in patterns}


def has_entries(folder: str) -> bool:
    try:
        with os.scandir(folder) as entries:
            return any(entries)
    except PermissionError:
        return True  # its files may be readable even so, and are reported if they are not
    except (FileNotFoundError, NotADirectoryError):
        return False


def describe_lost(known: Container[str], found: dict[str, bool], remedy: str) -> list[str]:
    return [
        f"The pillar {name} has gone{' or is empty' if name.startswith('folder') else ''}. "
        f"If that is meant, {remedy}"
        for name, is_there in found.items()
        if not is_there and name in known
    ]
