"""salt-ssh: run a function on hosts that have no minion."""

import optparse
import os
import signal
from typing import Any

from msgspec.structs import replace

from saltern.cli import command
from saltern.cli.command_line import read_command_line
from saltern.cli.printing import Printer, add_output_options
from saltern.cli.reporting import Report
from saltern.cli.targets import add_target_options, read_target
from saltern.client.ssh import SshRun
from saltern.config import MasterConfig, load_master
from saltern.config.loading import ignored_key_warnings
from saltern.dialect.arguments import parse_arguments
from saltern.logs import Log
from saltern.messages.jobs import Job, Result, new_jid
from saltern.ssh.fanout import run_on
from saltern.ssh.protocol import ENROLL, RAW
from saltern.ssh.roster import load_roster, select

log = Log(__name__)

_FAILED = 20  # Salt's status for "one of several failed"


def main() -> None:
    command.run(_salt_ssh)


def make_parser() -> command.Parser:
    parser = command.Parser(
        "salt-ssh",
        "[options] TARGET FUNCTION [ARGUMENT...]",
        "Run a function over SSH on the roster's hosts that TARGET matches. The exit status is 0 "
        "only if there is at least one, and all of them succeed.",
        "  salt-ssh -i '*' test.ping\n  salt-ssh 'web*' state.apply test=True\n"
        "  salt-ssh db1 -r uptime\n  salt-ssh web1 --enroll salt.example.com",
    )
    add, flag = parser.add_option, parser.flag
    flag(
        "-r", "--raw", "--raw-shell", dest="raw_shell", help="run a shell command; needs no Python"
    )
    add("--enroll", "--enrol", metavar="MASTER", help="install a minion of the master at MASTER")
    add("--roster", help="flat, sshconfig, ansible or scan")
    add("--roster-file", metavar="FILE", help="default: roster, in the config folder")
    flag("-H", "--hosts", dest="list_hosts", help="list the roster's hosts")
    add("--max-procs", dest="ssh_max_procs", type="int", metavar="N", help="hosts at a time: 25")
    add("--timeout", dest="ssh_timeout", type="float", help="seconds that a host may be silent")
    add("--time-limit", metavar="TIME", help="kill the job where it runs longer than, say, 10m")
    flag("-s", "--static", help="print all results together, at the end")
    flag("-v", "--verbose", help="print the job's id first")
    flag("--summary", dest="cli_summary", help="end with counts and the failures")
    add("--no-parse", default="", metavar="NAMES", help="keywords to keep as text")
    flag("--approve", dest="ssh_approve", help="approve the grains for which pillar was refused")
    flag("-w", "--wipe", dest="ssh_wipe", help="remove Saltern's folder from the host afterwards")
    flag("-W", "--rand-thin-dir", help="use a new folder, and remove it afterwards")
    flag("-t", "--regen-thin", "--thin", help="send Saltern again")
    flag("--pre-flight", dest="ssh_run_pre_flight", help="run ssh_pre_flight on known hosts too")
    add("--python3-bin", dest="ssh_python", metavar="PATH", help="the hosts' Python")
    add("--bundle", dest="ssh_bundle", metavar="PATH", help="for hosts with no suitable Python")
    add("--scan-ports", dest="ssh_scan_ports", metavar="PORTS", help="for the scan roster")
    add("--scan-timeout", dest="ssh_scan_timeout", type="float", metavar="SECONDS")
    add("--extra-filerefs", help="accepted for Salt's sake: a host fetches the files it needs")
    flag("--refresh", "--refresh-cache", help="accepted for Salt's sake: nothing goes stale")
    _add_login_options(parser.add_option_group("Logging in", "The roster's values come first."))
    add_target_options(parser)
    add_output_options(parser)
    return parser


def _add_login_options(group: optparse.OptionGroup) -> None:
    def flag(*names: str, **more: Any) -> None:
        group.add_option(*names, action="store_true", **more)

    add = group.add_option
    add("--user", dest="ssh_user", metavar="USER", help="default: OpenSSH's User, or root")
    add("--priv", dest="ssh_priv", metavar="FILE", help="a private key")
    add("--priv-passwd", dest="ssh_priv_passwd", metavar="TEXT", help="its passphrase")
    add("--passwd", dest="ssh_passwd", metavar="TEXT", help="for the login and for sudo")
    flag("--askpass", dest="ssh_askpass", help="ask for that password")
    flag("--key-deploy", dest="ssh_key_deploy", help="add the key to the hosts' authorized_keys")
    flag("--identities-only", dest="ssh_identities_only", help="use no other key of the agent's")
    flag("--sudo", dest="ssh_sudo", help="run functions through sudo")
    flag("-i", "--ignore-host-keys", help="accept new host keys; a changed one is still refused")
    flag("--no-host-keys", help="check no host keys at all")
    add("--ssh-option", dest="ssh_options", action="append", metavar="OPTION", help="as ssh -o")
    add("--remote-port-forwards", dest="ssh_remote_port_forwards", metavar="LIST", help="as ssh -R")
    add("--disable-keepalive", dest="ssh_keepalive", action="store_false")
    add("--keepalive-interval", dest="ssh_keepalive_interval", type="int", metavar="SECONDS")
    add("--keepalive-count-max", dest="ssh_keepalive_count_max", type="int", metavar="N")


def _salt_ssh() -> int:
    parser = make_parser()
    options, words = read_command_line(parser)
    if options.enroll and len(words) != 1:
        parser.error("--enroll takes a target and no function")
    if not (options.list_hosts or options.enroll or any(words[1:2])):
        parser.error("name a target and a function, as in: salt-ssh '*' test.ping")
    config = _config(options, options.settings)
    printer = Printer(options, config)
    if options.list_hosts:
        entries = load_roster(config, *words[:1]).entries
        printer.show({minion: _address(minion, entry) for minion, entry in entries.items()})
        return 0
    job = _job(options, words, config)
    if not (entries := select(config, job.target, job.target_type)):
        command.complain("No hosts of the roster matched the target.")
        return 2
    _prepare_login(options, config)
    if options.verbose:
        printer.remark(f"Executing job with jid {job.jid}\n{'-' * 43}\n")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    report = Report(printer, options.static, hide_silent=False, live=False)
    with report.expecting(len(entries)):
        for outcome in run_on(SshRun(config, job), entries):
            for function, result in outcome.earlier:
                _tell_of_earlier_job(function, result)
            report.add([outcome.shown])
    return _FAILED if report.finish(config.cli_summary) else 0


def _config(options: command.Options, settings: dict[str, Any]) -> MasterConfig:
    names = [
        name for name in MasterConfig.__struct_fields__ if name not in ("output", "state_verbose")
    ]
    folder = options.config_dir and os.path.expanduser(options.config_dir)
    config = load_master(folder, **command.given(options, *names))
    config.raw = config.raw | settings
    if config.user not in (None, "root"):
        from saltern.daemon.lifecycle import become_configured_user

        become_configured_user(config)  # or root would leave files that the master cannot use
    if not _can_write(config.cachedir):  # an ordinary user, with no `root_dir` of their own
        import hashlib

        state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
        project = hashlib.sha256(os.fsencode(config.conf_file)).hexdigest()[:16]
        config.cachedir = os.path.join(state, "saltern", "projects", project)
        config.extension_modules = os.path.join(config.cachedir, "extmods")
    if not _can_write(config.pki_dir):
        config.pki_dir = os.path.join(config.cachedir, "pki")
    log_file = options.log_file or config.ssh_log_file
    may_log = "://" in log_file or _can_write(os.path.abspath(log_file))
    command.start_logging(config, log_file if may_log else None)
    for warning in ignored_key_warnings(replace(config, raw=settings)):
        log.warning("Saltfile: %s", warning)
    return config


def _can_write(path: str) -> bool:
    while not os.path.exists(path):
        path = os.path.dirname(path)
    return os.access(path, os.W_OK)


def _job(options: command.Options, words: list[str], config: MasterConfig) -> Job:
    if options.enroll:
        from saltern.ssh.keys import minion_settings

        job = Job(ENROLL, [], minion_settings(config, options.enroll))
    elif options.raw_shell:
        job = Job(RAW, [" ".join(words[1:])])
    else:
        job = Job(words[1], *parse_arguments(words[2:], options.no_parse.split(",")))
    job.jid, job.user = new_jid(), command.operator_name() or command.user_name()
    job.target, job.target_type = read_target(options, words[0]), options.target_type
    job.time_limit = command.parse_duration("--time-limit", options.time_limit)
    return job


def _prepare_login(options: command.Options, config: MasterConfig) -> None:
    if options.ssh_askpass or (config.ssh_key_deploy and not config.ssh_passwd and os.isatty(0)):
        import getpass

        try:
            config.ssh_passwd = getpass.getpass("Password: ")
        except EOFError:
            raise command.UsageError("--askpass got no password") from None
    if config.ssh_key_deploy and not config.ssh_priv:
        from saltern.ssh.keys import make_own_key

        make_own_key(config)


def _address(minion: str, entry: Any) -> Any:
    return entry.get("host", minion) if isinstance(entry, dict) else entry or minion


def _tell_of_earlier_job(function: str, result: Result) -> None:
    """On stderr, so that a program which reads the output finds only what it asked for."""
    from saltern import output

    subject = f"{result.minion}: the earlier job {result.jid} ({function})"
    if result.state == "running":
        command.complain(f"{subject} is still running.")
        return
    outputter = "highstate" if result.outputter == "highstate" else "nested"
    shown = output.render({result.minion: result.shown()}, outputter, output.Style(color=False))
    command.complain(f"{subject} has ended as '{result.state}':\n{shown}")
