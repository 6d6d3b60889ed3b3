"""The edit of `file.serialize` with `merge_if_exists`.

Loading a file and dumping it again would alter values that the dataset does not name: YAML's
`2222:22` would become 133342, and JSON's `1.10` would become 1.1. So the loaded data only shows
what has to change, and each format lays those changes over values that keep their written form.
"""

import re
from collections.abc import Callable
from copy import copy
from typing import TYPE_CHECKING, Any

from saltern.dialect.merging import merge, update
from saltern.dialect.serializers import deserialize, serialize
from saltern.errors import ArgumentError
from saltern.modules.file.edits.text import QuotingError, split_lines, terminated

if TYPE_CHECKING:
    from yaml import Node

Data = dict[Any, Any]
Options = dict[str, Any]

_NO_VALUE = "<_null_>"
# Without these, configparser expands `%(name)s` and copies [DEFAULT] into every section.
_LITERAL_INI: Options = {"interpolation": None, "default_section": "\0"}
_YAML_DATA_OPTIONS = ("default_flow_style", "default_style", "sort_keys")


def write_data(format: str, data: Any, options: Options) -> str:
    try:
        return serialize(format, data, **options) + "\n"
    except ArgumentError as error:
        raise QuotingError("Failed to serialize the dataset", f": {error}") from None


def merge_text(
    format: str, text: str, dataset: Any, writing: Options, reading: Options
) -> tuple[str, Data]:
    """Lay `dataset` over `text`. Return the new text, and each changed key's old and new value."""
    if format == "configparser":
        writing, reading = writing | _LITERAL_INI, reading | _LITERAL_INI
    elif format == "keyvalue":
        reading = {"separator": writing.get("separator", "=")} | reading
    try:
        old = deserialize(format, text, **reading)
    except ArgumentError as error:
        raise QuotingError("Failed to deserialize existing data", f": {error}") from None
    if not (isinstance(old, dict | None) and isinstance(dataset, dict)):
        raise ArgumentError("Cannot merge: the file's data and the dataset must both be mappings")
    written = write_data(format, dataset, writing)
    # Compare what a reader would get: JSON's keys are always text, and so are INI's values.
    wanted = deserialize(format, written, **reading) or {}
    changes, report = _compare(old or {}, wanted)
    if not changes:
        return text, {}
    if old is None:  # only comments
        return terminated(text) + written, report
    if format in _MERGERS:
        return _MERGERS[format](text, changes, writing, reading), report
    return write_data(format, merge(old, changes), writing), report


def _compare(old: Data, wanted: Data) -> tuple[Data, Data]:
    """The part of `wanted` that `old` lacks, and Salt's report of it."""
    changes, report = {}, {}
    for key, new in wanted.items():
        if isinstance(new, dict) and isinstance(old.get(key), dict):
            inner, inner_report = _compare(old[key], new)
            if inner:
                changes[key], report[key] = inner, inner_report
        elif key not in old or not _same(old[key], new):
            changes[key] = new
            report[key] = {"old": _reportable(old.get(key, _NO_VALUE)), "new": _reportable(new)}
    return changes, report


def _same(one: Any, other: Any) -> bool:
    """Equality by which 1, 1.0 and True are three values, and NaN is one."""
    if type(one) is not type(other):
        return False
    if isinstance(one, dict):
        return one.keys() == other.keys() and all(_same(one[key], other[key]) for key in one)
    if isinstance(one, list | tuple):
        return len(one) == len(other) and all(map(_same, one, other))
    return bool(one == other or repr(one) == repr(other))


def _reportable(value: Any) -> Any:
    """Results have no form for dates, sets and numbers beyond 64 bits."""
    if isinstance(value, dict):
        return {_reportable(key): _reportable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_reportable, value))
    fits = isinstance(value, int) and -(2**63) <= value < 2**64
    return value if fits or isinstance(value, str | float | None) else str(value)


def _merge_json(text: str, changes: Data, writing: Options, reading: Options) -> str:
    from secrets import token_hex

    # `json` cannot write a number's own digits, so numbers pass through it as marked strings.
    mark = token_hex(16)
    as_marked = dict.fromkeys(("parse_int", "parse_float"), lambda digits: mark + digits)
    data = update(deserialize("json", text, **reading | as_marked), changes)
    return re.sub(f'"{mark}(.*?)"', r"\1", write_data("json", data, writing))


def _merge_yaml(text: str, changes: Data, writing: Options, reading: Options) -> str:
    """Work on nodes, which hold each scalar's text and quoting."""
    import yaml

    documents = (text, serialize("yaml", changes, **writing))
    old, new = filter(None, (yaml.compose(each, yaml.SafeLoader) for each in documents))
    merged = _laid_out(_overlay(old, new), writing, set())
    options = {name: value for name, value in writing.items() if name not in _YAML_DATA_OPTIONS}
    options.setdefault("allow_unicode", not text.isascii())
    return str(yaml.serialize(merged, Dumper=yaml.CSafeDumper, **options))


def _overlay(old: "Node", new: "Node") -> "Node":
    """Make a new node, since an alias elsewhere may stand for the old one."""
    from yaml import MappingNode
    from yaml.constructor import SafeConstructor

    if not (isinstance(old, MappingNode) and isinstance(new, MappingNode)):
        return new
    constructor = SafeConstructor()
    whole = MappingNode(old.tag, list(old.value))
    constructor.flatten_mapping(whole)  # brings in the keys that `<<` inherits
    pairs = list(old.value)
    for key, value in new.value:
        name = constructor.construct_object(key)
        # By text too: the dataset's "on" or "80" means the key that YAML reads as true or 80.
        same = [
            pair
            for pair in whole.value
            if pair[0].value == key.value or _same(constructor.construct_object(pair[0]), name)
        ]
        if same:
            was_same_key = _same(constructor.construct_object(same[-1][0]), name)
            key, value = same[-1][0] if was_same_key else key, _overlay(same[-1][1], value)
        place = next((n for n, pair in enumerate(pairs) if pair in same), len(pairs))
        pairs = [*pairs[:place], (key, value), *(p for p in pairs[place:] if p not in same)]
    return MappingNode(old.tag, pairs)


def _laid_out(node: "Node", writing: Options, seen: set[int]) -> "Node":
    """Sort and indent as the serializer does."""
    from yaml import CollectionNode, MappingNode

    if not isinstance(node, CollectionNode):
        return copy(node)  # a node that is in two places would be written as an alias
    if id(node) in seen:
        return node
    seen.add(id(node))
    node.flow_style = bool(writing.get("default_flow_style"))
    if isinstance(node, MappingNode):
        node.value = [(copy(key), _laid_out(value, writing, seen)) for key, value in node.value]
        if writing.get("sort_keys", True):
            node.value.sort(key=lambda pair: _sort_key(str(pair[0].value)))
    else:
        node.value = [_laid_out(item, writing, seen) for item in node.value]
    return node


def _sort_key(key: str) -> str:
    return key.zfill(20) if key.isdigit() else key


def _merge_toml(text: str, changes: Data, writing: Options, reading: Options) -> str:
    import tomlkit  # unlike tomllib, it keeps comments and the form of each value

    document = tomlkit.parse(terminated(text))
    update(document, changes)
    return document.as_string()


def _merge_ini(text: str, changes: Data, writing: Options, reading: Options) -> str:
    from configparser import ConfigParser
    from io import StringIO

    class CaseKeepingParser(ConfigParser):
        def optionxform(self, optionstr: str) -> str:
            return optionstr

    # `changes` has the defaults already. Here they would be written as a section of their own.
    options = {key: value for key, value in (writing | reading).items() if key != "defaults"}
    parser, out = CaseKeepingParser(**options), StringIO()
    parser.read_string(text)
    for section, values in changes.items():
        old = parser[section] if parser.has_section(section) else ()
        spelling = {key.lower(): key for key in old}
        parser.read_dict({section: {spelling.get(k, k): value for k, value in values.items()}})
    parser.write(out)
    return out.getvalue() + "\n"


def _merge_keyvalue(text: str, changes: Data, writing: Options, reading: Options) -> str:
    separator = reading["separator"]
    new = {key: f"{key}{separator}{value}\n" for key, value in changes.items()}
    lines = [(line.partition(separator)[0], line) for line in split_lines(terminated(text))]
    present = {key for key, _ in lines}
    added = [line for key, line in new.items() if key not in present]
    return "".join([*(new.get(key, line) for key, line in lines), *added])


_MERGERS: dict[str, Callable[[str, Data, Options, Options], str]] = {
    "configparser": _merge_ini,
    "json": _merge_json,
    "keyvalue": _merge_keyvalue,
    "toml": _merge_toml,
    "yaml": _merge_yaml,
}
