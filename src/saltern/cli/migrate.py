"""saltern migrate: take over a Salt master's keys, and list what will not carry over."""

import argparse
import contextlib
import os
import sys
import tempfile
from collections import Counter

from saltern.cli.command import UsageError, parse_duration
from saltern.client.master import MasterClient
from saltern.config import MasterConfig, load_master
from saltern.config.files import ConfigFiles
from saltern.config.loading import default_config_dir
from saltern.daemon.lifecycle import become_configured_user, configured_account, switch_user
from saltern.errors import ConfigError, LinkError, SalternError
from saltern.gateway import importing, readiness
from saltern.logs import printable
from saltern.messages.operator import ReloadKeys
from saltern.store.keys import KeyStore

_ONLY_FOR_COMPARE = (
    *("salt", "grains", "minion_config", "answers", "run_commands"),
    *("show_values", "json", "jobs", "timeout"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-c", "--config-dir", metavar="DIR", help="default: /etc/salt")
    parser.add_argument("-n", "--dry-run", action="store_true", help="report, and import nothing")
    parser.add_argument("--no-check", action="store_true", help="do not check the state trees")
    comparing = parser.add_argument_group("comparing with Salt")
    add = comparing.add_argument
    add(
        "--compare",
        nargs="*",
        metavar="GLOB",
        help="tell which minions (default: all) can move, and what stops the others",
    )
    add("--salt", metavar="PATH", help="Salt's own salt-call (default: searched for)")
    add("--grains", metavar="FILE", help="grains by minion id, in place of the cached ones")
    add("--minion-config", metavar="FILE", help="the settings that the minions have")
    add("--answers", metavar="FILE", help="what functions such as cmd.run answer to templates")
    add("--run-commands", action="store_true", help="let templates change this host")
    add("--show-values", action="store_true", help="show what differs, which may be secret")
    add("--json", action="store_true", help="print the report as JSON")
    add("-j", "--jobs", type=int, metavar="N", help="hosts at a time (default: half the CPUs)")
    add("--timeout", metavar="TIME", help="for one compilation of one host (default: 10m)")


def run(options: argparse.Namespace) -> int:
    config_dir = options.config_dir or default_config_dir()
    path = os.path.abspath(os.path.join(config_dir, "master"))
    if not os.path.isfile(path) and not os.path.isdir(f"{path}.d"):
        raise ConfigError(f"There is no master's config at {path}")
    if options.compare is not None:
        try:
            return _compare(options, config_dir)
        except SalternError as error:
            raise UsageError(str(error)) from None  # status 1 would say that a host is blocked
    for name in _ONLY_FOR_COMPARE:
        if getattr(options, name):
            raise UsageError(f"--{name.replace('_', '-')} needs --compare")
    sys.dont_write_bytecode = True  # it loads users' modules from Salt's folders
    print("Settings")
    if _say("error", list(readiness.restrictions(ConfigFiles(path, "master.d/*.conf")))):
        raise SalternError("No key was imported: a master cannot start with these settings.")
    config = load_master(config_dir)
    if not options.dry_run:
        become_configured_user(config)
    elif account := configured_account(config):
        switch_user(account)
    problems = _say("error", [*readiness.key_problems(config), *readiness.obstacles(config)])
    if not _say("warning", list(readiness.advice(config))) + problems:
        print("  All are supported.")
    print("\nKeys")
    _import_keys(config, options.dry_run)
    if not options.no_check and _holds_states(config):
        problems += _check_trees(config_dir)
    return int(bool(problems))


def _compare(options: argparse.Namespace, config_dir: str) -> int:
    if os.environ.get("PYTHONHASHSEED") != "0":  # templates loop over sets, in Salt's order then
        argv = [sys.executable, *sys.orig_argv[1:]]
        os.execve(sys.executable, argv, os.environ | {"PYTHONHASHSEED": "0"})
    from saltern.migration.compare import report
    from saltern.migration.compare.records import Request
    from saltern.migration.compare.running import compare_site
    from saltern.migration.inputs import read_answers, read_grains

    if options.minion_config and not os.path.isfile(options.minion_config):
        raise UsageError(f"{options.minion_config} is not a file")
    if options.jobs is not None and options.jobs < 1:
        raise UsageError("--jobs must be at least 1")
    request = Request(
        config_dir=config_dir,
        salt=options.salt,
        hosts=options.compare,
        grains=read_grains(options.grains) if options.grains else {},
        minion_config=options.minion_config,
        answers=read_answers(options.answers) if options.answers else {},
        run_commands=options.run_commands,
        show_values=options.show_values,
        jobs=options.jobs or max(1, (os.cpu_count() or 1) // 2),  # the master needs the rest
        timeout=parse_duration("--timeout", options.timeout) or 600,
    )
    outcome = compare_site(request, _show_progress)
    print(report.as_json(outcome) if options.json else report.as_text(outcome))
    return report.exit_status(outcome)


def _show_progress(done: int, total: int) -> None:
    if sys.stderr.isatty():
        text = f"Compared {done} of {total} hosts" if done < total else ""
        print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)


def _say(label: str, findings: list[str]) -> int:
    for finding in findings:
        print(f"  {label}: {printable(finding)}")
    return len(findings)


def _import_keys(config: MasterConfig, is_dry_run: bool) -> None:
    with contextlib.ExitStack() as stack:
        exists = config.store or os.path.exists(os.path.join(config.pki_dir, "keys.db"))
        if is_dry_run and not exists:
            store = KeyStore(stack.enter_context(tempfile.TemporaryDirectory()))
        else:
            store = KeyStore.of(config)
        stack.callback(store.db.close)
        found = importing.plan(config, store)
        if not is_dry_run:
            importing.apply_import(found, store)
            with contextlib.suppress(LinkError):  # it reads the store when it starts
                MasterClient(config).ask(ReloadKeys())
    _say("warning", found.warnings)
    counts = Counter(record.standing for record in found.keys)
    print(
        f"  {'Would import' if is_dry_run else 'Imported'} {counts['accepted']} accepted, "
        f"{counts['pending']} pending and {counts['rejected']} rejected; "
        f"{found.unchanged} imported before."
    )
    for name in found.syndics:
        print(f"  {'Would grant' if is_dry_run else 'Granted'} {name} the right to be a syndic.")


def _holds_states(config: MasterConfig) -> bool:
    roots = (root for roots in config.file_roots.values() for root in roots)
    names = (name for root in roots for _, _, names in os.walk(root) for name in names)
    return bool(config.gitfs_remotes) or any(name.endswith(".sls") for name in names)


def _check_trees(config_dir: str) -> int:
    from saltern.cli import check

    print("\nStates")
    parser = argparse.ArgumentParser()
    check.add_arguments(parser)
    try:
        return check.run(parser.parse_args([f"--config-dir={config_dir}"]))
    except SalternError as error:
        return _say("error", [str(error)])
