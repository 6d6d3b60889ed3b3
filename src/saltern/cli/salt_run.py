"""salt-run: run a function on the master."""

from saltern.cli import command
from saltern.cli.printing import Printer, add_output_options
from saltern.config import load_master
from saltern.daemon.lifecycle import become_configured_user
from saltern.dialect.arguments import parse_arguments
from saltern.master.node import context_for_runner
from saltern.messages.jobs import new_jid
from saltern.registry.context import JobInfo
from saltern.registry.running import run_function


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
    add_output_options(parser)
    options, words = parser.parse_args()
    config = load_master(options.config_dir, **command.given(options, "timeout"))
    command.start_logging(config)
    printer = Printer(options, config)
    become_configured_user(config)
    if options.doc or not words:
        printer.show(context_for_runner(config).call("sys.runner_doc", *words))
        return 0
    ctx = context_for_runner(config, JobInfo(new_jid(), words[0], command.operator_name()))
    args, kwargs = parse_arguments(words[1:], options.no_parse.split(","))
    returned = run_function(ctx, words[0], args, kwargs, "runners")
    if returned.raised:
        value = returned.value
        command.complain(value if isinstance(value, str) else "\n".join(value))
    elif returned.value is not None:
        printer.show(returned.value, returned.outputter)
    return returned.retcode % 256 or int(bool(returned.retcode))
