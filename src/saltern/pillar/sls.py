"""Pillar from a tree of SLS files: its top files, and the includes of what they name."""

from collections.abc import Collection, Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from saltern.dialect.merging import copy_data
from saltern.errors import SalternError, TargetError, TimeLimitError
from saltern.pillar.presence import top_file_name
from saltern.pillar.rendering import Data, Rendering, SetupError
from saltern.registry.services import Files
from saltern.render.inputs import note_match
from saltern.render.top import Rule, ThisMinion, Top, TopReader, expand_sls, overlay, top_path

if TYPE_CHECKING:
    from saltern.render.renderer import Renderer

MAX_INCLUDE_DEPTH = 100
MAX_INCLUDES = 20_000  # includes under different keys can double at each level

Chosen = dict[str, dict[str, list[Rule]]]  # environment -> SLS name or glob -> the rules for it


class SlsTree:
    """One tree, for one render.

    `elsewhere` names environments that its top files may mention but other trees hold. `origin`
    goes before its paths in `pillar.explain`.
    """

    def __init__(
        self, render: Rendering, files: Files, elsewhere: Collection[str] = (), origin: str = ""
    ) -> None:
        self.render, self.files, self.origin = render, files, origin
        self._elsewhere = {"base", *elsewhere}
        self.top: Top = {}
        self._top_grains: set[Any] = set()  # those that the top files' templates read
        self._rule_grains: dict[int, set[Any]] = {}  # and each target, by the rule's id

    @cached_property
    def renderer(self) -> "Renderer":
        return self.render.renderer(self.files)

    def load_top(self, saltenv: str | None = None) -> None:
        config, present = self.render.config, self.files.environments()
        self.render.environments.update(present)
        if config.pillarenv:
            envs = [config.pillarenv]
        elif config.pillar_source_merging_strategy == "none":
            envs = [saltenv or config.saltenv or "base"]
        else:
            envs = sorted(present, key=lambda env: env != "base")
        path, tops = top_path(config.state_top), []
        for env in envs:
            try:
                has_top = bool(self.files.find(path, env))
                if env in present:
                    self.render.sources[top_file_name(env, self.origin)] = has_top
                if has_top:  # or else Jinja need not even be imported
                    with self.render.choosing() as names:
                        tops += TopReader(self.files, self.renderer, path, pillar=True).read(env)
                    self._top_grains |= names
            except (SalternError, OSError) as error:
                self.render.fail(f"Rendering the pillar top file of '{env}'", error)
        self.top = overlay(tops)
        self.render.stop_if_failed()

    def match(self) -> Chosen:
        config, minion = self.render.config, ThisMinion(self.render.ctx)
        chosen: Chosen = {}
        for env, rules in self.top.items():
            if config.pillarenv and env != config.pillarenv:
                continue
            for rule in sorted(rules.values(), key=lambda rule: rule.order):
                try:
                    with self.render.choosing() as self._rule_grains[id(rule)]:
                        match = partial(rule.matches, minion, config.nodegroups)
                        matches = note_match(self.render.ctx, rule.target, rule.matcher, match)
                    if matches:
                        for name in _names(rule):
                            self.render.check_name(name, rule.file)
                            chosen.setdefault(env, {}).setdefault(name, []).append(rule)
                except (TargetError, TimeLimitError) as error:
                    # The fault quotes the target, which a template may have filled with data.
                    self.render.fail(f"Reading a target of '{env}' in {rule.file}", error)
        self.render.stop_if_failed()
        return chosen

    def compile(self, pillar: Data) -> Data:
        """Lay every matching SLS over `pillar`."""
        chosen = self.match()
        for env in dict.fromkeys([*self.render.config.env_order, *chosen]):
            if env in chosen and self._holds(env):
                optional = [rule for rule in self.top[env].values() if rule.ignore_missing]
                reader = _Environment(self, env, {n for rule in optional for n in _names(rule)})
                for pattern, rules in chosen[env].items():
                    for data in reader.from_top(pattern, rules):
                        self.render.merge(pillar, data)
        self.render.stop_if_failed()
        return pillar

    def grains_for(self, rules: list[Rule]) -> set[Any]:
        return self._top_grains.union(*(self._rule_grains[id(rule)] for rule in rules))

    def _holds(self, env: str) -> bool:
        if env in self.files.environments():
            return True
        if env not in self._elsewhere:
            error = SetupError(f"there is no pillar environment '{env}'")
            self.render.fail("Following the pillar top file", error)
        return False


def _names(rule: Rule) -> list[str]:
    return [item[1] for item in rule.items if isinstance(item, tuple)]


class _Include(Struct, frozen=True):
    pattern: str
    key: tuple[str, ...] = ()
    defaults: Data | None = None  # None: those of the file that includes it


class _Sls(Struct):
    path: str
    defaults: Data
    data: Data
    includes: list[_Include]
    expanded_at: set[tuple[str, ...]] = set()  # the keys under which its includes are in place
    grains: set[Any] = set()  # those that its template read


class _Route(Struct, frozen=True):
    """How a file was reached."""

    rules: list[Rule]
    includers: tuple[str, ...] = ()
    key: tuple[str, ...] = ()
    defaults: Data = {}
    grains: set[Any] = set()  # read by the top files and the includers

    def describe(self) -> tuple[str, ...]:
        matches = (f"{r.file}: '{r.target}' ({r.matcher or 'compound'})" for r in self.rules)
        return (*matches, *(f"included by {path}" for path in self.includers))


class _Environment:
    def __init__(self, tree: SlsTree, env: str, optional: Collection[str]) -> None:
        self._tree, self._render, self._env, self._optional = tree, tree.render, env, optional
        self._loaded: dict[str, _Sls] = {}
        self._includes_left = MAX_INCLUDES

    def from_top(self, pattern: str, rules: list[Rule]) -> Iterator[Data]:
        for name in expand_sls(self._tree.files, pattern, self._env) or [pattern]:
            yield self._compile(name, _Route(rules, grains=self._tree.grains_for(rules)))

    def _compile(self, name: str, route: _Route) -> Data:
        """An SLS with all that it includes. The result must not be changed."""
        try:
            sls = self._load(name, route)
        except (SalternError, OSError) as error:
            self._render.fail(f"Rendering SLS '{name}'", error)
            self._loaded[name] = _Sls(name, route.defaults, {}, [])  # once is enough
            return {}
        if sls is None:
            return {}
        # As in Salt, a file that is included again gives its own keys again, but not its
        # includes'. That also ends a cycle.
        repeated = route.includers and (route.key in sls.expanded_at or sls.path in route.includers)
        if repeated or not sls.includes:
            return self._own_data(sls, route)
        sls.expanded_at.add(route.key)
        merged: Data = {}
        own_first = self._render.config.pillar_includes_override_sls
        if own_first:
            self._render.merge(merged, self._own_data(sls, route))
        for include in sls.includes:
            defaults = sls.defaults if include.defaults is None else include.defaults
            includers = (*route.includers, sls.path)
            onward = _Route(
                route.rules, includers, route.key + include.key, defaults, route.grains | sls.grains
            )
            for included in self._resolve(include.pattern, sls.path):
                self._check_limits(onward)
                if data := self._compile(included, onward):
                    self._render.merge(merged, _nest(include.key, data))
        return merged if own_first else self._render.merge(merged, self._own_data(sls, route))

    def _own_data(self, sls: _Sls, route: _Route) -> Data:
        if self._render.trace is not None and sls.data:
            source, data = self._tree.origin + sls.path, _nest(route.key, sls.data)
            self._render.record(
                source, data, self._env, route.describe(), route.grains | sls.grains
            )
        return sls.data

    def _check_limits(self, route: _Route) -> None:
        self._includes_left -= 1
        if self._includes_left < 0 or len(route.includers) > MAX_INCLUDE_DEPTH:
            limits = f"they go over {MAX_INCLUDES} files or {MAX_INCLUDE_DEPTH} levels"
            self._render.fail(f"Following the includes of {route.includers[0]}", SetupError(limits))
            self._render.stop_if_failed()

    def _load(self, name: str, route: _Route) -> _Sls | None:
        known = self._loaded.get(name)
        if known and (known.defaults == route.defaults or (route.includers and not route.defaults)):
            return known
        path = self._tree.renderer.locate_sls(name, self._env)
        if path is None:
            if name in self._optional:
                return None
            asker = route.includers[-1] if route.includers else route.rules[0].file
            raise SetupError(
                f"{asker} names it, but it is not available in the pillar environment '{self._env}'"
            )
        with self._render.choosing() as grains:
            data = self._tree.renderer.sls(path, self._env, name, copy_data(route.defaults)) or {}
        if not isinstance(data, dict):
            raise SetupError(f"{path} does not render to a dictionary")
        includes = _parse_includes(data.pop("include", []), path)
        for include in includes:
            self._render.check_name(include.pattern, path)
        self._loaded[name] = _Sls(path, route.defaults, data, includes, grains=grains)
        return self._loaded[name]

    def _resolve(self, pattern: str, includer: str) -> list[str]:
        files, bare = self._tree.files, pattern.lstrip(".").replace("/", ".")
        if not pattern.startswith("."):
            return expand_sls(files, bare, self._env) or [bare]
        levels_up = len(pattern) - len(pattern.lstrip("."))
        relative = ".".join([*includer.split("/")[:-levels_up], bare])
        for candidate in (relative, bare):  # Salt also finds `.name` at the root of the tree
            names = expand_sls(files, candidate, self._env)
            if names and self._tree.renderer.locate_sls(names[0], self._env):
                return names
        return [relative]


def _parse_includes(entries: Any, path: str) -> list[_Include]:
    if not isinstance(entries, list):
        raise SetupError(f"'include' in {path} is not a list")
    return [_parse_include(entry, path) for entry in entries]


def _parse_include(entry: Any, path: str) -> _Include:
    if isinstance(entry, str | int):
        return _Include(str(entry))
    if isinstance(entry, dict) and len(entry) == 1:
        ((pattern, options),) = entry.items()
        if isinstance(options, dict) and isinstance(options.get("defaults") or {}, dict):
            key = tuple(str(options["key"]).split(":")) if options.get("key") else ()
            return _Include(str(pattern), key, options.get("defaults") or {})
    raise SetupError(
        f"each include in {path} must be a name, or a name with 'key' and 'defaults' below it"
    )


def _nest(key: tuple[str, ...], data: Data) -> Data:
    for part in reversed(key):
        data = {part: data}
    return data
