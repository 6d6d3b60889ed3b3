"""Rendering SLS files and following their includes, into one body of high data."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count
from typing import Any

from saltern.engine.declarations import Declared, declare
from saltern.engine.file_uses import note_user
from saltern.engine.low import High, is_glob, keyword_of, modules_of
from saltern.engine.problems import MAX_DETAILED, Origin, Problem, Problems, describe
from saltern.errors import CompileError, SalternError, SourceError
from saltern.registry import Context
from saltern.registry.services import Files
from saltern.render.renderer import state_renderer
from saltern.render.top import expand_sls

FIRST_AUTO_ORDER = 10000

Address = tuple[str, str]  # an environment and an SLS in it


class Loader:
    """Gathers high data. Faults collect in `problems`; `raise_problems` reports them together."""

    def __init__(self, ctx: Context) -> None:
        self.ctx = ctx
        self.high: High = {}
        self.origins: dict[Address, Origin] = {}
        self.problems = Problems()
        self.complete = True  # False once a file fails to load, so that its states are unknown
        self._orders = count(FIRST_AUTO_ORDER)
        self._environments: list[str] = []
        self._prefetched: set[Address] = set()
        self._texts: dict[Address, str] = {}

    def load(self, matches: Mapping[str, Sequence[str]]) -> None:
        """Add the SLS of each environment. A name may be a glob."""
        self._environments = list(matches)
        for saltenv, patterns in matches.items():
            self._prefetch(patterns, saltenv)
        for saltenv, patterns in matches.items():
            for sls in (name for pattern in patterns for name in self._expand(pattern, saltenv)):
                self._descend(self._visit((saltenv, sls), None))

    def load_text(self, text: str, name: str, saltenv: str, auto_order: bool) -> None:
        """Add a template that is not part of the tree."""
        address = saltenv, name
        self.origins[address], self._texts[address] = Origin(name, []), text
        try:
            data = self.ctx.shared(state_renderer).data(text, name, saltenv)
        except SalternError as error:
            self._add_load_error(Problem(str(error)))
        else:
            self._descend(self._add_sls(data, address, auto_order))

    def load_data(self, data: Mapping[str, Any]) -> None:
        """Add high data as it is, without numbering its states."""
        declared = declare(dict(data), {}, self.problems)
        if declared.includes:
            self.problems.append(Problem("High data cannot 'include': it belongs to no file."))
        self._merge(declared)

    def _prefetch(self, names: Iterable[str], saltenv: str) -> None:
        """Ask in one round trip for the top-level files and folders that hold these SLS."""
        heads = {name.replace("/", ".").partition(".")[0] for name in names}
        heads = {head for head in heads if head and (saltenv, head) not in self._prefetched}
        self._prefetched.update((saltenv, head) for head in heads)
        paths = [path for head in sorted(heads) for path in (head, f"{head}.sls")]
        if paths := [path for path in paths if not is_glob(path)]:
            self.ctx.files.prefetch(paths, saltenv)

    def render(self, path: str, saltenv: str, sls: str) -> Any:
        return self.ctx.shared(state_renderer).sls(path, saltenv, sls)

    def raise_problems(self) -> None:
        if problems := self.certain_problems():
            raise CompileError(
                [self.describe(each, n < MAX_DETAILED) for n, each in enumerate(problems)]
            )

    def certain_problems(self) -> list[Problem]:
        """Leave out the missing targets that a file which failed to load may have declared."""
        return [each for each in dict.fromkeys(self.problems) if self.complete or not each.missing]

    def describe(self, problem: Problem, in_detail: bool = True) -> str:
        address = problem.saltenv or "", problem.sls or ""
        origin = self.origins.get(address)
        if origin is None or problem.has_location or not in_detail:
            return describe(problem, origin)
        if address in self._texts:
            return describe(problem, origin, self._texts[address])
        source = self.ctx.files.read(origin.path, address[0]).decode("utf-8-sig", "replace")
        renderer = self.ctx.shared(state_renderer)
        rendered = renderer.rendered_text(origin.path, address[0]) or ""
        used = address in renderer.written_with_secrets or self.ctx.secrets.occur_in(rendered)
        return describe(problem, origin, source, rendered, used)

    def _descend(self, first: Iterator[Any]) -> None:
        """Run visits depth first. Each yields the visits of its includes, so none recurses."""
        visits = [first]
        while visits:
            if (included := next(visits[-1], None)) is None:
                visits.pop()
            else:
                visits.append(included)

    def _visit(self, address: Address, parent: Address | None) -> Iterator[Any]:
        if address in self.origins:
            return
        saltenv, sls = address
        note_user(self.ctx, address)
        path = self.ctx.shared(state_renderer).locate_sls(sls, saltenv)
        if path is None:
            self._add_load_error(self._not_found(address, parent))
            return
        chain = [parent[1], *self.origins[parent].included_from] if parent else []
        self.origins[address] = Origin(path, chain)
        try:
            data = self.render(path, saltenv, sls)
        except SalternError as error:
            self._add_load_error(
                Problem(str(error), sls, saltenv, has_location=isinstance(error, SourceError))
            )
        else:
            yield from self._add_sls(data, address, self.ctx.config.state_auto_order)

    def _add_sls(self, data: Any, address: Address, auto_order: bool) -> Iterator[Any]:
        saltenv, sls = address
        if not data:
            return
        if not isinstance(data, dict):
            self._add_load_error(
                Problem("An SLS must render to a mapping of IDs to states.", sls, saltenv)
            )
            return
        origin = self.origins[address]
        declared = declare(data, {"__sls__": sls, "__env__": saltenv}, self.problems)
        if origin.included_from:
            for body in declared.states.values():
                body["__sls_included_from__"] = origin.included_from
        self._merge(declared)
        includes = [each for entry in declared.includes for each in self._resolve(entry, address)]
        origin.includes.extend(name for _, name in includes)
        self._prefetch((name for env, name in includes if env == saltenv), saltenv)
        for included in includes:
            yield self._visit(included, address)
        if auto_order:  # only now, so that included states come first
            self._number(declared.states)

    def _merge(self, declared: Declared) -> None:
        for state_id, body in declared.states.items():
            if self.high.setdefault(state_id, body) is not body:
                first = self.high[state_id]
                other = f"{first.get('__env__')}:{first.get('__sls__')}"
                text = f"is declared in SLS '{other}' too. An ID must be unique in a run."
                self.problems.add(body, state_id, text)
        for key, entries in (("__extend__", declared.extends), ("__exclude__", declared.excludes)):
            if entries:
                self.high.setdefault(key, []).extend(entries)

    def _number(self, states: High) -> None:
        for body in states.values():
            for _, items in modules_of(body):
                if "order" not in map(keyword_of, items):
                    items.append({"order": next(self._orders)})

    def _resolve(self, entry: Any, parent: Address) -> list[Address]:
        """Find what one entry of an `include` means."""
        saltenv, name = parent[0], entry
        if isinstance(entry, dict) and len(entry) == 1:
            ((saltenv, name),) = entry.items()
        if not isinstance(name, str):
            self._add_load_error(
                _at_include(f"Cannot include {entry!r}: it is not a name.", parent, "")
            )
            return []
        is_init = self.origins[parent].path.endswith("/init.sls")
        absolute = absolute_name(name, parent[1], is_init)
        if absolute is None:
            text = f"Cannot include '{name}': it climbs above the top of the tree."
            self._add_load_error(_at_include(text, parent, name))
            return []
        saltenv = self._any_environment(absolute, parent[0]) if saltenv == "_xenv" else str(saltenv)
        return [(saltenv, sls) for sls in self._expand(absolute, saltenv)]

    def _any_environment(self, sls: str, own: str) -> str:
        """`_xenv` means the includer's environment, or else the only other one that has it."""
        locate = self.ctx.shared(state_renderer).locate_sls
        holders = [env for env in self._environments if locate(sls, env)]
        return holders[0] if len(holders) == 1 else own

    def _expand(self, pattern: str, saltenv: str) -> list[str]:
        found = expand_sls(self.ctx.files, pattern, saltenv)
        self._prefetch(found, saltenv)
        return found or [pattern]

    def _not_found(self, address: Address, parent: Address | None) -> Problem:
        saltenv, sls = address
        environments = self.ctx.files.environments()
        if known := list_sls(self.ctx.files, saltenv):
            hint = self.problems.suggest(sls, known)
        elif saltenv in environments:
            hint = " That environment holds no SLS files."
        else:
            hint = f" There is no such environment.{self.problems.suggest(saltenv, environments)}"
        text = f"No matching sls found for '{sls}' in env '{saltenv}'"
        text += f".{hint}" if hint else ""
        return _at_include(text, parent, sls.rpartition(".")[2]) if parent else Problem(text)

    def _add_load_error(self, problem: Problem) -> None:
        self.problems.append(problem)
        self.complete = False


def _at_include(text: str, parent: Address, word: str) -> Problem:
    return Problem(text, parent[1], parent[0], ("include", word))


def absolute_name(name: str, includer: str, is_init: bool) -> str | None:
    """Resolve a relative include such as `..common`; None if it leaves the tree."""
    rest = name.lstrip(".")
    levels = len(name) - len(rest)
    if not levels:
        return name
    parts = includer.split(".") + ["init"] * is_init
    if levels > len(parts):
        return None
    return ".".join([*parts[:-levels], rest]).rstrip(".")


def list_sls(files: Files, saltenv: str) -> list[str]:
    return expand_sls(files, "*", saltenv)
