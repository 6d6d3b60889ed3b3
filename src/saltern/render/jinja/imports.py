"""Running an imported template, such as a `map.jinja`, once for the files of a job that import it.

Each importer gets its own copy of the variables, so it may change them. An import is run each time
if it gives a macro, shares data with pillar, grains or its importer, or calls more than `data`.
"""

from collections.abc import Iterator, Mapping
from types import CodeType
from typing import Any, NamedTuple, Protocol

from jinja2 import Template
from jinja2.environment import TemplateModule
from jinja2.runtime import Context as JinjaContext

from saltern.dialect.memo import Memo
from saltern.errors import SalternError
from saltern.registry import Context
from saltern.render.jinja.options import Options
from saltern.render.reuse.digests import NoDigestError, freeze, thaw
from saltern.render.reuse.observing import Step
from saltern.render.reuse.trace import Trace
from saltern.render.source import Source

_PLACE = ("tplfile", "tpldir", "tpldot")  # the globals that loading a template sets
_VARIANTS = 8  # for one template, as when its importers are in different folders

Variables = dict[tuple[int, str], bytes | None]  # digests, by scope and name


class Importer(Protocol):
    """The render that imports."""

    source: Source
    options: Options
    globals: dict[str, Any]
    built_in: dict[str, Any]  # the globals that every template has
    texts: dict[Template, str]
    loaded: dict[str, Template]
    requested: list[str]  # each path that was asked for, in order

    def instantiate(self, text: str, file: str) -> Template: ...


class _Import(NamedTuple):
    names: frozenset[str]  # all that its templates could read as a variable
    variables: Variables
    steps: list[Step]
    texts: dict[str, str]  # of the templates that it loaded
    uses: int  # of secrets
    frozen: bytes  # its module, those of `texts` that have one, and the globals that it left


def import_once(
    render: Importer, trace: Trace, template: Template, context: JinjaContext
) -> TemplateModule:
    ctx, secrets = trace.ctx, trace.ctx.secrets
    known = ctx.shared(_imports)
    place = render.source.saltenv, ctx.saltenv, render.options, tuple(ctx.config.providers.items())
    key = template.name, render.texts[template], place, len(secrets.values), len(secrets.decrypted)
    variants = known.get(key) or []
    if None in variants:
        return TemplateModule(template, context)
    scopes = (context.parent, render.globals)
    for old in filter(None, variants):
        is_same = old.variables == _variables(render, trace, scopes, old.names)
        if is_same and old.texts.keys().isdisjoint(render.loaded) and _holds(trace, old.steps):
            secrets.uses += old.uses
            return _restore(render, old)
    module, new = _record(render, trace, template, context)
    if key[3:] == (len(secrets.values), len(secrets.decrypted)):
        variants = [new, *variants][:_VARIANTS]
        known.put(key, variants, len(key[1]) + sum(len(each.frozen) for each in variants if each))
    return module


def _imports(ctx: Context) -> "Memo[list[_Import | None]]":
    """None among a template's variants means that it is not worth trying again."""
    return Memo(capacity=16 << 20)


def _record(
    render: Importer, trace: Trace, template: Template, context: JinjaContext
) -> tuple[TemplateModule, _Import | None]:
    scopes = (dict(context.parent), dict(render.globals))
    before, uses = _variables(render, trace, scopes), trace.ctx.secrets.uses
    loaded, start = set(render.loaded), len(render.requested)
    with trace.span() as span:
        module = TemplateModule(template, context)
    inner = {path: render.loaded[path] for path in render.requested[start:]}
    if not span.is_reusable or loaded & inner.keys() or any(k[0] == "call" for k in span.seen):
        return module, None
    names = frozenset(["tpldir"]).union(*map(_names_in, [template, *inner.values()]))
    variables = _variables(render, trace, scopes, names)
    is_untouched = all(digest and digest == before[name] for name, digest in variables.items())
    if not is_untouched or "show_full_context" in names:
        return module, None
    modules = {path: vars(each._module) for path, each in inner.items() if each._module}
    place = {name: render.globals[name] for name in _PLACE} if inner else {}
    result = vars(module), modules, place
    try:
        frozen = freeze(result)
    except NoDigestError:
        return module, None
    given = [value for value, _ in span.given] + [scopes[at][name] for at, name in variables]
    if not set(_containers(result)).isdisjoint(_containers(given)):
        return module, None
    texts = {path: render.texts[each] for path, each in inner.items()}
    uses = trace.ctx.secrets.uses - uses
    return module, _Import(names, variables, span.steps, texts, uses, frozen)


def _holds(trace: Trace, steps: list[Step]) -> bool:
    """The inputs are noted as they are checked, so the importer's own record has them too."""
    try:
        with trace.span() as span:
            for key, digest in steps:
                trace.note(key)
                if span.seen.get(key) != digest:
                    return False
            span.given.clear()  # no template has run, which could have changed them
    except (SalternError, OSError):
        return False
    return True


def _restore(render: Importer, old: _Import) -> TemplateModule:
    own, modules, place = thaw(old.frozen)
    for path, text in old.texts.items():
        render.loaded[path] = inner = render.instantiate(text, path)
        inner._module = _module(modules[path]) if path in modules else None
    render.globals |= place
    return _module(own)


def _module(attributes: dict[str, Any]) -> TemplateModule:
    module = TemplateModule.__new__(TemplateModule)
    vars(module).update(attributes)
    return module


def _variables(
    render: Importer,
    trace: Trace,
    scopes: tuple[Mapping[str, Any], ...],
    names: frozenset[str] | None = None,
) -> Variables:
    found: Variables = {}
    for at, scope in enumerate(scopes):
        for name, value in scope.items():
            if (names is None or name in names) and value is not render.built_in.get(name, ...):
                try:
                    found[at, name] = trace.digests.of(value)
                except NoDigestError:
                    found[at, name] = None
    return found


def _names_in(template: Any) -> set[str]:
    """Compiled templates look a variable up by a constant, so none is missing here."""
    constants = [each.__code__ for each in (template.root_render_func, *template.blocks.values())]
    for constant in constants:
        if isinstance(constant, CodeType):
            constants += constant.co_consts
    return {each for each in constants if type(each) is str}


def _containers(value: Any) -> Iterator[int]:
    """The id of each part that could be changed."""
    pending, seen = [value], set()
    while pending:
        item = pending.pop()
        if isinstance(item, dict | list | tuple | set) and id(item) not in seen:
            seen.add(id(item))
            pending += item.values() if isinstance(item, dict) else item
            if not isinstance(item, tuple):
                yield id(item)
