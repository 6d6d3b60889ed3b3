"""The ways in which `salt` runs a job: on all at once, in batches, or without waiting."""

import sys
from typing import TYPE_CHECKING

from saltern.cli import command
from saltern.cli.printing import Printer
from saltern.cli.reporting import Report
from saltern.cli.targets import NoMatchError, some_of, warn_of_unjudged
from saltern.client.master import Following, MasterClient
from saltern.config import MasterConfig
from saltern.errors import LinkError, SalternError
from saltern.messages.jobs import Job
from saltern.messages.operator import Resolved

if TYPE_CHECKING:
    from saltern.client.compound import Compound


class Launch:
    def __init__(
        self,
        jobs: list[Job],
        options: command.Options,
        config: MasterConfig,
        printer: Printer,
        client: MasterClient,
    ) -> None:
        """Several `jobs` are a compound command."""
        self._jobs, self._job, self._client = jobs, jobs[0], client
        self._options, self._config, self._printer = options, config, printer
        self._queue_for = command.parse_duration("--queue-for", options.queue_for)
        live = sys.stderr.isatty() and printer.chosen != "quiet"
        for job in jobs:
            job.wants_progress = live
        self._report = Report(printer, options.static, options.hide_timeout, live)

    def run(self) -> int:
        """Return the command's exit status."""
        options = self._options
        if options.preview_target:
            self._printer.show(self._subset() or self._resolve().matched)
            return 0
        only = self._subset()
        if options.detach:
            return self._start(only)
        for job in self._jobs[1:]:  # a refusal must come before any function has run
            self._client.check(job, options.delimiter, only)
        if options.batch or options.batch_safe_limit:
            self._run_in_batches_if_due(only or _absent_first(self._resolve()), only)
        else:
            self._run_on_all(only)
        return self._report.finish(self._config.cli_summary)

    def _resolve(self) -> Resolved:
        job = self._job
        found = self._client.resolve(job.target, job.target_type, self._options.delimiter)
        warn_of_unjudged(found.unjudged)
        if not found.matched:
            raise NoMatchError
        return found

    def _subset(self) -> list[str] | None:
        if not self._options.subset:
            return None
        import random

        if not (connected := self._resolve().connected):
            raise SalternError("None of the minions that match is connected")
        return sorted(random.sample(connected, min(self._options.subset, len(connected))))

    def _start(self, only: list[str] | None) -> int:
        self._job.wants_progress = False
        delimiter, timeout = self._options.delimiter, self._options.timeout
        published = self._client.start(self._job, delimiter, only, self._queue_for, timeout)
        warn_of_unjudged(published.unjudged)
        if not published.minions:
            raise NoMatchError
        print(f"Executed command with job ID: {published.jid}")
        if absent := published.unreachable:
            command.complain(f"Not sent to these, which are not connected: {some_of(absent)}")
        return int(bool(absent))

    def _publish(self, only: list[str] | None) -> "Following | Compound":
        if len(self._jobs) == 1:
            return self._publish_job(self._job, only)
        from saltern.client.compound import Compound

        compound = Compound(self._jobs, self._publish_job, only)
        compound.on_progress, compound.on_next_job = self._report.note, self._name_job
        return compound

    def _publish_job(self, job: Job, only: list[str] | None) -> Following:
        timeout, delimiter = self._config.timeout, self._options.delimiter
        following = self._client.run(job, timeout, delimiter, only, self._queue_for)
        following.on_progress = self._report.note
        return following

    def _run_on_all(self, only: list[str] | None) -> None:
        following = self._publish(only)
        warn_of_unjudged(following.unjudged)
        if not following.minions:
            raise NoMatchError
        try:
            self._name_job(following.jid)
            with self._report.expecting(len(following.minions)):
                for results in following.batches():
                    self._report.add(results)
        except KeyboardInterrupt:
            command.complain(f"\nThe job is still running. {self._advice(following.jid)}")
            raise
        except LinkError as error:
            raise LinkError(f"{error}. The job goes on. {self._advice(following.jid)}") from None
        if not self._report.results:
            raise NoMatchError

    def _advice(self, jid: str) -> str:
        rest = "No later function will start. " if self._jobs[1:] else ""
        return f"{rest}To see its results:\n\n    salt-run jobs.lookup_jid {jid}"

    def _name_job(self, jid: str) -> None:
        if self._options.verbose:
            heading = f"Executing job with jid {jid}"
            self._report.remark(f"{heading}\n{'-' * len(heading)}\n")
        elif self._config.show_jid:
            self._report.remark(f"jid: {jid}")

    def _run_in_batches_if_due(self, minions: list[str], only: list[str] | None) -> None:
        options = self._options
        if options.batch:
            self._run_in_batches(minions, options.batch)
        elif len(minions) >= options.batch_safe_limit:
            self._report.remark("NOTICE: Too many minions targeted, switching to batch execution.")
            self._run_in_batches(minions, options.batch_safe_size)
        else:
            self._run_on_all(only)

    def _run_in_batches(self, minions: list[str], size_text: str) -> None:
        from saltern.client.batches import batch_size, in_batches

        config, jids = self._config, dict[str, str]()

        def publish(group: list[str]) -> "Following | Compound":
            following = self._publish(group)
            jids.update(dict.fromkeys(following.minions, following.jid))
            jid = f"jid: {following.jid}\n" if self._options.verbose or config.show_jid else ""
            self._report.remark(f"\nExecuting run on {group}\n{jid}")
            return following

        size, wait = batch_size(size_text, len(minions)), self._options.batch_wait
        try:
            with self._report.expecting(len(minions)):
                for result in in_batches(minions, size, publish, wait, config.failhard):
                    self._report.add([result])
        except (KeyboardInterrupt, LinkError):
            running = {jid for minion, jid in jids.items() if minion not in self._report.results}
            advice = [f"    salt-run jobs.lookup_jid {jid}" for jid in sorted(running)]
            lines = [" To see the results of those that have:\n", *advice] if advice else []
            command.complain("\nNo more minions will start." + "\n".join(lines))
            raise


def _absent_first(found: Resolved) -> list[str]:
    """They take no time, and the operator should hear of them before the rest has run."""
    connected = set(found.connected)
    return sorted(found.matched + found.unknown, key=lambda minion: minion in connected)
