"""salt: run a function on minions."""

import sys
from collections.abc import Iterable

from saltern.cli import command
from saltern.cli.printing import Printer, add_output_options
from saltern.cli.reporting import Report
from saltern.cli.targets import add_target_options, read_target
from saltern.client.master import Following, MasterClient
from saltern.config import MasterConfig, load_master
from saltern.dialect.arguments import parse_arguments
from saltern.errors import LinkError, SalternError, TargetError
from saltern.messages.jobs import Job


class NoMatchError(TargetError):
    retcode = 2

    def __init__(self) -> None:
        super().__init__("No minions matched the target. No command was sent, no jid was assigned.")


def main() -> None:
    command.run(_salt)


def _parser() -> command.Parser:
    parser = command.Parser(
        "salt",
        "[options] TARGET FUNCTION [ARGUMENT...]",
        "Run a function on the minions that TARGET matches. The exit status is 0 only if there "
        "is at least one, and all of them succeed.",
        "  salt '*' test.ping\n  salt -G os:Debian -b 10% state.apply\n"
        "  salt --queue-for 2h 'laptop*' state.apply",
    )
    add = parser.add_option
    add("-t", "--timeout", type="float", help="seconds that a minion has to start the job")
    add("--queue-for", metavar="TIME", help="also reach minions that come back within, say, 2h")
    add("--time-limit", metavar="TIME", help="kill the job where it runs longer than, say, 10m")
    parser.flag("--async", dest="detach", help="print the job's id and do not wait")
    parser.flag("-s", "--static", help="print all results together, at the end")
    parser.flag("--summary", dest="cli_summary", help="end with counts and the failures")
    parser.flag("-v", "--verbose", help="print the job's id first, with a heading")
    parser.flag("--show-jid", help="print the job's id first")
    parser.flag("--preview-target", help="list the minions that match, and run nothing")
    add("--subset", type="int", metavar="N", help="run on N connected minions, picked at random")
    add("-b", "--batch", "--batch-size", dest="batch", metavar="N", help="N or N% at a time")
    add("--batch-wait", type="float", default=0, metavar="SECONDS", help="before filling a slot")
    add("--batch-safe-limit", type="int", metavar="N", help="use batches if N or more match")
    add("--batch-safe-size", default="8", metavar="N", help="the size of those batches")
    parser.flag("--failhard", help="start no more of a batch run after a failure")
    add("--return", dest="returners", default="", metavar="RETURNER")
    add("--metadata", metavar="YAML", help="stored with the job")
    add("--no-parse", default="", metavar="NAMES", help="keywords to keep as text")
    parser.flag("-d", "--doc", "--documentation", dest="doc", help="show how to use a function")
    parser.flag("--hide-timeout", help="leave silent minions out; the exit status still tells")
    for names in (["--show-timeout"], ["-p", "--progress"]):
        parser.flag(*names, help="accepted for Salt's sake: this is the default")
    add_target_options(parser)
    add_output_options(parser)
    return parser


def _salt() -> int:
    parser = _parser()
    options, words = parser.parse_args()
    if options.doc:
        words, options.subset = ["*", "sys.doc", *words], 1
    if len(words) < (1 if options.preview_target else 2):
        parser.error("name a target and a function, as in: salt '*' test.ping")
    if options.batch and (options.detach or options.queue_for):
        parser.error("a batch run must wait for its minions, so it cannot be --async or queued")
    config = load_master(
        options.config_dir, **command.given(options, "timeout", "show_jid", "cli_summary")
    )
    command.start_logging(config)
    printer, client = Printer(options, config), MasterClient(config)
    job = _job(options, words)
    only = None
    if (
        options.preview_target
        or options.batch
        or options.batch_safe_limit
        or options.subset is not None
    ):
        only = _choose(client, job, options)
        if options.preview_target:
            printer.show(only)
            return 0
        if options.batch_safe_limit and len(only) >= options.batch_safe_limit:
            options.batch = options.batch or options.batch_safe_size
    report = Report(printer, options.static, options.hide_timeout)
    if options.batch and only:
        _run_in_batches(client, job, only, config, options, report)
    elif options.detach:
        return _start(client, job, only, options)
    else:
        _run(client, job, only, config, options, report)
    return report.finish(config.cli_summary)


def _job(options: command.Options, words: list[str]) -> Job:
    args, kwargs = parse_arguments(words[2:], options.no_parse.split(","))
    job = Job("".join(words[1:2]), args, kwargs, user=command.operator_name())
    job.target, job.target_type = read_target(options, words[0]), options.target_type
    job.time_limit = command.parse_duration("--time-limit", options.time_limit)
    job.returners = [name for name in options.returners.split(",") if name]
    if options.metadata:
        metadata = parse_arguments([options.metadata])[0]
        job.metadata = (
            metadata[0]
            if metadata and isinstance(metadata[0], dict)
            else {"text": options.metadata}
        )
    return job


def _choose(client: MasterClient, job: Job, options: command.Options) -> list[str]:
    found = client.resolve(job.target, job.target_type, options.delimiter)
    warn_of_unjudged(found.unjudged)
    if not found.matched:
        raise NoMatchError
    if options.subset is None:
        return found.matched + ([] if options.preview_target else found.unknown)
    import random

    if options.subset < 1 or not found.connected:
        raise SalternError(
            "--subset needs a number above 0, and a matching minion that is connected"
        )
    return sorted(random.sample(found.connected, min(options.subset, len(found.connected))))


def _start(client: MasterClient, job: Job, only: list[str] | None, options: command.Options) -> int:
    queue_for = command.parse_duration("--queue-for", options.queue_for)
    published = client.start(job, options.delimiter, only, queue_for)
    warn_of_unjudged(published.unjudged)
    if not published.minions:
        raise NoMatchError
    print(f"Executed command with job ID: {published.jid}")
    if published.unreachable:
        command.complain(
            f"Not sent to these, which are not connected: {_some(published.unreachable)}"
        )
    return int(bool(published.unreachable))


def _run(
    client: MasterClient,
    job: Job,
    only: list[str] | None,
    config: MasterConfig,
    options: command.Options,
    report: Report,
) -> None:
    queue_for = command.parse_duration("--queue-for", options.queue_for)
    job.wants_progress = sys.stderr.isatty() and report.printer.chosen != "quiet"
    following = client.run(job, config.timeout, options.delimiter, only, queue_for)
    warn_of_unjudged(following.unjudged)
    if not following.minions:
        raise NoMatchError
    if options.verbose:
        heading = f"Executing job with jid {following.jid}"
        report.printer.remark(f"{heading}\n{'-' * len(heading)}\n")
    elif config.show_jid:
        report.printer.remark(f"jid: {following.jid}")
    look_up = f"To see its results:\n\n    salt-run jobs.lookup_jid {following.jid}"
    try:
        report.follow(following, live=job.wants_progress)
    except KeyboardInterrupt:
        report.flush()
        command.complain(f"\nThe job is still running. {look_up}")
        raise
    except LinkError as error:
        report.flush()
        raise LinkError(f"{error}. The job goes on. {look_up}") from None
    if not report.results:
        raise NoMatchError


def _run_in_batches(
    client: MasterClient,
    job: Job,
    minions: list[str],
    config: MasterConfig,
    options: command.Options,
    report: Report,
) -> None:
    from saltern.client.batches import batch_size, in_batches

    jids = []

    def publish(group: list[str]) -> Following:
        following = client.run(job, config.timeout, options.delimiter, group)
        jids.append(following.jid)
        jid = f"jid: {following.jid}\n" if options.verbose or config.show_jid else ""
        report.printer.remark(f"\nExecuting run on {group}\n{jid}")
        return following

    size, failhard = batch_size(options.batch, len(minions)), options.failhard or config.failhard
    try:
        for result in in_batches(minions, size, publish, options.batch_wait, failhard):
            report.add(result)
    except (KeyboardInterrupt, LinkError):
        report.flush()
        look_ups = "".join(f"\n    salt-run jobs.lookup_jid {jid}" for jid in jids[-size:])
        command.complain(f"\nNo more minions will start. For those that have:\n{look_ups}")
        raise


def warn_of_unjudged(minions: list[str]) -> None:
    if minions:
        command.complain(
            "Left out, because the master lacks the grains or pillar that the target tests: "
            + _some(minions)
        )


def _some(names: Iterable[str], most: int = 10) -> str:
    listed = sorted(names)
    more = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + more
