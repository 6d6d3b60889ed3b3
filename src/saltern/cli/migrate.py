"""saltern migrate: take over a Salt master's keys, and list what will not carry over."""

import argparse
import contextlib
import os
import sys
import tempfile
from collections import Counter

from saltern.cli import check
from saltern.client.master import MasterClient
from saltern.config import MasterConfig, load_master
from saltern.config.files import ConfigFiles
from saltern.config.loading import default_config_dir
from saltern.daemon.lifecycle import become_configured_user
from saltern.errors import ConfigError, LinkError, SalternError
from saltern.gateway import importing, readiness
from saltern.logs import printable
from saltern.messages.link import TREE_SETTINGS
from saltern.messages.operator import ReloadKeys
from saltern.store.keys import KeyStore

_CHECKED_WITH = (*TREE_SETTINGS, "file_ignore_glob", "file_ignore_regex", "pillar_merge_lists")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-c", "--config-dir", metavar="DIR", help="default: /etc/salt")
    parser.add_argument("-n", "--dry-run", action="store_true", help="report, and import nothing")
    parser.add_argument("--no-check", action="store_true", help="do not check the state trees")


def run(options: argparse.Namespace) -> int:
    config_dir = options.config_dir or default_config_dir()
    path = os.path.abspath(os.path.join(config_dir, "master"))
    if not os.path.isfile(path) and not os.path.isdir(f"{path}.d"):
        raise ConfigError(f"There is no master's config at {path}")
    sys.dont_write_bytecode = True  # it loads users' modules from Salt's folders
    print("Settings")
    if _say("error", list(readiness.restrictions(ConfigFiles(path, "master.d/*.conf")))):
        raise SalternError("No key was imported: a master cannot start with these settings.")
    config = load_master(config_dir)
    become_configured_user(config)
    problems = _say("error", list(readiness.obstacles(config)))
    if not _say("warning", list(readiness.advice(config))) + problems:
        print("  All are supported.")
    print("\nKeys")
    _import_keys(config, options.dry_run)
    if not options.no_check:
        problems += _check_trees(config)
    return int(bool(problems))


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


def _holds_states(root: str) -> bool:
    return any(name.endswith(".sls") for _, _, names in os.walk(root) for name in names)


def _check_trees(config: MasterConfig) -> int:
    parser = argparse.ArgumentParser()
    check.add_arguments(parser)
    settings = {key: getattr(config, key) for key in _CHECKED_WITH if key in config.raw}
    failures = 0
    for saltenv, roots in config.file_roots.items():
        if not (folders := [root for root in roots if _holds_states(root)]):
            continue
        print(f"\nStates of '{saltenv}', in {', '.join(folders)}")
        pillar = config.pillar_roots.get(saltenv) or config.pillar_roots.get("base", [])
        words = [f"--pillar={root}" for root in pillar if os.path.isdir(root)][:1]
        failures += check.run(
            parser.parse_args([*words, "--", folders[0]]),
            file_roots=config.file_roots | {check.SALTENV: roots},
            pillar_roots={check.SALTENV: pillar},
            **settings,
        )
    if config.gitfs_remotes:
        print("\nTrees in gitfs_remotes were not checked: clone each, and run saltern check on it.")
    return failures
