"""Filters that write and read JSON, YAML and XML."""

import json
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any

from jinja2 import StrictUndefined
from jinja2.environment import TemplateModule

from saltern.dialect import yaml as dialect
from saltern.dialect.merging import copy_data
from saltern.errors import ArgumentError, RenderError, YamlError, excerpt


def _first_undefined(value: Any) -> StrictUndefined | None:
    if isinstance(value, StrictUndefined):
        return value
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            if (found := _first_undefined(item)) is not None:
                return found
    return None


def _passes_undefined(write: Callable[..., Any]) -> Callable[..., Any]:
    """Data with an undefined part is undefined: it fails if printed, and `default` replaces it."""

    @wraps(write)
    def checked(value: Any, *args: Any, **kwargs: Any) -> Any:
        undefined = _first_undefined(value)
        return write(value, *args, **kwargs) if undefined is None else undefined

    return checked


def _dump_json(value: Any, **options: Any) -> Any:
    try:
        return json.dumps(value, **options)
    except TypeError:
        # Looking only now spares every good call a walk over its data.
        if (undefined := _first_undefined(value)) is None:
            raise
        return undefined


def json_(value: Any, sort_keys: bool = True, indent: int | None = None) -> Any:
    return _dump_json(value, sort_keys=sort_keys, indent=indent, ensure_ascii=False)


_HTML_ESCAPES = {ord(char): f"\\u{ord(char):04x}" for char in "<>&'"}


def tojson(value: Any, indent: int | None = None, **options: Any) -> Any:
    text = _dump_json(value, indent=indent, **options)
    return text.translate(_HTML_ESCAPES) if isinstance(text, str) else text


@_passes_undefined
def yaml(value: Any, flow_style: bool | None = True) -> str:
    from saltern.dialect.dumping import dump_yaml

    return dump_yaml(value, default_flow_style=flow_style).strip().removesuffix("\n...")


@_passes_undefined
def dict_to_sls_yaml_params(value: Mapping[Any, Any], flow_style: bool = False) -> Any:
    return yaml([{key: item} for key, item in value.items()], flow_style)


def yaml_dquote(text: object) -> str:
    from saltern.dialect.dumping import double_quoted

    return double_quoted(str(text))


def yaml_squote(text: object) -> str:
    from saltern.dialect.dumping import single_quoted

    return single_quoted(str(text))


def yaml_encode(value: Any) -> str:
    from yaml import ScalarNode
    from yaml.representer import SafeRepresenter

    if isinstance(value, str | StrictUndefined):
        return yaml_dquote(value)
    node = SafeRepresenter().represent_data(value)
    if not isinstance(node, ScalarNode):
        raise ArgumentError(f"yaml_encode takes a single value, not a {type(value).__name__}")
    return str(node.value)


@_passes_undefined
def python(value: Any) -> str:
    import pprint

    return pprint.pformat(copy_data(value)).strip()  # it would not sort a watched dict


@_passes_undefined
def xml(value: Any) -> str:
    from xml.dom import minidom

    if not isinstance(value, dict) or not value:
        raise ArgumentError("xml takes a mapping whose key names the root element")
    document = minidom.Document()
    *_, (tag, content) = value.items()
    document.appendChild(_xml_elements(document, tag, content)[-1])
    return document.toprettyxml(indent=" ")


def _xml_elements(document: Any, tag: str, content: Any) -> list[Any]:
    """A list repeats the element. Of a mapping, single values are attributes, others children."""
    if isinstance(content, list):
        return [each for item in content for each in _xml_elements(document, tag, item)]
    element = document.createElement(tag)
    if isinstance(content, dict):
        for name, item in content.items():
            if isinstance(item, dict | list):
                for child in _xml_elements(document, name, item):
                    element.appendChild(child)
            else:
                element.setAttribute(name, str(item))
    elif content not in (None, ""):
        element.appendChild(document.createTextNode(str(content)))
    return [element]


def load_text(value: Any) -> Any:
    return str(value) if isinstance(value, TemplateModule) else value


@_passes_undefined
def load_yaml(value: Any) -> Any:
    text = _text_of(value, "load_yaml")
    try:
        return dialect.load_yaml(text)
    except YamlError as error:
        raise _unreadable(value, text, f"invalid YAML: {error.cause}", error.line) from None


@_passes_undefined
def load_json(value: Any) -> Any:
    text = _text_of(value, "load_json")
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise _unreadable(value, text, f"invalid JSON: {error.msg}", error.lineno) from None


def _text_of(value: Any, filter_name: str) -> str:
    if not isinstance(value, str | bytes | TemplateModule):
        raise ArgumentError(f"{filter_name} takes text, not {value!r:.100}")
    return value.decode() if isinstance(value, bytes) else str(value)


def _unreadable(value: Any, text: str, cause: str, line: int | None) -> Exception:
    if isinstance(value, TemplateModule):
        cause += " (in the rendered text, which the line numbers refer to)"
        return RenderError(cause, str(vars(value)["__name__"]), line, text)
    shown = excerpt(text, line or 1)
    return ArgumentError(f"{cause}, in this rendered text:\n{shown}\nwhich is loaded here:")
