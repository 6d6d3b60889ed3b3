"""Reading which packages are meant from `name`, `version`, `pkgs` and `sources`."""

from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase
from typing import Any

from saltern.dialect.values import as_list
from saltern.errors import ArgumentError
from saltern.modules.pkg.interface import Naming
from saltern.modules.pkg.versions import parse_conditions

Wanted = dict[str, str | None]  # names, and what each one's version must satisfy


def wanted_packages(
    naming: Naming, name: str | None, version: Any = None, pkgs: Any = None
) -> Wanted:
    """`name` counts only without `pkgs`, so that an empty list never installs a state's ID."""
    if pkgs is None and not name:
        raise ArgumentError("Name a package, or give 'pkgs'")
    wanted: Wanted = {}
    for package, value in [(name, version)] if pkgs is None else entries("pkgs", pkgs):
        package, _, pinned = str(package).partition("=")
        text = pinned if value is None else str(value)
        if text:
            parse_conditions(text)
        wanted[package_name(naming, package)] = text or None
    return wanted


def expand_globs(
    name: str | None, version: Any, pkgs: Any, known: Collection[str]
) -> list[dict[str, Any]]:
    """The packages in the form of `pkgs`, with the `known` names that fit in place of each glob."""
    expanded = []
    for word, value in [(str(name), version)] if pkgs is None else entries("pkgs", pkgs):
        pattern, _, pinned = word.partition("=")
        if is_glob(pattern):
            fitting = sorted(each for each in known if fnmatchcase(each, pattern))
            expanded += [{each: pinned if value is None else value} for each in fitting]
        else:
            expanded.append({word: value})
    return expanded


def is_glob(name: str) -> bool:
    return any(char in name for char in "*?[")


def wanted_files(naming: Naming, sources: Any) -> dict[str, str]:
    pairs = entries("sources", sources)
    urls = {package_name(naming, name): url for name, url in pairs}
    if not all(isinstance(url, str) for url in urls.values()):
        raise ArgumentError("Each item of 'sources' must have the form 'NAME: URL'")
    return urls


def package_name(naming: Naming, name: object) -> str:
    if not naming.is_name(str(name)):
        raise ArgumentError(f"{name!r} is not a package name")
    return naming.normalize(str(name))


def entries(keyword: str, items: Any) -> Iterator[tuple[str, Any]]:
    """Read a list of `NAME` and `NAME: VALUE`."""
    if isinstance(items, dict):
        items = [{key: value} for key, value in items.items()]
    for item in as_list(items):
        if isinstance(item, dict) and len(item) == 1:
            ((name, value),) = item.items()
            yield str(name), value
        elif isinstance(item, str | int | float) and not isinstance(item, bool):
            yield str(item), None
        else:
            raise ArgumentError(
                f"Each item of '{keyword}' must be a name or 'NAME: VALUE', not {item!r:.100}"
            )


def spell(name: str, version: str | None) -> str:
    """`vim`, `vim=9.0` or `vim>=9`."""
    return f"{name}{'=' if version and version[0] not in '<>=!' else ''}{version or ''}"
