"""Running a compiled program, state by state."""

import time
from collections.abc import Callable
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING

from msgspec import Struct

from saltern.config.proxy import ProxyConfig
from saltern.engine.calling import Caller
from saltern.engine.compiler import Program
from saltern.engine.converging import failure
from saltern.engine.graph import Node
from saltern.engine.listening import as_reaction, find_listeners
from saltern.engine.low import Low, Result, tag_of
from saltern.engine.reporting import Reporter
from saltern.engine.results import result_of
from saltern.engine.verdicts import Verdict, decide
from saltern.errors import SalternError
from saltern.registry import Context, Outcome

if TYPE_CHECKING:
    from saltern.engine.parallel import Children

_NOT_RUN = {"__state_ran__": False}
_INSTALLERS = ("pkg", "pip")  # what they install may be what a user's module was waiting for


class Manner(Struct, frozen=True):
    """How a program is to be run."""

    dry_run: bool
    mock: bool
    state_events: bool
    reload_pillar: Callable[[], None]


class Runner:
    def __init__(self, ctx: Context, program: Program, manner: Manner) -> None:
        self._ctx, self._program, self._manner = ctx, program, manner
        self._results: dict[str, Result] = {}
        self._forecasts: dict[str, Result] = {}
        self._numbers = count()
        self._caller = Caller(ctx, program.chunks, self._results, manner.mock)
        total = sum(not node.is_forecast for node in program.sequence)
        self._reporter = Reporter(ctx, total, manner.state_events)
        self._halted = False
        # Parallel states: those under way, and those that wait for one of them.
        self._underway: dict[Node, int] = {}
        self._deferred: dict[Node, None] = {}

    def run(self) -> dict[str, Result]:
        for low in self._program.chunks:
            if "://" in (names := f"{low['name']} {low['__id__']}"):
                from saltern.engine.logins import conceal_logins

                conceal_logins(self._ctx, names)
        self._run_all(self._program.sequence)
        listeners, missing = find_listeners(self._program, self._results)
        self._halted = False  # what changed before a `failhard` still gets its restart
        self._run_all([Node(low) for low in listeners])
        for module, target in missing:
            low = {"state": "Listen_Error", "fun": "Listen_Error"}
            low |= {"__id__": f"listen_{target}", "name": f"listen_{module}"}
            comment = f"Referenced state {module}: {target} does not exist"
            self._record(low, result_of(low, Outcome(False, comment)))
        return dict(sorted(self._results.items(), key=lambda item: item[1]["__run_num__"]))

    def succeeded(self) -> bool:
        """A failure is forgiven if an `onfail` state with `onfail_stop: False` made up for it."""
        failed = {tag for tag, result in self._results.items() if result["result"] is False}
        forgiven = {
            needed.tag
            for node in self._program.sequence
            if node.low.get("onfail_stop") is False and node.tag in self._results
            for kind, needed in node.requisites()
            if kind.startswith("onfail")
        }
        return failed <= forgiven

    def _run_all(self, sequence: list[Node]) -> None:
        for node in sequence:
            if self._underway:
                self._collect(wait=False)
            if self._is_parallel(node) and self._must_wait(node):
                self._deferred[node] = None
                continue
            while self._underway and self._must_wait(node):
                self._collect(wait=True)
            if self._halted:
                break
            self._start(node)
        while self._underway:
            self._collect(wait=True)
        self._deferred.clear()

    def _start(self, node: Node) -> None:
        if node.tag in self._results:  # its forecast already found that it will not run
            return
        verdict = Verdict.RUN
        if node.needs:
            verdict = decide((kind, self._result(needed)) for kind, needed in node.requisites())
        if verdict not in (Verdict.RUN, Verdict.REACT):
            self._forecasts[node.tag] = self._not_run(node, verdict)
            self._record(node.low, self._forecasts[node.tag])
        elif node.is_forecast:
            self._forecasts[node.tag] = self._execute(node, verdict, dry_run=True)
        elif self._is_parallel(node):
            self._fork(node, verdict)
        else:
            self._finish(node.low, self._execute(node, verdict, self._manner.dry_run))

    def _result(self, node: Node) -> Result:
        return (self._forecasts if node.is_forecast else self._results)[node.tag]

    def _not_run(self, node: Node, verdict: Verdict) -> Result:
        comment = str(verdict.value)
        if verdict is Verdict.FAILED:
            failed = (each.low for each in node.needs if self._result(each)["result"] is False)
            names = dict.fromkeys(f"{low.get('__sls__')}.{low['__id__']}" for low in failed)
            comment += f": {', '.join(names)}"
        return result_of(node.low, Outcome(verdict is not Verdict.FAILED, comment, extra=_NOT_RUN))

    def _execute(self, node: Node, verdict: Verdict, dry_run: bool) -> Result:
        started = time.time()
        outcome = self._caller.call(node.low, dry_run)
        if verdict is Verdict.REACT and _leaves_reaction(outcome):
            requisites: dict[str, list[Low]] = {}
            for kind, needed in node.requisites():
                requisites.setdefault(kind, []).append(needed.low)
            warnings = outcome.warnings
            outcome = self._caller.call(as_reaction(node.low) | {"__reqs__": requisites}, dry_run)
            outcome.warnings = list(dict.fromkeys([*warnings, *outcome.warnings]))
        return result_of(node.low, outcome, started)

    def _finish(self, low: Low, result: Result, number: int | None = None) -> None:
        try:
            self._reload(low, bool(result["changes"]))
        except SalternError as error:
            # Later states were promised fresh data, and must not run on the old.
            result |= {"result": False, "comment": f"{result['comment']}\nCannot reload: {error}"}
            self._halted = True
        parts = result.pop("sub_state_run", ())
        self._record(low, result, number)
        for part in parts:
            outcome = Outcome(part["result"], part.get("comment", ""), part["changes"])
            self._record(
                part["low"], result_of(part["low"] | {"__sls__": low.get("__sls__")}, outcome)
            )

    def _record(self, low: Low, result: Result, number: int | None = None) -> None:
        result["__run_num__"] = next(self._numbers) if number is None else number
        self._results[tag_of(low)] = result
        self._reporter.report(low, result)
        if result["result"] is False and not self._manner.dry_run:
            self._halted |= bool(low.get("failhard", self._ctx.config.failhard))

    def _reload(self, low: Low, changed: bool) -> None:
        ctx = self._ctx
        if low.get("reload_grains"):
            ctx.grains = ctx.node.grains(ctx, refresh=True)
        if low.get("reload_pillar"):
            self._manner.reload_pillar()
        wanted = low.get("reload_modules") or low["state"] in _INSTALLERS
        if low.get("force_reload_modules") or (changed and wanted):
            from importlib import invalidate_caches

            invalidate_caches()
            ctx.extensions.reload()
            self._caller.forget_functions()

    @cached_property
    def _children(self) -> "Children":
        from saltern.engine.parallel import Children

        return Children()

    def _must_wait(self, node: Node) -> bool:
        limit = self._ctx.opts.get("state_max_parallel")
        if limit and self._is_parallel(node) and len(self._underway) >= limit:
            return True
        return any(needed in self._underway or needed in self._deferred for needed in node.needs)

    def _fork(self, node: Node, verdict: Verdict) -> None:
        try:
            self._children.start(node, lambda: self._execute(node, verdict, self._manner.dry_run))
        except OSError as error:
            self._record(node.low, result_of(node.low, failure(error)))
        else:
            self._underway[node] = next(self._numbers)

    def _collect(self, wait: bool) -> None:
        finished = self._children.collect(wait)
        for node, reported in finished:
            result = result_of(node.low, Outcome(False)) | reported | {"__parallel__": True}
            self._finish(node.low, result, self._underway.pop(node))
        for node in list(self._deferred) if finished else ():
            if not self._halted and not self._must_wait(node):
                del self._deferred[node]
                self._start(node)

    def _is_parallel(self, node: Node) -> bool:
        """A device takes one call at a time, and its connection would not survive a fork."""
        is_wanted = bool(node.low.get("parallel")) and not node.is_forecast
        return is_wanted and not isinstance(self._ctx.config, ProxyConfig)


def _leaves_reaction(outcome: Outcome) -> bool:
    """A state that changed by itself, or that a guard held back, has nothing left to react with."""
    return not outcome.changes and not outcome.extra.get("skip_watch")
