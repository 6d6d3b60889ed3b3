"""Turning the data of one SLS into well-formed high data.

What is malformed is reported and left out, so that later stages can trust the shape and still
find the tree's other faults.
"""

from typing import Any

from msgspec import Struct

from saltern.dialect.values import as_list
from saltern.engine.low import (
    CUMULATIVE,
    REVERSED_REQUISITES,
    High,
    is_reserved,
    keyword_of,
    modules_of,
    references,
    states_of,
)
from saltern.engine.problems import Problem, Problems

Place = dict[str, str]  # `__sls__` and `__env__`, or nothing for data from no file

UNKNOWN_FUNCTION = "?"  # given to a faulty state, so that requisites still find it


class Declared(Struct):
    states: High = {}
    includes: list[Any] = []
    extends: list[High] = []  # each holds one ID
    excludes: list[Any] = []


def declare(data: dict[Any, Any], place: Place, problems: Problems) -> Declared:
    declared = Declared()
    for key, value in data.items():
        if key == "include":
            declared.includes += _section(key, value, list, place, problems)
        elif key in ("exclude", "__exclude__"):
            declared.excludes += _section(key, value, list, place, problems)
        elif key in ("extend", "__extend__"):
            for section in value if key == "__extend__" and isinstance(value, list) else [value]:
                for state_id, body in _section(key, section, dict, place, problems).items():
                    if found := _body(state_id, body, place, problems):
                        declared.extends.append({state_id: found})
        elif not is_reserved(key) and (found := _body(key, value, place, problems)):
            declared.states[key] = found
    return declared


def check_functions(high: High, problems: Problems) -> None:
    """Each module of an ID needs exactly one function, which an `extend` may have supplied."""
    for state_id, body in states_of(high):
        for module, items in modules_of(body):
            functions = [item for item in items if isinstance(item, str)]
            if not functions:
                text = f"names no function of '{module}'. Write '{module}.FUNCTION'."
                problems.add(body, state_id, text, module)
                items.append(UNKNOWN_FUNCTION)
            elif len(functions) > 1:
                text = (
                    f"names several functions of '{module}': {', '.join(functions)}. "
                    "An argument needs a colon and a space after its name."
                )
                problems.add(body, state_id, text, module, functions[0])


def _section(key: str, value: Any, shape: type, place: Place, problems: Problems) -> Any:
    if isinstance(value, shape):
        return value
    text = f"'{key}' must be a {'list' if shape is list else 'mapping'}, not {_kind(value)}."
    problems.append(Problem(text, place.get("__sls__"), place.get("__env__"), (key,)))
    return shape()


def _body(state_id: Any, value: Any, place: Place, problems: Problems) -> dict[str, Any] | None:
    if not isinstance(state_id, str):
        problems.add(place, state_id, f"has {_kind(state_id)} for an ID. Put the ID in quotes.")
        return None
    if isinstance(value, str) and "." in value:
        value = {value: []}
    if not isinstance(value, dict):
        text = f"must be a mapping such as 'module.function: [...]', not {_kind(value)}."
        problems.add(place, state_id, text)
        return None
    body: dict[str, Any] = {}
    # Salt numbers the modules written as `module.function` after the others.
    for key in sorted(value, key=_is_dotted) if len(value) > 1 else value:
        module, *function = str(key).split(".")[:2]
        if is_reserved(key):
            body[key] = value[key]
        elif module in body:
            text = f"uses the module '{module}' twice. Give each use an ID of its own."
            problems.add(place, state_id, text, key)
        elif isinstance(value[key], list):
            body[module] = _arguments(state_id, value[key], place, problems) + function
        else:
            problems.add(place, state_id, _not_a_list(key, value[key]), key)
            body[module] = function or [UNKNOWN_FUNCTION]
    for key, each in place.items():
        body.setdefault(key, each)
    return body


def _is_dotted(key: object) -> bool:
    return "." in str(key)


def _not_a_list(key: object, value: object) -> str:
    if value is None:
        return f"has a colon after '{key}' but no arguments. Drop the colon, or write '{key}: []'."
    return f"must list the arguments of '{key}', each after a dash, but has {_kind(value)} there."


def _arguments(state_id: str, items: list[Any], place: Place, problems: Problems) -> list[Any]:
    valid = []
    for item in items:
        if fault := _argument_fault(item):
            problems.add(place, state_id, fault, keyword_of(item) or item)
        else:
            valid.append(item)
    return valid


def _argument_fault(item: Any) -> str | None:
    if isinstance(item, str) and " " in item.strip():
        return f"has '{item}' where a function or an argument belongs. Is a colon missing?"
    if not isinstance(item, dict):
        return None
    if "names" in item:
        return _names_fault(item["names"])
    keyword = keyword_of(item)
    if keyword in CUMULATIVE:
        if len(item) > 1:
            return f"has other keys beside '{keyword}'. Indent its targets, each after a dash."
        return _requisite_fault(keyword, item[keyword])
    if keyword in REVERSED_REQUISITES:
        return _target_fault(keyword, item[keyword])
    return None


def _names_fault(names: object) -> str | None:
    if not isinstance(names, list):
        return f"must give 'names' a list, not {_kind(names)}."
    for entry in names:
        if isinstance(entry, list) or entry == {}:
            return f"has {_kind(entry)} among its 'names', where a name belongs."
        overrides = next(iter(entry.values())) if isinstance(entry, dict) else None
        for override in as_list(overrides or []):
            if not isinstance(override, dict):
                return f"must follow the name '{keyword_of(entry)}' with a list of arguments."
            if fault := _argument_fault(override):
                return fault
    return None


def _requisite_fault(keyword: str, targets: object) -> str | None:
    if not isinstance(targets, list):
        return f"must give '{keyword}' a list, not {_kind(targets)}."
    for entry in targets:
        if not isinstance(entry, str) and not (isinstance(entry, dict) and len(entry) == 1):
            return f"has {entry!r} under '{keyword}', where an ID or one 'module: ID' belongs."
    return _target_fault(keyword, targets)


def _target_fault(keyword: str, targets: object) -> str | None:
    for module, target in references(targets):
        if "." in module:
            better = f"{module.partition('.')[0]}: {target}"
            return f"names the function '{module}' under '{keyword}'. Did you mean '{better}'?"
        if not isinstance(target, str):
            return f"has {_kind(target)} after '{module}:' under '{keyword}'. A target is text."
    return None


def _kind(value: object) -> str:
    kinds = {dict: "a mapping", list: "a list", str: "text", bool: "a boolean"}
    if value is None:
        return "nothing"
    return kinds.get(type(value), "a number" if isinstance(value, int | float) else "other data")
