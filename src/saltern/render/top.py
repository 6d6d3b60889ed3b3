"""Top files: reading them, merging those of several environments, and matching a minion."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from fnmatch import filter as filter_glob
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from msgspec import Struct, structs

from saltern.config import Config
from saltern.dialect.values import as_list
from saltern.errors import SourceError, TargetError
from saltern.logs import Log
from saltern.registry import Context
from saltern.registry.services import Files
from saltern.render.hosts.text import host_text
from saltern.render.inputs import note_input
from saltern.targeting.expression import Minion, Nodegroups, parse_target
from saltern.targeting.subdict import has_wildcard

if TYPE_CHECKING:
    from saltern.render.renderer import Renderer

log = Log(__name__)


class Rule(Struct):
    """A target in a top file, and what it brings."""

    file: str
    target: str
    items: list["tuple[str, str] | Rule"]  # (environment, SLS), or a `subfilter`
    matcher: str | None = None
    order: int = 0
    ignore_missing: bool = False

    def matches(self, minion: Minion, nodegroups: Nodegroups | None) -> bool:
        kind = self.matcher or "compound"
        if kind == "nodegroup" or "N@" in self.target:
            return parse_target(self.target, kind, nodegroups).matches(minion)
        return _parse_once(self.target, kind).matches(minion)


_parse_once = lru_cache(maxsize=1024)(parse_target)  # a master matches the same for every minion


Top = dict[str, dict[str, Rule]]  # by environment, then by target
Matches = dict[str, list[str]]  # SLS names and globs, by environment


def assigned_labels(ctx: Context) -> dict[str, str]:
    """For `ctx.shared`: this minion's labels, asked for once."""
    return dict(ctx.node.labels(ctx))


class ThisMinion:
    """A context as a `Minion`, which fetches grains and pillar only if a target asks."""

    def __init__(self, ctx: Context, minion_id: str | None = None) -> None:
        self._ctx, self._id = ctx, minion_id

    @property
    def id(self) -> str:
        note_input(self._ctx, "id")
        return self._id or self._ctx.config.id

    @property
    def grains(self) -> Mapping[str, Any]:
        return self._ctx.grains

    @property
    def pillar(self) -> Mapping[str, Any]:
        return self._ctx.pillar

    @property
    def pillar_with_secrets(self) -> Mapping[str, Any]:
        return self.pillar

    @property
    def labels(self) -> Mapping[str, str]:
        note_input(self._ctx, "labels")
        return self._ctx.shared(assigned_labels)


def load_state_top(
    ctx: Context, renderer: "Renderer", saltenv: str | None = None, path: str | None = None
) -> Top:
    """Read and merge the state tree's top files. Raises SourceError."""
    config, saltenv = ctx.config, saltenv or ctx.config.saltenv
    reader = TopReader(ctx.files, renderer, top_path(path or config.state_top))
    only = saltenv or config.state_top_saltenv
    envs = [only] if only else _ordered_environments(config, ctx.files.environments())
    top = merge_state_tops({env: reader.read(env) for env in envs}, config)
    return {
        env: {target: reader.without_missing(rule) for target, rule in rules.items()}
        for env, rules in top.items()
        if saltenv in (None, env)
    }


def match_top(top: Top, minion: Minion, nodegroups: Nodegroups | None = None) -> Matches:
    """What a state top gives a minion, as `state.show_top` prints it.

    As in Salt, a name may come twice, and globs are left for `expand_sls`.
    """
    matches: Matches = {}

    def follow(rule: Rule, env: str) -> None:
        try:
            if not rule.matches(minion, nodegroups):
                return
        except TargetError as error:
            log.error("%s: '%s' matches no minion: %s", rule.file, rule.target, error)
            return
        matches.setdefault(env, [])
        for item in rule.items:
            if isinstance(item, Rule):
                follow(item, env)
            else:
                matches.setdefault(item[0], []).append(item[1])

    for env, rules in top.items():
        for rule in rules.values():
            follow(rule, env)
    return matches


def add_master_tops(matches: Matches, extra: Matches, extra_first: bool = False) -> Matches:
    """Join what the top files gave to what `master_tops` gave."""
    joined = dict(matches)
    for env, names in extra.items():
        own = matches.get(env, [])
        first, second = (names, own) if extra_first else (own, names)
        joined[env] = [*first, *(name for name in second if name not in first)]
    return joined


def top_path(setting: str) -> str:
    return setting.removeprefix("salt://").lstrip("/")


def expand_sls(files: Files, pattern: str, saltenv: str) -> list[str]:
    """The SLS names that a glob matches, sorted. Any other name comes back as it is."""
    if not has_wildcard(pattern):
        return [pattern]
    *parents, _ = pattern.split(".")
    fixed = next((at for at, part in enumerate(parents) if has_wildcard(part)), len(parents))
    names = {
        path.removesuffix(".sls").removesuffix("/init").replace("/", ".")
        for path in files.walk("/".join(parents[:fixed]), saltenv).files
        if path.endswith(".sls")
    }
    return sorted(filter_glob(names, pattern))


class TopReader:
    def __init__(self, files: Files, renderer: "Renderer", path: str, pillar: bool = False) -> None:
        self._files, self._renderer, self._path, self._pillar = files, renderer, path, pillar

    def read(self, saltenv: str) -> list[Top]:
        """An environment's top file, then those that it includes; none if it has none."""
        if not self._files.find(self._path, saltenv):
            return []
        data = self._render(self._path, saltenv)
        paths = dict.fromkeys(self._included(data.pop("include", None) or [], saltenv))
        tops = [self._parse(data, self._path)]
        for path in paths:
            data = self._render(path, saltenv)
            if data.pop("include", None):
                log.warning("%s: 'include' has no effect in a top file that is included", path)
            tops.append(self._parse(data, path))
        return tops

    def without_missing(self, rule: Rule) -> Rule:
        if not rule.ignore_missing:
            return rule
        items = [item for item in rule.items if isinstance(item, Rule) or self._locate(*item)]
        return structs.replace(rule, items=items)

    def _locate(self, saltenv: str, pattern: str) -> list[str]:
        names = expand_sls(self._files, pattern, saltenv)
        return [path for name in names if (path := self._renderer.locate_sls(name, saltenv))]

    def _render(self, path: str, saltenv: str) -> dict[Any, Any]:
        data = self._renderer.sls(path, saltenv, "") or {}
        if not isinstance(data, dict):
            raise SourceError("a top file must map environments to their targets", path)
        return data

    def _included(self, patterns: Any, saltenv: str) -> Iterator[str]:
        if not isinstance(patterns, list):
            raise SourceError("'include' must be a list of SLS names", self._path)
        for pattern in map(str, patterns):
            if host := host_text(self._renderer.ctx):
                host.refuse_in_name(pattern, self._path)
            paths = self._locate(saltenv, pattern)
            if not paths and not has_wildcard(pattern):
                cause = f"it includes '{pattern}', which is not in the environment '{saltenv}'"
                if self._pillar:
                    raise SourceError(cause, self._path)
                log.warning("%s: %s", self._path, cause)
            yield from paths

    def _parse(self, data: dict[Any, Any], file: str) -> Top:
        sections = ((str(env), targets) for env, targets in data.items())
        return {env: rules for env, body in sections if (rules := self._rules(body, env, file))}

    def _rules(self, targets: Any, env: str, file: str) -> dict[str, Rule]:
        if not isinstance(targets or {}, dict):
            raise SourceError(f"'{env}' must map targets to lists of SLS names", file)
        rules = {}
        for target, entries in (targets or {}).items():
            rule = rules[str(target)] = Rule(file, str(target), [])
            for entry in as_list(entries or None):
                self._add(rule, entry, env)
        return rules

    def _add(self, rule: Rule, entry: Any, env: str) -> None:
        if isinstance(entry, str | int | float) and entry != "":
            rule.items.append((env, str(entry)))
        elif not isinstance(entry, dict):
            raise SourceError(f"'{rule.target}' has an entry that is no SLS name", rule.file)
        for key, value in entry.items() if isinstance(entry, dict) else ():
            if key == "match":
                rule.matcher = str(value)
            elif key == "order":
                rule.order = _whole_number(value)
            elif key == "ignore_missing":
                rule.ignore_missing = bool(value)
            elif not self._pillar and key == "subfilter":
                rule.items += self._rules(value, env, rule.file).values()
            elif not self._pillar and str(key) in self._files.environments():
                rule.items.append((str(key), str(value)))
            else:
                log.warning("%s: '%s' has no effect under '%s'", rule.file, key, rule.target)


def _whole_number(value: Any) -> int:
    try:
        return int(value)
    except (TypeError, ValueError, OverflowError):
        return 0


def _ordered_environments(config: Config, present: Sequence[str]) -> list[str]:
    if config.env_order:
        return [env for env in dict.fromkeys(config.env_order) if env in present]
    return list(dict.fromkeys(["base", *present]))


def merge_state_tops(tops: Mapping[str, list[Top]], config: Config) -> Top:
    """Merge the top files of each environment by `top_file_merging_strategy`."""
    if config.top_file_merging_strategy == "merge_all":
        return _merge_all(top for each in tops.values() for top in each)
    if config.top_file_merging_strategy == "same":
        fallback = tops.get(config.default_top, [])
        return overlay(
            {env: top[env]}
            for env, own in tops.items()
            for top in (own if any(own) else fallback)
            if env in top
        )
    # Base may speak for any environment; the others for themselves, where base is silent.
    merged = overlay(tops.get("base", []))
    for env, own in tops.items():
        if env not in merged and (rules := next((top[env] for top in own if env in top), None)):
            merged[env] = rules
    return merged


def overlay(tops: Iterable[Top]) -> Top:
    """Join top files. A target that comes again replaces the earlier one, in its place."""
    merged: Top = {}
    for top in tops:
        for env, rules in top.items():
            merged.setdefault(env, {}).update(rules)
    return merged


def _merge_all(tops: Iterable[Top]) -> Top:
    merged: Top = {}
    for top in tops:
        for env, rules in top.items():
            for target, rule in rules.items():
                kept = merged.setdefault(env, {}).setdefault(target, rule)
                if kept is not rule:
                    items = [*kept.items, *(item for item in rule.items if item not in kept.items)]
                    matcher = rule.matcher or kept.matcher
                    merged[env][target] = structs.replace(kept, items=items, matcher=matcher)
    return merged
