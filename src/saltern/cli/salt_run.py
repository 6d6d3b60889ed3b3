"""salt-run: run a function on the master."""

import re

from saltern.cli import command, command_line
from saltern.cli.logins import add_login_options, master_client
from saltern.cli.printing import Printer, add_output_options
from saltern.client.master import MasterClient
from saltern.config import MasterConfig, load_master
from saltern.daemon.lifecycle import become_configured_user
from saltern.dialect.arguments import parse_arguments
from saltern.errors import ArgumentError
from saltern.master.jobs.runner_jobs import tag_of
from saltern.master.workers.node import MasterNode, context_for_runner, open_store
from saltern.messages.automation import RunRunner
from saltern.messages.jobs import Job, new_jid
from saltern.registry.running import Returned


def main() -> None:
    command.run(_salt_run)


def make_parser() -> command.Parser:
    parser = command.Parser(
        "salt-run",
        "[options] FUNCTION [ARGUMENT...]",
        "Run a runner function on the master. With no function, list them all.",
        "  salt-run manage.status\n  salt-run jobs.lookup_jid JID\n  salt-run state.event",
    )
    parser.add_option("-t", "--timeout", type="float", help="seconds that minions have to answer")
    command_line.add_argument_options(parser)
    parser.flag("--async", dest="detach", help="have the master run it, and print its job id")
    parser.add_option("--jid", help="give the job this id, which no other may have")
    parser.flag("--quiet", help="do not print the result")
    parser.flag("--skip-grains", help="accepted for Salt's sake: they are collected when needed")
    command_line.add_profiling_options(parser)
    add_login_options(parser)
    add_output_options(parser)
    return parser


def _salt_run() -> int:
    parser = make_parser()
    options, words = command_line.read_command_line(parser)
    if options.jid is not None and not re.fullmatch(r"[0-9]{20}(_[0-9]{1,20})?", options.jid):
        parser.error("--jid takes 20 digits, such as 20260102030405060708")
    config = load_master(options.config_dir, **command.given(options, "timeout"))
    command.start_logging(config)
    options.output = "quiet" if options.quiet else options.output
    printer = Printer(options, config)
    if options.doc or not words:
        become_configured_user(config)
        if not (found := context_for_runner(config).call("sys.runner_doc", *words)):
            raise ArgumentError(f"No runner matches {' '.join(words)}")
        printer.show(found)
        return 0
    job = Job(words[0], *parse_arguments(words[1:], options.no_parse.split(",")))
    job.jid, job.user = options.jid or new_jid(), command.operator_name() or command.user_name()
    with master_client(options, config) as client:
        if not client.has_token:  # with one, the master makes these checks
            become_configured_user(config)
            _check(config, job, options)
        if options.detach:
            client.ask(RunRunner(job, wait=False))
            print(f"Executed command with job ID: {job.jid}\nIts events begin with {tag_of(job)}")
            return 0
        with command_line.profiling(options):
            returned = _run(config, job, client)
    if returned.raised:
        value = returned.value
        command.complain(value if isinstance(value, str) else "\n".join(value))
    elif returned.value is not None:
        printer.show(returned.value, returned.outputter)
    return returned.retcode % 256 or int(bool(returned.retcode))


def _check(config: MasterConfig, job: Job, options: command.Options) -> None:
    if options.detach:
        context_for_runner(config).function(job.function, "runners")  # a typo is refused here
    if options.jid and context_for_runner(config).shared(open_store).jobs.job(job.jid):
        raise ArgumentError(f"The job id {job.jid} is taken")


def _run(config: MasterConfig, job: Job, client: MasterClient) -> Returned:
    if not client.has_token:
        return MasterNode(config).run(job)
    returned: Returned = client.ask(RunRunner(job), Returned)
    return returned
