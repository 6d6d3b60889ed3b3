"""salt: run a function on minions."""

from saltern.cli import command
from saltern.cli.command_line import add_argument_options, read_command_line
from saltern.cli.launching import Launch
from saltern.cli.logins import add_login_options, master_client
from saltern.cli.printing import Printer, add_output_options
from saltern.cli.targets import NoMatchError, add_target_options, read_target
from saltern.config import MasterConfig, load_master
from saltern.dialect.arguments import parse_arguments
from saltern.errors import ArgumentError
from saltern.messages.jobs import Job


def main() -> None:
    command.run(_salt)


def make_parser() -> command.Parser:
    parser = command.Parser(
        "salt",
        "[options] TARGET FUNCTION [ARGUMENT...]",
        "Run a function on the minions that TARGET matches. The exit status is 0 only if there "
        "is at least one, and all of them succeed.",
        "  salt '*' test.ping\n  salt -G os:Debian -b 10% state.apply\n"
        "  salt --queue-for 2h 'laptop*' state.apply\n"
        "  salt web1 cmd.run,test.echo uptime , hello",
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
    add(
        "--return", dest="returners", default="", metavar="RETURNER", help="also send results there"
    )
    add("--metadata", metavar="YAML", help="stored with the job")
    add_argument_options(parser)
    add("--args-separator", default=",", metavar="TEXT", help="between functions' arguments")
    parser.flag("--config-dump", help="show the master's settings, without their secrets")
    parser.flag("--hide-timeout", help="leave silent minions out; the exit status still tells")
    for names in (["--show-timeout"], ["-p", "--progress"]):
        parser.flag(*names, help="accepted for Salt's sake: this is the default")
    add_target_options(parser)
    add_login_options(parser)
    add_output_options(parser)
    return parser


def _salt() -> int:
    options, words = _read_command_line()
    overrides = command.given(options, "timeout", "show_jid", "cli_summary", "failhard")
    config = load_master(options.config_dir, **overrides)
    command.start_logging(config)
    printer = Printer(options, config)
    if options.config_dump:
        printer.show(_settings(config), "yaml")
        return 0
    jobs = _jobs(options, words)
    try:
        with master_client(options, config) as client:
            return Launch(jobs, options, config, printer, client).run()
    except NoMatchError as error:
        printer.remark(str(error))
        command.complain("ERROR: No return received")
        return error.retcode


def _read_command_line() -> tuple[command.Options, list[str]]:
    parser = make_parser()
    options, words = read_command_line(parser)
    if options.config_dump:
        return options, words
    if options.doc:  # one minion's answer will do
        target, *names = words or ["*"]
        words, options.subset = [target, "sys.doc", *(n for n in names if n != "sys.doc")], 1
    if not words or not (options.preview_target or any(words[1:2])):
        parser.error("name a target and a function, as in: salt '*' test.ping")
    if "," in "".join(words[1:2]) and (options.detach or options.queue_for):
        parser.error("a compound command waits for each function, so cannot be --async or queued")
    if (options.batch or options.batch_safe_limit) and (options.detach or options.queue_for):
        parser.error("a batch run must wait for its minions, so it cannot be --async or queued")
    if not 0 <= options.batch_wait <= 86_400:
        parser.error("--batch-wait takes 0 to 86400 seconds")
    if options.batch is not None or options.batch_safe_limit:
        from saltern.client.batches import batch_size

        try:
            batch_size(options.batch_safe_size if options.batch is None else options.batch, 1)
        except ArgumentError as error:
            parser.error(str(error))
    if options.subset is not None and options.subset < 1:
        parser.error("--subset takes a number above 0")
    return options, words


def _jobs(options: command.Options, words: list[str]) -> list[Job]:
    functions, arguments = "".join(words[1:2]).split(","), [words[2:]]
    if functions[1:]:
        from saltern.client.compound import split_arguments

        arguments = split_arguments(functions, words[2:], options.args_separator)
    return [_job(options, words[0], *call) for call in zip(functions, arguments, strict=True)]


def _job(options: command.Options, target: str, function: str, words: list[str]) -> Job:
    args, kwargs = parse_arguments(words, options.no_parse.split(","))
    job = Job(function, args, kwargs, user=command.operator_name())
    job.target, job.target_type = read_target(options, target), options.target_type
    job.time_limit = command.parse_duration("--time-limit", options.time_limit)
    job.returners = [name for name in options.returners.split(",") if name]
    job.metadata = command.read_metadata(options.metadata)
    return job


def _settings(config: MasterConfig) -> dict[str, object]:
    from msgspec import to_builtins

    from saltern.secrecy.settings import without_secrets

    settings = to_builtins(config)
    return without_secrets(config, settings.pop("raw") | settings)
