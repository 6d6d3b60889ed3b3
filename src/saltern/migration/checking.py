"""Compiling a whole tree with no master, and listing what would keep it from running."""

import re
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from saltern.dialect.merging import copy_data
from saltern.engine.auditing import audit
from saltern.engine.compiler import compile_program
from saltern.engine.graph import Graph
from saltern.engine.loading import Address, Loader, list_sls
from saltern.engine.problems import Problem, Problems
from saltern.errors import PillarError, SalternError, SourceError, TargetError
from saltern.migration.findings import declines_to_load, lacks_named_in
from saltern.migration.imports import unserved_names
from saltern.migration.platforms import missing_providers
from saltern.migration.samples import Sample, rules_of, sample_for
from saltern.migration.templates import missing_engine, unknown_calls
from saltern.modules.saltutil.copying import sync_kinds
from saltern.pillar.compiling import compile_pillar, pillar_top_rules
from saltern.registry import Context
from saltern.registry.chunk import Chunk
from saltern.render.renderer import state_renderer
from saltern.render.top import Matches, ThisMinion, Top, add_master_tops, load_state_top, match_top
from saltern.targeting.expression import parse_target

_MOST_SAMPLES = 50
_MISSING_DATA = re.compile(r"has no (attribute|element)|KeyError|NoneType|[Pp]illar key")


class _Host(Struct):
    ctx: Context
    highstate: Matches
    is_real: bool


class _Attempt(Struct):
    """Some SLS, compiled for one host."""

    loader: Loader
    chunks: list[Chunk]
    warnings: Problems

    @property
    def faults(self) -> list[Problem]:
        return [each for each in self.loader.certain_problems() if not each.missing]


class Check:
    def __init__(self, ctx: Context, passed_over: Collection[str]) -> None:
        self.ctx, self._passed_over = ctx, passed_over
        self.errors: list[str] = []
        self.warnings: list[str] = []
        self.covered: set[Address] = set()
        self._top: Top = {}
        self._chunks: list[Chunk] = []
        self._seen: set[Problem] = set()
        # Targets that are missing when an SLS is compiled alone, and their descriptions.
        self._loose_ends: list[tuple[tuple[str, str], str]] = []

    def run(self) -> None:
        ctx = self.ctx
        ctx.opts["test"] = True
        # A git remote may have hundreds of branches, of which the top file uses a few.
        present = ctx.files.environments()
        environments = [env for env in present if env == "base" or env in ctx.config.file_roots]
        sync_kinds(ctx, None, environments or ["base"])
        try:
            ctx.pillar = compile_pillar(Context(ctx.config, ctx.node)).data
        except PillarError as error:
            self.errors.append(f"Pillar does not render:\n{error.detail or error}")
            self._check_python(environments)
            return
        self._record(self._attempt(ctx, self._highstate()), alone=False)
        environments += [env for env in self._top if env in present and env not in environments]
        addresses = [(env, sls) for env in environments for sls in list_sls(ctx.files, env)]
        if not (wanted := [each for each in addresses if self._is_wanted(each[1])]):
            self.errors.append("The tree holds no SLS files.")
        for address in wanted:
            if address not in self.covered:
                self._check_alone(address)
        self._judge_loose_ends()
        for lack in missing_providers(ctx, {chunk.module for chunk in self._chunks}):
            self.errors.append(f"Saltern lacks the {lack.cause}. {lack.detail}".strip())
        self._check_python(environments)
        calls = (each for env in environments for each in unknown_calls(ctx, env, self._is_wanted))
        self.warnings += dict.fromkeys(calls)

    def _is_wanted(self, name: str) -> bool:
        return not any(fnmatchcase(name, pattern) for pattern in self._passed_over)

    def _highstate(self) -> Matches:
        ctx, nodegroups = self.ctx, self.ctx.config.nodegroups
        try:
            self._top = load_state_top(ctx, ctx.shared(state_renderer))
        except SourceError as error:
            self.errors.append(str(error))
        for rule in rules_of([self._top]):
            try:
                parse_target(rule.target, rule.matcher or "compound", nodegroups)
            except TargetError as error:
                self.warnings.append(f"{rule.file}: '{rule.target}' matches no minion: {error}")
        matches = match_top(self._top, ThisMinion(ctx), nodegroups)
        matches = add_master_tops(matches, ctx.node.tops(ctx), ctx.config.master_tops_first)
        if len(present := ctx.files.environments()) > 1:
            return matches
        return {env: matches[env] for env in present if env in matches}  # one folder of a site

    def _attempt(self, ctx: Context, matches: Matches) -> _Attempt:
        loader = _CachingLoader(ctx)
        loader.load(matches)
        states = compile_program(loader).graph.states
        chunks = [n.chunk for n in states if (n.chunk.saltenv, n.chunk.sls) not in self.covered]
        warnings = Problems()
        for chunk in chunks:
            audit(ctx, chunk, loader.problems, warnings)
            if cause := missing_engine(ctx, chunk):
                loader.problems.add_for(chunk, f"cannot run: {cause}", "template")
        return _Attempt(loader, chunks, warnings)

    def _check_alone(self, address: Address) -> None:
        """This host's highstate lacks the SLS, so it may be written for another host's pillar."""
        saltenv, sls = address
        attempt, is_certain = self._attempt(self.ctx, {saltenv: [sls]}), False
        if any(not any(lacks_named_in(fault.text)) for fault in attempt.faults):
            owners = [host for host in self._others if sls in host.highstate.get(saltenv, ())]
            for host in (*owners, *(host for host in self._others if host not in owners)):
                other = self._attempt(host.ctx, {saltenv: [sls]})
                if _progress(other) > _progress(attempt):
                    attempt = other
                if attempt.loader.complete and not attempt.faults:
                    break
            is_uniform = all(host.ctx.pillar == self.ctx.pillar for host in self._others)
            has_pillar = any(self.ctx.config.pillar_roots.values())
            is_certain = has_pillar and any(host.is_real or is_uniform for host in owners)
        self._record(attempt, alone=True, has_own_pillar=is_certain)

    def _record(self, attempt: _Attempt, alone: bool, has_own_pillar: bool = True) -> None:
        loader = attempt.loader
        self._chunks += attempt.chunks
        self.covered.update(loader.origins)
        self.warnings += map(loader.describe, dict.fromkeys(attempt.warnings))
        for problem in loader.certain_problems():
            # The name that is suggested for a missing target depends on the run.
            key = replace(problem, text="") if problem.missing else problem
            if key in self._seen:
                continue
            self._seen.add(key)
            text = loader.describe(problem)
            is_sure = has_own_pillar and not (alone and "grains" in text)
            if alone and problem.missing:
                self._loose_ends.append((problem.missing, text))
            elif declines_to_load(problem.text):
                self.warnings.append(f"{text}\nNot checked: the module may load on other hosts.")
            elif not is_sure and _MISSING_DATA.search(problem.text.partition("\n")[0]):
                self.warnings.append(
                    f"{text}\nNot checked: it needs pillar or grains that this host lacks. "
                    "Name one of its own hosts with --id and --grains."
                )
            else:
                self.errors.append(text)

    @cached_property
    def _others(self) -> list[_Host]:
        """Hosts that the top files suggest."""
        ctx = self.ctx
        tops = [self._top, pillar_top_rules(Context(ctx.config, ctx.node))]
        samples = (sample_for(rule, ctx.config.nodegroups) for rule in rules_of(tops))
        distinct = {repr(sample): sample for sample in samples if sample != Sample()}
        return list(self._hosts_for(list(distinct.values())[:_MOST_SAMPLES]))

    def _hosts_for(self, samples: list[Sample]) -> Iterator[_Host]:
        for sample in samples:
            config = replace(self.ctx.config, id=sample.id or "sample")
            ctx, rendering = Context(config, self.ctx.node), Context(config, self.ctx.node)
            ctx.grains = rendering.grains = self.ctx.grains | sample.grains | {"id": config.id}
            ctx.files, ctx.opts["test"] = self.ctx.files, True
            try:
                ctx.pillar = compile_pillar(rendering).data
            except SalternError:  # a made-up host proves nothing about the tree
                continue
            highstate = match_top(self._top, ThisMinion(ctx), config.nodegroups)
            yield _Host(ctx, highstate, sample.is_real)

    def _judge_loose_ends(self) -> None:
        """A top file may well bring an SLS together with the one that it needs."""
        whole = Graph(self._chunks)
        for reference, description in self._loose_ends:
            if found := whole.find(*reference):
                other = found[0].chunk.sls
                self.warnings.append(f"{description}\nIt works only together with '{other}'.")
            else:
                self.errors.append(description)

    def _check_python(self, environments: list[str]) -> None:
        found = (each for env in environments for each in unserved_names(self.ctx, env))
        for each in dict.fromkeys(found):
            text = f"{each.path}, line {each.line}: Saltern does not provide '{each.name}'"
            if each.stops_loading:
                self.errors.append(f"{text}, so this module cannot load.")
            else:
                self.warnings.append(f"{text}, so code that reaches it fails.")


def _progress(attempt: _Attempt) -> tuple[bool, int]:
    return attempt.loader.complete, -len(attempt.faults)


def _rendered(ctx: Context) -> dict[tuple[str, str], Any]:
    return {}


class _CachingLoader(Loader):
    """Renders a file once, however many others include it."""

    def render(self, path: str, saltenv: str, sls: str) -> Any:
        cache = self.ctx.shared(_rendered)
        if (saltenv, sls) not in cache:
            cache[saltenv, sls] = super().render(path, saltenv, sls)
        return copy_data(cache[saltenv, sls])
