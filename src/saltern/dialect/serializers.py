"""The formats of `file.serialize` and `slsutil.serialize`, by name."""

from collections.abc import Callable, Mapping
from typing import Any

from saltern.dialect.merging import copy_data
from saltern.errors import ArgumentError, did_you_mean


def serialize(format: str, data: Any, /, **options: Any) -> str:
    """Write data as text. The options go to the format's library."""
    write = _pick(_WRITERS, format, "serializer")
    try:
        return str(write(data, **options))
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        raise ArgumentError(f"Cannot write this data as {format}: {error}") from None


def deserialize(format: str, text: str | bytes, /, **options: Any) -> Any:
    """Read text that another program wrote: its YAML is the standard's, not Salt's."""
    read = _pick(_READERS, format, "deserializer")
    try:
        return read(text.decode() if isinstance(text, bytes) else str(text), **options)
    except (TypeError, ValueError, SyntaxError, RecursionError) as error:
        raise ArgumentError(f"Cannot read this text as {format}: {error}") from None


def _pick(table: Mapping[str, Callable[..., Any]], name: str, role: str) -> Callable[..., Any]:
    if name.lower() not in table:
        hint = did_you_mean(name, table) or f" The known ones are {', '.join(table)}."
        raise ArgumentError(f"The {role} '{name}' is not available.{hint}")
    return table[name.lower()]


def _write_yaml(data: Any, **options: Any) -> str:
    from saltern.dialect.dumping import dump_yaml

    options = {"allow_unicode": False, "sort_keys": True} | options
    return dump_yaml(data, **options).removesuffix("\n").removesuffix("\n...")


def _read_yaml(text: str) -> Any:
    import yaml

    try:
        # The Python loader fails cleanly on deep nesting, where the C one overflows its stack.
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise ValueError(error) from None


def _write_json(data: Any, **options: Any) -> str:
    import json

    options.setdefault("ensure_ascii", False)
    return json.dumps(data, **options)


def _read_json(text: str, **options: Any) -> Any:
    import json

    return json.loads(text, **options)


def _write_python(data: Any, **options: Any) -> str:
    import pprint

    return pprint.pformat(copy_data(data), **options)  # it sorts only real dicts


def _read_python(text: str) -> Any:
    import ast

    return ast.literal_eval(text)


def _write_ini(data: Mapping[str, Any], **options: Any) -> str:
    import configparser
    import io

    parser, out = configparser.ConfigParser(**options), io.StringIO()
    try:
        parser.read_dict(data)
    except configparser.Error as error:
        raise ValueError(error) from None
    parser.write(out)
    return out.getvalue()


def _read_ini(text: str, **options: Any) -> dict[str, dict[str, str]]:
    import configparser

    parser = configparser.ConfigParser(**options)
    try:
        parser.read_string(text)
        return {section: dict(parser.items(section)) for section in parser.sections()}
    except configparser.Error as error:
        raise ValueError(error) from None


def _write_keyvalue(
    data: Any, line_ending: str = "\n", quoting: bool = False, separator: str = "="
) -> str:
    pairs = data.items() if isinstance(data, Mapping) else data
    quote = "'" if quoting else ""
    return line_ending.join(f"{key}{separator}{quote}{value}{quote}" for key, value in pairs)


def _read_keyvalue(text: str, separator: str = "=") -> dict[str, str]:
    lines = (line for line in text.splitlines() if line.strip() and not line.startswith("#"))
    return dict(line.split(separator, 1) for line in lines)


def _write_toml(data: Any, **options: Any) -> str:
    import tomli_w

    if not isinstance(data, Mapping):
        raise TypeError(f"a document must be a mapping, not {type(data).__name__}")
    return tomli_w.dumps(_for_toml(data), **options)


def _for_toml(value: Any) -> Any:
    """TOML has no null, so a key whose value is None is left out. Its keys are all text."""
    if isinstance(value, list | tuple):
        if None in value:
            raise ValueError("a list holds None, and TOML has no null")
        return [_for_toml(item) for item in value]
    if not isinstance(value, Mapping):
        return value
    table = {}
    for key, item in value.items():
        if str(key) in table:
            raise ValueError(f"two keys would both be written as '{key}'")
        if item is not None:
            table[str(key)] = _for_toml(item)
    return table


def _read_toml(text: str) -> Any:
    import tomllib

    return tomllib.loads(text)


def _write_plist(data: Any, **options: Any) -> str:
    import plistlib

    return plistlib.dumps(data, **options).decode()


_WRITERS: dict[str, Callable[..., str]] = {
    "configparser": _write_ini,
    "json": _write_json,
    "keyvalue": _write_keyvalue,
    "plist": _write_plist,
    "python": _write_python,
    "toml": _write_toml,
    "yaml": _write_yaml,
}
_READERS: dict[str, Callable[..., Any]] = {
    "configparser": _read_ini,
    "json": _read_json,
    "keyvalue": _read_keyvalue,
    "python": _read_python,
    "toml": _read_toml,
    "yaml": _read_yaml,
}
