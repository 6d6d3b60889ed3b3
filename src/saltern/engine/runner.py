"""Running a compiled program, state by state."""

import time
from collections.abc import Callable, Iterable
from contextlib import closing
from functools import cached_property
from itertools import count, islice
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from saltern import logs
from saltern.config.proxy import ProxyConfig
from saltern.engine.calling import Caller, Review
from saltern.engine.chunks import read_chunk
from saltern.engine.compiler import Program
from saltern.engine.converging import failure
from saltern.engine.fetching_ahead import Downloads
from saltern.engine.file_uses import note_sources, note_user
from saltern.engine.graph import Node
from saltern.engine.journalling import StateNotes
from saltern.engine.listening import as_mod_watch, find_listeners
from saltern.engine.low import Result
from saltern.engine.pausing import Pauses
from saltern.engine.reporting import Reporter
from saltern.engine.results import result_of, shown_id, shown_tag
from saltern.engine.reverts import NetworkChanges
from saltern.engine.verdicts import Verdict, decide
from saltern.engine.withholding import must_withhold, withhold
from saltern.errors import SalternError
from saltern.registry import Context, Outcome
from saltern.registry.chunk import Chunk, StateRun
from saltern.render.renderer import state_renderer

if TYPE_CHECKING:
    from saltern.engine.parallel import Children

_NOT_RUN = {"__state_ran__": False}
_WITHHOLD = "__withhold__"  # in the result, so that a parallel state can pass it back
_INSTALLERS = ("pkg", "pip")  # a user's module may load only after they install its library


class RunOptions(Struct, frozen=True):
    """How a program is to be run."""

    dry_run: bool
    mock: bool
    state_events: bool
    reload_pillar: Callable[[], None]
    review: Review | None = None
    is_rehearsal: bool = False  # a dry run that tells nobody, and stays in this process


class Runner:
    def __init__(self, ctx: Context, program: Program, options: RunOptions) -> None:
        self._ctx, self._program, self._options = ctx, program, options
        self.results: dict[str, Result] = {}
        self._prereq_results: dict[str, Result] = {}
        self._numbers = count()
        self._run = StateRun(program.chunks, self.results)
        self._caller = Caller(ctx, self._run, options.mock, options.review)
        total = sum(not node.is_prereq_check for node in program.sequence)
        self._reporter = Reporter(ctx, total, options.state_events)
        self._network = NetworkChanges(ctx)
        self._notes = StateNotes(ctx, program)
        self._pauses = Pauses(ctx.config.cachedir, ctx.job.jid)
        is_real = not (options.dry_run or options.mock or isinstance(ctx.config, ProxyConfig))
        ahead = program.sequence if is_real and ctx.config.state_fetch_ahead else ()
        self._downloads = Downloads(ctx, ahead, self.results)
        self._halted = self._is_killed = False
        self._chunks: dict[str, Chunk] = {}  # of the results, by tag
        self.withheld: set[str] = set()  # the tags of the states whose changes hold a secret
        self._shares: dict[str, dict[str, Any]] = {}  # of an aggregated installation, by tag
        # Parallel states: those under way, and those that wait for one of them.
        self._running: dict[Node, int] = {}
        self._deferred: dict[Node, None] = {}

    def run(self) -> dict[str, Result]:
        for chunk in self._program.chunks:
            if "://" in (names := f"{chunk.name} {chunk.id}"):
                from saltern.engine.logins import conceal_logins

                conceal_logins(self._ctx, names)
        with closing(self._downloads):
            self._run_all(self._program.sequence)
        listeners, missing = find_listeners(self._program, self.results)
        self._halted = False  # what changed before a `failhard` still gets its restart
        self._run_all([Node(chunk) for chunk in listeners])
        self._network.settle(self.results)
        for module, target in missing:
            chunk = Chunk(f"listen_{target}", f"listen_{module}", "Listen_Error", "Listen_Error")
            comment = f"Referenced state {module}: {target} does not exist"
            self._record(chunk, result_of(chunk, Outcome(False, comment)))
        shown: dict[str, Result] = {}
        for chunk, result in self.recorded():
            shown[shown_tag(chunk, shown) if chunk.controls.no_log else chunk.tag] = result
        return shown

    def recorded(self) -> list[tuple[Chunk, Result]]:
        """Each state with its result, in the order of the run."""
        pairs = ((self._chunks[tag], result) for tag, result in self.results.items())
        return sorted(pairs, key=lambda pair: pair[1]["__run_num__"])

    def succeeded(self) -> bool:
        """A failure does not count if an `onfail` state with `onfail_stop: False` handled it."""
        failed = {tag for tag, result in self.results.items() if result["result"] is False}
        handled = {
            needed.tag
            for node in self._program.sequence
            if not node.chunk.controls.onfail_stop and node.tag in self.results
            for kind, needed in node.requisites()
            if kind.startswith("onfail")
        }
        return failed <= handled

    def _run_all(self, sequence: list[Node]) -> None:
        for index, node in enumerate(sequence):
            if self._running:
                self._collect(wait=False)
            if self._is_parallel(node) and self._must_wait(node):
                self._deferred[node] = None
                continue
            while self._running and self._must_wait(node):
                self._collect(wait=True)
            if self._halted or not self._may_go_on(node.chunk):
                break
            self._downloads.start_after(index)
            if self._may_aggregate(node.chunk):
                self._start_together(islice(sequence, index, None))
            self._start(node)
        while self._running:
            self._collect(wait=True)
        self._deferred.clear()

    def _may_go_on(self, chunk: Chunk) -> bool:
        """Wait while the run is paused. After a soft kill, only the listeners are still run."""
        forget = self._caller.readings.forget
        if self._is_killed or self._pauses.wait_before(str(chunk.id), on_wait=forget):
            return True
        self._halted = self._is_killed = True
        notice = Chunk("soft_kill", "soft_kill", "state", "soft_kill")
        comment = f"state.soft_kill ended the run before '{shown_id(chunk)}'"
        self._record(notice, result_of(notice, Outcome(False, comment)))
        return False

    def _may_aggregate(self, chunk: Chunk) -> bool:
        """Not where a state could still be stopped, or its own steps are judged."""
        config, options = self._ctx.config, self._options
        if chunk.module != "pkg" or not chunk.arguments.get("aggregate", config.state_aggregate):
            return False
        is_judged = options.dry_run or options.mock or options.review
        return not (is_judged or config.failhard or self._running or self._pauses.read())

    def _start_together(self, nodes: Iterable[Node]) -> None:
        from saltern.engine.aggregating import install_together, leading_group

        group = leading_group(self._ctx, nodes, self.results)
        if len(group) > 1:
            self._caller.readings.forget()
            self._shares = install_together(self._ctx, self._run, group)
            for node in group:
                self._start(node)

    def _start(self, node: Node) -> None:
        if node.tag in self.results:  # it was aggregated, or its prereq check ruled it out
            return
        if self._network.unsettled and self._handles_network_failure(node):
            self._network.settle(self.results)
            self._caller.readings.forget()
        verdict = Verdict.RUN
        if node.needs:
            verdict = decide((kind, self._result(needed)) for kind, needed in node.requisites())
        self._downloads.finish(node, is_needed=verdict in (Verdict.RUN, Verdict.REACT))
        if verdict not in (Verdict.RUN, Verdict.REACT):
            self._prereq_results[node.tag] = self._not_run(node, verdict)
            self._record(node.chunk, self._prereq_results[node.tag])
        elif node.is_prereq_check:
            self._prereq_results[node.tag] = self._execute(node, verdict, dry_run=True)
        elif self._is_parallel(node):
            self._fork(node, verdict)
        else:
            with self._network.noting(node.tag):
                result = self._execute(node, verdict, self._options.dry_run)
            self._finish(node.chunk, result)

    def _handles_network_failure(self, node: Node) -> bool:
        return any(
            kind.startswith("onfail") and needed.tag in self._network.unsettled
            for kind, needed in node.requisites()
        )

    def _result(self, node: Node) -> Result:
        return (self._prereq_results if node.is_prereq_check else self.results)[node.tag]

    def _not_run(self, node: Node, verdict: Verdict) -> Result:
        comment = str(verdict.value)
        if verdict is Verdict.FAILED:
            failed = (each.chunk for each in node.needs if self._result(each)["result"] is False)
            names = dict.fromkeys(f"{chunk.sls}.{shown_id(chunk)}" for chunk in failed)
            comment += f": {', '.join(names)}"
        return result_of(
            node.chunk, Outcome(verdict is not Verdict.FAILED, comment, extra=_NOT_RUN)
        )

    def _execute(self, node: Node, verdict: Verdict, dry_run: bool) -> Result:
        if dry_run or self._options.mock:
            return self._work_out(node, verdict, dry_run)
        result: Result = {}
        with self._notes.noting(node, result):
            result |= self._work_out(node, verdict, dry_run)
        return result

    def _work_out(self, node: Node, verdict: Verdict, dry_run: bool) -> Result:
        ctx, chunk = self._ctx, node.chunk
        note_user(ctx, node.tag)
        started, uses = time.time(), ctx.secrets.uses
        if chunk.controls.no_log:
            with logs.silenced():
                outcome = self._call(node, verdict, dry_run)
        else:
            outcome = self._call(node, verdict, dry_run)
        result, used = result_of(chunk, outcome, started), ctx.secrets.uses > uses
        if renderer := ctx.peek(state_renderer):  # a template may have printed a whole mapping
            outputs, renderer.outputs = renderer.outputs, []
            used = used or bool(result["changes"] and ctx.secrets.occur_in(outputs))
        if (used or result["changes"]) and must_withhold(ctx, chunk, result, used, dry_run):
            result[_WITHHOLD] = not chunk.controls.no_log
        return result

    def _call(self, node: Node, verdict: Verdict, dry_run: bool) -> Outcome:
        required = node.required()
        outcome = self._caller.call(node.chunk, required, dry_run)
        if share := self._shares.pop(node.tag, None):
            from saltern.engine.aggregating import credit

            credit(outcome, share)
        if verdict is Verdict.REACT and _needs_mod_watch(outcome):
            triggers: dict[str, list[Chunk]] = {}
            for kind, needed in node.requisites():
                triggers.setdefault(kind, []).append(needed.chunk)
            reaction = as_mod_watch(node.chunk, triggers=triggers)
            outcome = _with_reaction(outcome, self._caller.call(reaction, required, dry_run))
        return outcome

    def _finish(self, chunk: Chunk, result: Result, number: int | None = None) -> None:
        try:
            self._reload(chunk, bool(result["changes"]))
        except SalternError as error:
            # Later states expect the new data, so they must not run.
            result |= {"result": False, "comment": f"{result['comment']}\nCannot reload: {error}"}
            self._halted = True
        parts = result.pop("sub_state_run", ())
        self._record(chunk, result, number)
        for part in parts:
            outcome = Outcome(part["result"], part.get("comment", ""), part["changes"])
            hidden = {"no_log": True} if chunk.controls.no_log else {}
            inner = read_chunk(part["low"] | {"__sls__": chunk.sls} | hidden)
            self._record(inner, result_of(inner, outcome))

    def _record(self, chunk: Chunk, result: Result, number: int | None = None) -> None:
        result["__run_num__"] = next(self._numbers) if number is None else number
        self.results[chunk.tag], self._chunks[chunk.tag] = result, chunk
        if result.pop(_WITHHOLD, False):
            withhold(self._ctx, chunk, result)
            self.withheld.add(chunk.tag)
        if not self._options.is_rehearsal:
            self._reporter.report(chunk, result)
        if result["result"] is False and not self._options.dry_run:
            failhard = chunk.controls.failhard
            self._halted |= self._ctx.config.failhard if failhard is None else failhard

    def _reload(self, chunk: Chunk, changed: bool) -> None:
        ctx = self._ctx
        if chunk.controls.reload_grains:
            ctx.grains = ctx.node.grains(ctx, refresh=True)
        if chunk.controls.reload_pillar:
            self._options.reload_pillar()
        wanted = chunk.controls.reload_modules or chunk.module in _INSTALLERS
        if chunk.controls.force_reload_modules or (changed and wanted):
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
        if limit and self._is_parallel(node) and len(self._running) >= limit:
            return True
        return any(needed in self._running or needed in self._deferred for needed in node.needs)

    def _fork(self, node: Node, verdict: Verdict) -> None:
        note_sources(self._ctx, node)
        try:
            self._children.start(node, lambda: self._execute_in_child(node, verdict))
        except OSError as error:
            self._record(node.chunk, result_of(node.chunk, failure(error)))
        else:
            self._running[node] = next(self._numbers)

    def _execute_in_child(self, node: Node, verdict: Verdict) -> Result:
        network = NetworkChanges(self._ctx)
        with network.noting(node.tag):
            result = self._execute(node, verdict, self._options.dry_run)
        network.settle({node.tag: result})
        return result

    def _collect(self, wait: bool) -> None:
        self._caller.readings.forget()  # a parallel state may have changed anything
        finished = self._children.collect(wait)
        for node, reported in finished:
            result = result_of(node.chunk, Outcome(False)) | reported | {"__parallel__": True}
            if node.chunk.module == "grains" and result["changes"]:  # changed in its process only
                self._ctx.grains = self._ctx.node.grains(self._ctx, refresh=True)
            self._finish(node.chunk, result, self._running.pop(node))
        for node in list(self._deferred) if finished else ():
            if not self._halted and not self._must_wait(node):
                del self._deferred[node]
                self._start(node)

    def _is_parallel(self, node: Node) -> bool:
        """A device takes one call at a time, and its connection would not survive a fork."""
        is_wanted = node.chunk.controls.parallel and not node.is_prereq_check
        is_possible = not (self._options.is_rehearsal or isinstance(self._ctx.config, ProxyConfig))
        return is_wanted and is_possible


def _needs_mod_watch(outcome: Outcome) -> bool:
    """Not after a state that a guard skipped, or whose own changes served the same end."""
    return outcome.needs_mod_watch or not (outcome.changes or outcome.extra.get("skip_watch"))


def _with_reaction(own: Outcome, reaction: Outcome) -> Outcome:
    """The outcome of `mod_watch` replaces the state's own, unless that has work to report."""
    reaction.warnings = list(dict.fromkeys([*own.warnings, *reaction.warnings]))
    if own.needs_mod_watch and (own.changes or own.result is not True):
        results = (own.result, reaction.result)
        reaction.result = False if False in results else None if None in results else True
        reaction.comment = f"{own.comment}\n{reaction.comment}"
        reaction.changes = own.changes | reaction.changes
    return reaction
