"""Checks every state that a test applies, in whichever process. Faults go to PROBE_STATES.

- Planning and predicting write nothing outside Saltern's cache.
- The plan is plain data, and each step on a path says what it expects to find.
- The prediction matches the changes that are then made.
- Afterwards, nothing is left to do.
"""

import os

from state_rules import faults_of_plan, faults_of_prediction, faults_of_second_run
from write_watch import watching_writes

from saltern.registry import Plan


def install(calling):
    """`calling` is the module `saltern.engine.calling`."""
    converge = calling.converge

    def checked(ctx, make_plan, dry_run):
        return _CheckedState(converge, ctx, make_plan).run(dry_run)

    calling.converge = checked


class _CheckedState:
    def __init__(self, converge, ctx, make_plan):
        self._converge, self._ctx, self._make_plan = converge, ctx, make_plan
        self._chunk = ctx.state.chunk
        self._plans = []
        self._predicted = None

    def run(self, dry_run):
        if dry_run:
            return self._dry_run(self._plan)
        done = self._converge(self._ctx, self._plan_and_predict, False)
        if self._predicted is None or done.result is not True:
            return done
        if len(self._plans) == 1:  # or it was planned again, from what no dry run can know
            self._report(faults_of_prediction(self._chunk, self._predicted, done))
        if self._plans[0].steps and not os.environ.get("PROBE_NO_SECOND_RUN"):
            self._report(faults_of_second_run(self._chunk, self._run_again))
        return done

    def _run_again(self):
        """A dry run shows what is left without doing it, unless it must fetch something to know."""
        again = self._dry_run(self._plan)
        if again.result is None and self._plans[-1].partial:
            return self._converge(self._ctx, self._plan, False)
        return again

    def _plan_and_predict(self):
        """Predict from the plan that is then applied, so that nothing is fetched twice."""
        with watching_writes(self._ctx, self._report):
            plan = self._plan()
        if len(self._plans) == 1 and isinstance(plan, Plan):
            self._predicted = self._dry_run(lambda: plan)
        return plan

    def _plan(self):
        plan = self._make_plan()
        self._plans.append(plan)
        self._report(faults_of_plan(self._ctx, plan))
        return plan

    def _dry_run(self, make_plan):
        with watching_writes(self._ctx, self._report):
            return self._converge(self._ctx, make_plan, True)

    def _report(self, faults):
        for fault in faults:
            with open(os.environ["PROBE_STATES"], "a", errors="backslashreplace") as log:
                log.write(f"{self._chunk.full_name} {self._chunk.id!r}: {fault}\n")
