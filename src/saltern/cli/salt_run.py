"""salt-run: run a function on the master."""

from saltern.cli import command
from saltern.cli.printing import Printer, add_output_options
from saltern.client.master import MasterClient
from saltern.config import MasterConfig, load_master
from saltern.daemon.lifecycle import become_configured_user
from saltern.dialect.arguments import parse_arguments
from saltern.errors import ArgumentError
from saltern.master.jobs.runner_jobs import tag_of
from saltern.master.workers.node import MasterNode, context_for_runner
from saltern.messages.automation import RunRunner
from saltern.messages.jobs import Job, new_jid


def main() -> None:
    command.run(_salt_run)


def _salt_run() -> int:
    parser = command.Parser(
        "salt-run",
        "[options] FUNCTION [ARGUMENT...]",
        "Run a runner function on the master. With no function, list them all.",
        "  salt-run manage.status\n  salt-run jobs.lookup_jid JID\n  salt-run state.event",
    )
    parser.add_option("-t", "--timeout", type="float", help="seconds that minions have to answer")
    parser.add_option("--no-parse", default="", metavar="NAMES", help="keywords to keep as text")
    parser.flag("-d", "--doc", "--documentation", dest="doc", help="show how to use a function")
    parser.flag("--async", dest="detach", help="have the master run it, and print its job id")
    add_output_options(parser)
    options, words = parser.parse_args()
    config = load_master(options.config_dir, **command.given(options, "timeout"))
    command.start_logging(config)
    printer = Printer(options, config)
    user = command.user_name()
    become_configured_user(config)
    if options.doc or not words:
        if not (found := context_for_runner(config).call("sys.runner_doc", *words)):
            raise ArgumentError(f"No runner matches {' '.join(words)}")
        printer.show(found)
        return 0
    job = Job(words[0], *parse_arguments(words[1:], options.no_parse.split(",")), new_jid())
    job.user = command.operator_name() or user
    if options.detach:
        return _start(config, job)
    returned = MasterNode(config).run(job)
    if returned.raised:
        value = returned.value
        command.complain(value if isinstance(value, str) else "\n".join(value))
    elif returned.value is not None:
        printer.show(returned.value, returned.outputter)
    return returned.retcode % 256 or int(bool(returned.retcode))


def _start(config: MasterConfig, job: Job) -> int:
    context_for_runner(config).function(job.function, "runners")  # a typo is refused here
    MasterClient(config).ask(RunRunner(job, wait=False))
    print(f"Executed command with job ID: {job.jid}\nIts events begin with {tag_of(job)}")
    return 0
