"""Writing YAML as Salt writes it."""

import sys
from collections import OrderedDict
from collections.abc import Mapping
from io import StringIO
from typing import Any

import yaml
from yaml.emitter import Emitter

from saltern.dialect.ordering import AsWritten
from saltern.dialect.text import tidy_lines
from saltern.dialect.yaml import load_yaml
from saltern.errors import ArgumentError, SourceError


def _represent_other(dumper: yaml.CSafeDumper, data: Any) -> yaml.Node:
    if isinstance(data, Mapping):
        return dumper.represent_dict(data)
    if isinstance(data, list | tuple):
        return dumper.represent_list(data)
    if isinstance(data, str):
        return dumper.represent_str(str(data))
    return dumper.represent_scalar("tag:yaml.org,2002:null", "NULL")


def _represent_in_order(dumper: yaml.CSafeDumper, data: Any) -> yaml.Node:
    return dumper.represent_mapping("tag:yaml.org,2002:map", list(data.items()))


class _SortingDumper(yaml.CSafeDumper):
    """Never fails on a type."""


_SortingDumper.add_multi_representer(object, _represent_other)


class _Dumper(_SortingDumper):
    """Leaves alone the mappings that have an order of their own."""


_Dumper.add_multi_representer(OrderedDict, _represent_in_order)
_Dumper.add_multi_representer(AsWritten, _represent_in_order)


def dump_yaml(data: Any, **options: Any) -> str:
    """Write one document. The options are those of PyYAML's `dump`.

    Keys are sorted, but for those of an ordered mapping; `sort_keys=True` sorts them too.
    """
    dumper = _SortingDumper if options.get("sort_keys") else _Dumper
    settings: dict[str, Any] = {"allow_unicode": True, "default_flow_style": None, **options}
    return str(yaml.dump(data, Dumper=dumper, **settings))


def dump_settings(data: Any, path: str) -> bytes:
    """The content for a file that Saltern must read again. Refuses what it could not."""
    try:
        text = dump_yaml(data, default_flow_style=False)
        load_yaml(tidy_lines(text), path)
        return text.encode()
    except SourceError as error:
        cause = error.cause
    except RecursionError:
        cause = "it is nested too deeply"
    except (UnicodeError, yaml.YAMLError) as error:
        cause = str(error)
    raise ArgumentError(f"{path} is unchanged, as the new value could not be read back: {cause}")


def double_quoted(text: str, allow_unicode: bool = False) -> str:
    """Write text as a double-quoted scalar on one line."""
    out = StringIO()
    Emitter(out, width=sys.maxsize, allow_unicode=allow_unicode).write_double_quoted(text)
    return out.getvalue()


def single_quoted(text: str) -> str:
    out = StringIO()
    Emitter(out, width=sys.maxsize).write_single_quoted(text)
    return out.getvalue()
