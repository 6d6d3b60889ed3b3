"""How states alter one another in high data: `extend`, `exclude`, `use` and the `_in` forms."""

from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

from saltern.dialect.merging import copy_data
from saltern.engine.low import (
    CUMULATIVE,
    REVERSED_REQUISITES,
    High,
    is_glob,
    keyword_of,
    modules_of,
    references,
    states_of,
)
from saltern.engine.problems import Problems
from saltern.logs import Log

log = Log(__name__)

Declaration = tuple[str, str]  # an ID and one of its modules
Link = tuple[str, str, str, tuple[str, str]]  # an ID, its module, a keyword and one target

_USES = ("use", "use_in")

_NOT_INHERITED = {
    *REVERSED_REQUISITES,
    *("name", "names", "use", "use_in"),
    *("require", "watch", "prereq", "onfail", "onfail_stop", "onchanges"),
}


class _Finder:
    """Finds declarations by ID, by SLS, or as Salt does by the value of any argument."""

    def __init__(self, high: High) -> None:
        self.high = high

    def find(self, module: str, target: str) -> list[Declaration]:
        if module == "sls":
            return self._by_sls.get(target, [])
        if module == "id":
            if target in self.high:
                return [(target, first) for first, _ in modules_of(self.high[target])][:1]
            return self._by_value.get(("id", target), [])[:1]
        if module in self.high.get(target, ()):
            return [(target, module)]
        return self._by_value.get((module, target), [])

    def match(self, module: str, pattern: str) -> list[Declaration]:
        """The declarations whose SLS, or else whose ID or name, fits a glob."""
        if module == "sls":
            groups = (found for sls, found in self._by_sls.items() if fnmatchcase(sls, pattern))
            return [each for found in groups for each in found]
        return [
            (state_id, own)
            for state_id, own, items in declarations(self.high)
            if module in (own, "id")
            and any(fnmatchcase(name, pattern) for name in (state_id, *_names(items)))
        ]

    @cached_property
    def _by_sls(self) -> dict[str, list[Declaration]]:
        index: dict[str, list[Declaration]] = {}
        for state_id, module, _ in declarations(self.high):
            index.setdefault(self.high[state_id].get("__sls__", ""), []).append((state_id, module))
        return index

    @cached_property
    def _by_value(self) -> dict[tuple[str, str], list[Declaration]]:
        by_name: dict[tuple[str, str], list[Declaration]] = {}
        by_other: dict[tuple[str, str], list[Declaration]] = {}
        for state_id, module, items in declarations(self.high):
            for name in _names(items):
                by_name.setdefault((module, name), []).append((state_id, module))
                by_name.setdefault(("id", name), []).append((state_id, module))
            for value in set(_texts(v for item in _arguments(items) for v in item.values())):
                by_other.setdefault((module, value), []).append((state_id, module))
        return by_other | by_name


def declarations(high: High) -> Iterator[tuple[str, str, list[Any]]]:
    for state_id, body in states_of(high):
        for module, items in modules_of(body):
            yield state_id, module, items


def _arguments(items: list[Any]) -> list[dict[Any, Any]]:
    return [item for item in items if isinstance(item, dict) and len(item) == 1]


def _texts(values: Any) -> list[str]:
    return [value for value in values if isinstance(value, str)]


def _names(items: list[Any]) -> list[str]:
    """The name of a declaration, as a list of one or none."""
    return _texts(item.get("name") for item in _arguments(items))[-1:]


def apply_extends(high: High, problems: Problems) -> None:
    excluded = _excluded_sls(high.get("__exclude__", []))
    finder = _Finder(high)
    for extension in high.pop("__extend__", []):
        ((target, body),) = extension.items()
        modules = dict(modules_of(body))
        if not modules or body.get("__sls__") in excluded:
            continue
        module = next(iter(modules))
        found = [(target, module)] if target in high else finder.find(module, target)
        if len(found) != 1:
            text = f"cannot be extended: {_why_not(target, found, high, problems)}"
            problems.add(body, target, text, missing=None if found else (module, target))
            continue
        for module, items in modules.items():
            _extend(high[found[0][0]].setdefault(module, []), items)


def _why_not(target: str, found: list[Declaration], high: High, problems: Problems) -> str:
    if found:
        return f"it could mean any of {', '.join(state_id for state_id, _ in found)}."
    hint = problems.suggest(target, high) or " Is an include missing?"
    return f"no state in this run has that ID or name.{hint}"


def _extend(items: list[Any], additions: list[Any]) -> None:
    for addition in additions:
        keyword = keyword_of(addition)
        if isinstance(addition, str):
            places = [n for n, item in enumerate(items) if isinstance(item, str)]
        elif keyword is not None:
            replaced = ("name", "names") if keyword == "name" else (keyword,)
            places = [n for n, item in enumerate(items) if keyword_of(item) in replaced]
        else:
            continue
        for place in places:
            if keyword in CUMULATIVE:
                items[place] = {keyword: [*items[place][keyword], *addition[keyword]]}
            else:
                items[place] = addition
        if not places:
            items.append(addition)


def excluded_ids(high: High) -> set[str]:
    """Take the `exclude` entries out of high data, and return the IDs that they name."""
    entries = high.pop("__exclude__", [])
    ids = {str(entry["id"]) for entry in entries if isinstance(entry, dict) and "id" in entry}
    if patterns := _excluded_sls(entries):
        for state_id, body in states_of(high):
            if any(fnmatchcase(body.get("__sls__", ""), pattern) for pattern in patterns):
                ids.add(state_id)
    return ids


def _excluded_sls(entries: list[Any]) -> list[str]:
    return _texts(entry.get("sls") if isinstance(entry, dict) else entry for entry in entries)


def apply_uses(high: High, links: list[Link]) -> None:
    """Copy arguments along `use` and `use_in`. What a state inherits, it does not pass on."""
    finder = _Finder(high)
    copies: list[tuple[list[Any], list[Any]]] = []
    for state_id, module, keyword, reference in links:
        if keyword not in _USES:
            continue
        own = high[state_id][module]
        for other_id, other_module in finder.find(*reference):
            other = high[other_id][other_module]
            source, receiver = (other, own) if keyword == "use" else (own, other)
            taken = _NOT_INHERITED.union(map(keyword_of, receiver))
            copies.append((receiver, [a for a in _arguments(source) if keyword_of(a) not in taken]))
    for receiver, arguments in copies:
        _extend(receiver, copy_data(arguments))


def apply_reversed(
    high: High, excluded: Collection[str], links: list[Link], problems: Problems
) -> None:
    """Rewrite each `require_in` and the like as the plain requisite of its target."""
    finder = _Finder(high)
    added: dict[tuple[Declaration, str], list[dict[str, str]]] = {}
    missing: list[tuple[str, str, tuple[str, str]]] = []
    for state_id, module, keyword, reference in links:
        if state_id in excluded or keyword in _USES:
            continue
        found = finder.find(*reference)
        if not found and is_glob(reference[1]):
            found = [each for each in finder.match(*reference) if each != (state_id, module)]
        if not found:
            missing.append((state_id, keyword, reference))
        for target in found:
            added.setdefault((target, keyword.removesuffix("_in")), []).append({module: state_id})
    extended = {state_id for (state_id, _), _ in added}
    for state_id, keyword, reference in missing:
        _report_missing(high, state_id, keyword, reference, extended, problems)
    for ((state_id, module), keyword), sources in added.items():
        _extend(high[state_id][module], [{keyword: sources}])


def _report_missing(
    high: High,
    state_id: str,
    keyword: str,
    reference: tuple[str, str],
    extended: Collection[str],
    problems: Problems,
) -> None:
    module, target = reference
    text = f"has '{module}: {target}' under '{keyword}', but no such state is in this run."
    if module in ("id", "sls"):  # Salt passes over these two forms, and trees rely on it
        log.info("State '%s' %s", state_id, text)
        return
    if target in high:
        text += f" That ID uses: {', '.join(dict(modules_of(high[target])))}."
    else:
        text += problems.suggest(target, high)
    if target in extended:  # Salt accepts a wrong module if another reference has the right one
        log.warning("State '%s' %s", state_id, text)
    else:
        problems.add(high[state_id], state_id, text, keyword, target, missing=reference)


def find_links(high: High, disabled: Collection[str]) -> list[Link]:
    """Every `use` and every `_in` requisite, except for the keywords that are disabled."""
    keywords = {*_USES, *REVERSED_REQUISITES}.difference(disabled)
    return [
        (state_id, module, keyword, (kind, str(target)))
        for state_id, module, items in declarations(high)
        for item in items
        if (keyword := keyword_of(item)) in keywords
        for kind, target in references(item[keyword])
    ]
