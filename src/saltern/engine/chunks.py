"""Making chunks, from high data or from Salt's flat form."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from saltern.dialect.merging import copy_data
from saltern.dialect.values import as_list
from saltern.engine.low import REFERRING, High, modules_of, references, states_of
from saltern.registry.chunk import Chunk, Controls, Reference

_INHERITED = ("__sls__", "__env__", "__sls_included_from__")
_CONTROLS = frozenset(Controls.__struct_fields__)
_NO_CONTROLS = Controls()


def flatten(high: High, can_watch: Callable[[str], bool]) -> Iterator[Chunk]:
    """One chunk for each module of each ID, or for each of its `names`."""
    for state_id, body in states_of(high):
        inherited = {key: body[key] for key in _INHERITED if key in body}
        for module, items in modules_of(body):
            keywords = {"name": state_id, **inherited, "__id__": state_id}
            names: list[Any] = []
            for item in items:
                if isinstance(item, dict):
                    keywords.update(item)
                    names += keywords.pop("names", ())
            function = next(item for item in items if isinstance(item, str))
            if not isinstance(keywords["name"], str):
                keywords["name"] = state_id
            for each in _expand(keywords, names) if names else (keywords,):
                each["state"], each["fun"] = module, function
                _demote_watches(each, can_watch)
                yield read_chunk(each)


def read_chunk(low: Mapping[str, Any]) -> Chunk:
    """The inverse of `Chunk.as_low`. It needs the keys `state`, `fun` and `name`."""
    arguments = dict(low)
    take = arguments.pop
    name = take("name")
    return Chunk(
        id=str(take("__id__", name)),
        name=name,
        module=str(take("state")),
        function=str(take("fun")),
        sls=take("__sls__", None),
        saltenv=take("__env__", None),
        included_from=take("__sls_included_from__", ()),
        order=arguments.get("order"),
        name_order=take("name_order", 0),
        arguments=arguments,
        requisites={
            keyword: [Reference(module, str(target)) for module, target in references(value)]
            for keyword, value in arguments.items()
            if keyword in REFERRING
        },
        controls=_NO_CONTROLS if _CONTROLS.isdisjoint(arguments) else _read_controls(arguments),
    )


def _read_controls(arguments: Mapping[str, Any]) -> Controls:
    get = arguments.get

    def listed(keyword: str) -> tuple[Any, ...]:
        return tuple(each for each in as_list(get(keyword)) if each not in (None, {}))

    def text(keyword: str) -> str | None:
        return str(arguments[keyword]) if get(keyword) else None

    return Controls(
        onlyif=listed("onlyif"),
        unless=listed("unless"),
        creates=get("creates"),
        check_cmd=listed("check_cmd") if get("check_cmd") else (),
        cmd_opts_exclude=listed("cmd_opts_exclude"),
        runas=text("runas"),
        umask=get("umask"),
        provider=get("provider"),
        retry=get("retry", False),
        saltenv=text("saltenv"),
        failhard=bool(get("failhard")) if "failhard" in arguments else None,
        onfail_stop=get("onfail_stop") is not False,
        parallel=bool(get("parallel")),
        no_log=bool(get("no_log")),
        fire_event=get("fire_event") is True or text("fire_event") or False,
        reload_grains=bool(get("reload_grains")),
        reload_pillar=bool(get("reload_pillar")),
        reload_modules=bool(get("reload_modules")),
        force_reload_modules=bool(get("force_reload_modules")),
    )


def _expand(keywords: dict[str, Any], names: list[Any]) -> Iterator[dict[str, Any]]:
    distinct = {repr(entry): entry for entry in names}
    for position, entry in enumerate(distinct.values(), 1):
        name, overrides = next(iter(entry.items())) if isinstance(entry, dict) else (entry, None)
        named = copy_data(keywords) | {"name": name}
        for override in as_list(overrides or []):
            named.update(override)
        yield named | {"name_order": position}


def _demote_watches(keywords: dict[str, Any], can_watch: Callable[[str], bool]) -> None:
    """For a module without `mod_watch`, `watch` means the same as `require`."""
    for watch, require in (("watch", "require"), ("watch_any", "require_any")):
        if watch in keywords and not can_watch(keywords["state"]):
            keywords[require] = [*as_list(keywords.get(require, [])), *as_list(keywords.pop(watch))]
