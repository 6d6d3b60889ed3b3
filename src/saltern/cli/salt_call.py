"""salt-call: run one function on this host."""

import os
from typing import Any

from saltern.cli import command, command_line
from saltern.cli.printing import Printer, add_output_options
from saltern.config import MinionConfig, load_minion
from saltern.dialect.arguments import parse_arguments
from saltern.messages.jobs import Job, new_jid
from saltern.minion.call.running import call
from saltern.registry.running import Returned

_NOT_FOR_A_PROXY = (
    *("local", "id", "master", "file_root", "pillar_root"),
    *("module_dirs", "states_dirs", "profiling_enabled"),
)


def main() -> None:
    command.run(_call)


def make_parser() -> command.Parser:
    parser = command.Parser(
        "salt-call",
        "[options] FUNCTION [ARGUMENT...]",
        "Run a function on this host, with the master's files and pillar or with local ones.",
        "  salt-call state.apply test=True\n  salt-call --local grains.get os",
    )
    parser.flag("--local", help="use no master")
    parser.add_option("--master", metavar="HOST", help="use this master, not the configured one")
    parser.add_option("--id", help="use this minion id")
    parser.add_option("--proxyid", metavar="ID", help="run on this device, through its salt-proxy")
    parser.add_option("--file-root", action="append", metavar="DIR", help="the base state tree")
    parser.add_option("--pillar-root", action="append", metavar="DIR", help="the base pillar tree")
    parser.add_option(
        "-m", "--module-dirs", action="append", metavar="DIR", help="more execution modules"
    )
    parser.add_option(
        "--states-dir",
        action="append",
        dest="states_dirs",
        metavar="DIR",
        help="more state modules",
    )
    parser.add_option("--priv", choices=["root"], help="stay root, whatever `user` is set to")
    parser.add_option("--cachedir", metavar="DIR", help="use this cache folder")
    parser.add_option(
        "--return",
        dest="returners",
        default="",
        metavar="RETURNER",
        help="also send the result there",
    )
    parser.add_option("-t", "--timeout", type="float", help="seconds to wait for the master")
    command_line.add_argument_options(parser)
    parser.flag("--retcode-passthrough", help="exit with the function's own status, not just 1")
    parser.flag("-g", "--grains", help="show the grains")
    parser.flag("--metadata", help="show the job's details around its result")
    parser.add_option("--set-metadata", metavar="YAML", help="stored with the job")
    parser.flag("--no-return-event", help="leave no record on the master")
    for name in ("--skip-grains", "--refresh-grains-cache"):
        parser.flag(name, help="accepted for Salt's sake: grains are only collected when needed")
    command_line.add_profiling_options(parser)
    add_output_options(parser)
    return parser


def _call() -> int:
    parser = make_parser()
    options, words = command_line.read_command_line(parser)
    words = ["grains.items"] if options.grains else ["sys.doc", *words] if options.doc else words
    if not words:
        parser.error("name a function to run")
    config = _proxy_config(options) if options.proxyid else _config(options)
    if config.user not in (None, "root") and not (options.priv or options.proxyid):
        from saltern.daemon.lifecycle import become_configured_user

        # Or root would leave files that the daemon cannot use.
        become_configured_user(config, config.log_file)
    may_log = os.access(os.path.dirname(config.log_file), os.W_OK) or os.geteuid() == 0
    command.start_logging(config, config.log_file if may_log and not options.proxyid else None)
    printer = Printer(options, config)
    job = Job(words[0], *parse_arguments(words[1:], options.no_parse.split(",")), new_jid())
    job.user = command.operator_name() or command.user_name()
    job.returners = [name for name in options.returners.split(",") if name]
    job.metadata = command.read_metadata(options.set_metadata)
    with command_line.profiling(options):
        returned = _run(config, job, options)
    if returned.raised and isinstance(returned.value, str):
        command.complain(returned.value)
        return returned.retcode
    if options.metadata:
        facts = {"jid": job.jid, "fun": job.function, "retcode": returned.retcode}
        printer.show({"local": facts | {"return": returned.value}})
    else:
        printer.show({"local": returned.value}, returned.outputter, failed=bool(returned.retcode))
    if not returned.retcode:
        return 0
    return returned.retcode % 256 or 1 if options.retcode_passthrough else 1


def _run(config: MinionConfig, job: Job, options: command.Options) -> Returned:
    if not options.proxyid:
        return call(config, job, bool(options.master), not options.no_return_event)
    from saltern.proxy.calling import call_device

    return call_device(config, job, not options.no_return_event)


def _proxy_config(options: command.Options) -> MinionConfig:
    from saltern.config.proxy import load_proxy

    if any(getattr(options, name) for name in _NOT_FOR_A_PROXY):
        raise command.UsageError(
            "With --proxyid the function runs in salt-proxy, under that daemon's own id, master, "
            "trees and modules, and cannot be profiled"
        )
    return load_proxy(options.config_dir, options.proxyid, **command.given(options, "cachedir"))


def _config(options: command.Options) -> MinionConfig:
    overrides: dict[str, Any] = command.given(options, "id", "master", "cachedir")
    if options.local:
        overrides["file_client"] = "local"
    if options.timeout:
        overrides["request_channel_timeout"] = options.timeout
    for key, folders in (("file_roots", options.file_root), ("pillar_roots", options.pillar_root)):
        if folders:
            overrides[key] = {"base": list(map(os.path.abspath, folders))}
    config = load_minion(options.config_dir, **overrides)
    for key in ("module_dirs", "states_dirs"):
        folders = (folder for listed in getattr(options, key) or () for folder in listed.split(","))
        setattr(config, key, [*map(os.path.abspath, folders), *getattr(config, key)])
    return config
