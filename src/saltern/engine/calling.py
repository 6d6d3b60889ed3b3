"""Calling one state: its guards, its function, its checks and its retries."""

import os
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

from saltern.config.proxy import ProxyConfig
from saltern.dialect.values import as_list
from saltern.engine import guards
from saltern.engine.arguments import describe_unknown, describe_unsupported, sort_arguments
from saltern.engine.converging import converge, failure
from saltern.engine.misspellings import find_misspellings, means_no_log
from saltern.engine.slots import fill_slots, find_slots
from saltern.engine.templates import stray_arguments
from saltern.errors import ArgumentError, SalternError, StateError, UnknownFunctionError
from saltern.host.readings import Readings
from saltern.registry import Context, Opaque, Outcome, Plan
from saltern.registry.chunk import Chunk, StateInfo, StateRun
from saltern.registry.functions import Function

MakePlan = Callable[[], Plan | Opaque]
# Gets each state with what plans it and whether this is a dry run. It may note or refuse the plan.
Review = Callable[[Chunk, MakePlan, bool], Plan | Opaque]


class Caller:
    def __init__(
        self, ctx: Context, run: StateRun, mock: bool, review: Review | None = None
    ) -> None:
        self._ctx, self._run, self._mock, self._review = ctx, run, mock, review
        self._saltenv = ctx.saltenv
        self._disabled = disabled_patterns(ctx)
        self._conditions = ctx.opts.get("global_state_conditions") or {}
        self._functions: dict[str, Function] = {}
        self.readings = Readings()

    def call(self, chunk: Chunk, required: Sequence[Chunk], dry_run: bool) -> Outcome:
        """Whatever goes wrong fails this state alone."""
        ctx = self._ctx
        outer = ctx.state, ctx.saltenv, ctx.opts["test"]
        ctx.state = StateInfo(chunk, self._run, required)
        ctx.saltenv, ctx.opts["test"] = self._environment(chunk), dry_run
        try:
            if chunk.controls.provider:
                return self._call_with_providers(chunk, dry_run)
            return self._call_with_retries(chunk, dry_run)
        except (Exception, SystemExit) as error:  # noqa: BLE001 - the state boundary
            return failure(error)
        finally:
            ctx.state, ctx.saltenv, ctx.opts["test"] = outer
            self._forget_unless_plain(chunk)

    def forget_functions(self) -> None:
        self._functions.clear()

    def _forget_unless_plain(self, chunk: Chunk) -> None:
        if self.readings and not _is_plain(chunk):
            self.readings.forget()

    def _call_with_providers(self, chunk: Chunk, dry_run: bool) -> Outcome:
        from saltern.engine.providers import read_providers, using_providers

        providers, unknown = read_providers(self._ctx, chunk)
        if providers:
            try:
                with using_providers(self._ctx, providers):
                    self.forget_functions()
                    outcome = self._call_with_retries(chunk, dry_run)
            finally:
                self.forget_functions()
        else:
            outcome = self._call_with_retries(chunk, dry_run)
        # As in Salt, this is no failure: a template or a user's state may read `provider` itself.
        if unknown and "provider" not in self._function(chunk).keywords():
            ignored = (f"There is no provider '{name}', so it is ignored." for name in unknown)
            outcome.warnings = [*outcome.warnings, *ignored]
        return outcome

    def _call_with_retries(self, chunk: Chunk, dry_run: bool) -> Outcome:
        function = self._function(chunk)
        if chunk.controls.retry is False:
            return self._attempt(chunk, function, dry_run)
        from saltern.engine.retrying import read_retry, with_retries

        retry = read_retry(chunk.controls.retry)
        return with_retries(lambda: self._attempt(chunk, function, dry_run), retry, dry_run)

    def _environment(self, chunk: Chunk) -> str:
        chosen = None if self._ctx.config.lock_saltenv else chunk.controls.saltenv
        return chosen or chunk.saltenv or self._saltenv

    def _function(self, chunk: Chunk) -> Function:
        name = chunk.full_name
        if name not in self._functions:
            for pattern in self._disabled:
                if fnmatchcase(name, pattern):
                    raise StateError(
                        f"The state function '{name}' is disabled. "
                        f"To allow it again, run: state.enable {pattern}"
                    )
            try:
                self._functions[name] = self._ctx.function(name, "states")
            except UnknownFunctionError as error:
                where = f" in SLS '{chunk.sls}'" if chunk.sls else ""
                raise StateError(f"State '{name}' was not found{where}\nReason: {error}") from None
        return self._functions[name]

    def _attempt(self, chunk: Chunk, function: Function, dry_run: bool) -> Outcome:
        arguments = sort_arguments(chunk.as_low(), function)
        if misspelt := dict(find_misspellings(self._ctx, chunk, function)):
            if any(map(means_no_log, misspelt)):  # the failure must not record the name either
                self._ctx.secrets.add([str(chunk.name)])
            raise ArgumentError("\n".join(misspelt.values()))
        if arguments.unsupported:
            raise ArgumentError(describe_unsupported(arguments.unsupported, function))
        try:
            outcome = self._skip(chunk) or self._perform(chunk, function, arguments.own, dry_run)
        except (SalternError, OSError) as error:
            outcome = failure(error)
        # After a dry run with pending changes, `check_cmd` could only fail.
        checks = chunk.controls.check_cmd and "check_cmd" not in function.keywords()
        if checks and outcome.result is not None and not self._mock:
            self._check(chunk, outcome)
        stray = stray_arguments(self._ctx, chunk, arguments.unknown)
        notes = (describe_unknown(key, function) for key in stray)
        outcome.warnings = [*outcome.warnings, *notes]
        return outcome

    def _skip(self, chunk: Chunk) -> Outcome | None:
        if reason := guards.reason_to_skip(self._ctx, chunk):
            return Outcome(True, reason, extra={"skip_watch": True})
        if self._mock:
            return Outcome(True, "Not called, mocked")
        if self._conditions and not self._meets_conditions(chunk):
            return Outcome(None, "Failed to meet global state conditions. State not called.")
        return None

    def _meets_conditions(self, chunk: Chunk) -> bool:
        keys = ("*", chunk.module, chunk.full_name)
        targets = [target for key in keys for target in as_list(self._conditions.get(key, []))]
        return not targets or any(self._ctx.call("match.compound", each) for each in targets)

    def _perform(
        self, chunk: Chunk, function: Function, arguments: dict[str, Any], dry_run: bool
    ) -> Outcome:
        self._forget_unless_plain(chunk)
        arguments = fill_slots(self._ctx, arguments)
        sets_umask = chunk.controls.umask is not None and "umask" not in arguments
        if sets_umask and isinstance(self._ctx.config, ProxyConfig):
            raise ArgumentError("'umask' is refused on a proxy, whose devices share one process")
        make_plan: MakePlan = partial(self._plan, function, arguments)
        if self._review:
            make_plan = partial(self._review, chunk, make_plan, dry_run)
        previous = os.umask(_read_umask(chunk.controls.umask)) if sets_umask else None
        try:
            outcome = converge(self._ctx, make_plan, dry_run)
        finally:
            if previous is not None:
                os.umask(previous)
        outcome.extra = {"name": arguments.get("name", chunk.name)} | outcome.extra
        return outcome

    def _plan(self, function: Function, arguments: dict[str, Any]) -> Plan | Opaque:
        plan: Plan | Opaque = self.readings.share_with(
            partial(function.call, self._ctx, (), arguments)
        )
        if isinstance(plan, Opaque) or plan.steps:
            self.readings.forget()
        return plan

    def _check(self, chunk: Chunk, outcome: Outcome) -> None:
        try:
            outcome.result = guards.passes_checks(self._ctx, chunk)
        except SalternError as error:
            outcome.result, outcome.comment = False, f"check_cmd could not run: {error}"
        else:
            verdict = "succeeded" if outcome.result else "failed"
            outcome.comment = f"check_cmd determined the state {verdict}"


def disabled_patterns(ctx: Context) -> list[str]:
    """What `state.disable` has switched off: SLS names, state functions or "highstate"."""
    patterns = ctx.grains.get("state_runs_disabled")
    return [str(each) for each in patterns] if isinstance(patterns, list) else []


def _is_plain(chunk: Chunk) -> bool:
    """Whether only its function runs: no guard, check, slot, wait or reload."""
    c = chunk.controls
    checks = c.onlyif or c.unless or c.check_cmd or c.retry is not False
    reloads = c.reload_grains or c.reload_pillar or c.reload_modules or c.force_reload_modules
    return not (checks or reloads or c.provider or c.parallel or find_slots(chunk.as_low()))


def _read_umask(value: object) -> int:
    digits = str(value)
    if not digits or digits.strip("01234567") or int(digits, 8) > 0o777:
        raise ArgumentError(f"Invalid umask: {value}")
    return int(digits, 8)
