"""Writing YAML as Salt writes it."""

import sys
from collections import OrderedDict
from collections.abc import Mapping
from io import StringIO
from typing import Any

import yaml
from yaml.emitter import Emitter


class _Dumper(yaml.CSafeDumper):
    """Sorts the keys of a dict, keeps those of an OrderedDict, and never fails on a type."""


_Dumper.add_multi_representer(OrderedDict, lambda self, data: self.represent_dict([*data.items()]))
_Dumper.add_multi_representer(dict, _Dumper.represent_dict)
_Dumper.add_multi_representer(list, _Dumper.represent_list)
_Dumper.add_multi_representer(tuple, _Dumper.represent_list)
_Dumper.add_multi_representer(str, lambda self, data: self.represent_str(str(data)))
_Dumper.add_multi_representer(
    object,
    lambda self, data: (
        self.represent_dict(data)
        if isinstance(data, Mapping)
        else self.represent_scalar("tag:yaml.org,2002:null", "NULL")
    ),
)


def dump_yaml(data: Any, **options: Any) -> str:
    """Write one document. The options are those of PyYAML's `dump`."""
    defaults = {"allow_unicode": True, "default_flow_style": None}
    text: str = yaml.dump(data, Dumper=_Dumper, **defaults | options)  # type: ignore[call-overload]
    return text


def double_quoted(text: str, allow_unicode: bool = False) -> str:
    """Write text as a double-quoted scalar on one line."""
    out = StringIO()
    Emitter(out, width=sys.maxsize, allow_unicode=allow_unicode).write_double_quoted(text)
    return out.getvalue()


def single_quoted(text: str) -> str:
    out = StringIO()
    Emitter(out, width=sys.maxsize).write_single_quoted(text)
    return out.getvalue()
