"""`stack` (PillarStack): a config lists YAML templates, and each sees the data of those before."""

import glob
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from jinja2 import Undefined

from saltern.dialect.keypath import traverse
from saltern.dialect.text import decode_text
from saltern.dialect.values import as_list
from saltern.dialect.yaml import load_yaml
from saltern.errors import SourceError, YamlError
from saltern.pillar.rendering import Data, Rendering, SetupError, plain_id
from saltern.render.hosts.structure import check_yaml
from saltern.render.hosts.text import host_text
from saltern.render.jinja.functions import Functions
from saltern.tree.roots import ANY_ENV, Roots
from saltern.tree.urls import normalize

STRATEGIES = ("merge-last", "merge-first", "remove", "overwrite")

_MARK = "__"  # the key that names a strategy
_SYNTAX_OF_LINES = (
    "*?[.#\n\r\v\f\x1c\x1d\x1e\x85\u2028\u2029"  # with all that `splitlines` splits at
)


def stack(render: Rendering, *configs: str, **selectors: Any) -> Data:
    """`selectors` map `grains:KEY`, `pillar:KEY` or `opts:KEY` to configs for each value."""
    data: Data = {}
    # PillarStack's templates take an undefined name for empty, and have Jinja's own syntax.
    plain_jinja = {"jinja_env": {}, "jinja_trim_blocks": False, "jinja_lstrip_blocks": False}
    with render.configured(allow_undefined=True, **plain_jinja):
        for path in [*configs, *_selected(render, selectors)]:
            data = _Config(render, str(path)).apply(data)
    return data


def _selected(render: Rendering, selectors: dict[str, Any]) -> Iterator[str]:
    env = render.config.pillarenv or render.config.saltenv or "base"
    for selector, choices in selectors.items():
        source, _, key = selector.partition(":")
        if source not in ("grains", "pillar", "opts") or not isinstance(choices, dict):
            raise SetupError(f"'{selector}' must be grains:, pillar: or opts:KEY, with a mapping")
        value = traverse(getattr(render.ctx, source), key)
        paths: Any = next((v for k, v in choices.items() if k == value), [])
        if value == env:
            paths = choices.get(ANY_ENV, paths)
        for path in map(str, as_list(paths)):
            filled = path.replace(ANY_ENV, env)
            # The minion chooses the environment, and not each one needs a config.
            if ANY_ENV not in path or (normalize(env) == env and os.path.isfile(filled)):
                yield filled


class _Config:
    def __init__(self, render: Rendering, path: str) -> None:
        if not os.path.isfile(path):
            raise SetupError(f"there is no file {path}")
        ctx = render.ctx
        self._render, self._host = render, host_text(ctx)
        self._folder, self._name = os.path.split(os.path.abspath(path))
        self._files = Roots({"base": [glob.escape(self._folder)]}, render.config)
        self._renderer = render.renderer(self._files)
        self._variables = {
            "__grains__": ctx.grains,
            "__opts__": ctx.opts,
            "__salt__": Functions(ctx, Undefined),
            "__stack__": {"traverse": traverse, "cfg_path": path},
            "minion_id": plain_id(ctx),
            "pillarenv": render.config.pillarenv,
        }

    def apply(self, data: Data) -> Data:
        for pattern in self._entries(self._text(self._name, stack=data)):
            for name in self._expand(pattern):
                path = f"{self._folder}/{name}"
                layer = load_yaml(self._text(name, stack=data, ymlpath=path), path)
                if not isinstance(layer, dict | None):
                    raise SetupError(f"{path} does not render to a dictionary")
                if layer:
                    self._render.record(f"ext_pillar stack: {path}", layer)
                    data = merge_layer(data, layer, path)
        return data

    def _text(self, name: str, **variables: Any) -> str:
        text = decode_text(self._files.read(name, "base"), name)
        text = self._renderer.template(text, name, "base", self._variables | variables)
        if self._host:
            check_yaml(self._host, text, name)
        return text

    def _entries(self, text: str) -> list[str]:
        """A config is a YAML list, or else has a path on each line."""
        listed = None
        with suppress(YamlError):
            listed = load_yaml(text)
        if self._host and not isinstance(listed, list):
            self._host.refuse(text, _SYNTAX_OF_LINES, "change which files are listed", self._name)
        lines = list(map(str, listed)) if isinstance(listed, list) else text.splitlines()
        for line in lines:
            self._render.check_name(line, self._name)
        return [line for line in map(str.strip, lines) if line and not line.startswith("#")]

    def _expand(self, pattern: str) -> list[str]:
        """The files that a line names. None is fine: `hosts/{{ minion_id }}.yml` may not exist."""
        inside = os.path.relpath(os.path.join(self._folder, pattern), self._folder)
        if normalize(inside) is None:
            raise SourceError(f"'{pattern}' leads out of the config's folder", self._name)
        return sorted(glob.glob(inside, root_dir=self._folder))


def merge_layer(old: Any, new: Any, file: str) -> Any:
    """Merge by the strategy that `new` names under `__`: as a key, or in a list's first item."""
    if not any(isinstance(old, kind) and isinstance(new, kind) for kind in (dict, list)):
        return _unmarked(new)
    strategy, new = _take_strategy(new)
    if strategy not in STRATEGIES:
        raise SetupError(f"'{_MARK}' in {file} must be one of {', '.join(STRATEGIES)}")
    if strategy == "overwrite":
        return _unmarked(new)
    if isinstance(new, list):
        if strategy == "remove":
            return [item for item in old if item not in new]
        return new + old if strategy == "merge-first" else old + new
    if strategy == "remove":
        return {key: value for key, value in old.items() if key not in new}
    merged = dict(old)
    for key, value in new.items():
        if key in old and strategy == "merge-first":
            merged[key] = merge_layer(_unmarked(value), old[key], file)
        else:
            merged[key] = merge_layer(old.get(key), value, file)
    return merged


def _take_strategy(value: Any) -> tuple[Any, Any]:
    if isinstance(value, dict):
        return value.get(_MARK, "merge-last"), {k: v for k, v in value.items() if k != _MARK}
    if isinstance(value, list) and value and isinstance(value[0], dict) and _MARK in value[0]:
        return value[0][_MARK], value[1:]
    return "merge-last", value


def _unmarked(value: Any) -> Any:
    _, bare = _take_strategy(value)
    return {key: _unmarked(each) for key, each in bare.items()} if isinstance(bare, dict) else bare
