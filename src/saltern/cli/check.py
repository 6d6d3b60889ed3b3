"""saltern check: compile a tree with no master, and list what would keep it from running."""

import argparse
import os
import tempfile
from typing import Any

from saltern import logs
from saltern.compat.standalone import Standalone
from saltern.config import Config, MasterConfig, MinionConfig
from saltern.config.files import ConfigFiles
from saltern.config.loading import build_config
from saltern.errors import ArgumentError
from saltern.migration.checking import Check
from saltern.migration.inputs import read_mapping
from saltern.migration.read_only import ReadOnlyNode
from saltern.registry import Context

# A check keeps all that it writes in a scratch folder.
_PLACES = ("pki_dir", "cachedir", "sock_dir", "pidfile", "extension_modules", "log_file")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("trees", nargs="*", metavar="TREE", help="the roots of a state tree")
    parser.add_argument(
        "-c",
        "--config-dir",
        metavar="DIR",
        help="take roots, nodegroups, ext_pillar and the rest from a master's or minion's config",
    )
    parser.add_argument(
        "--pillar",
        metavar="DIR",
        action="append",
        default=[],
        help="a root of the pillar tree; may be repeated",
    )
    parser.add_argument("--grains", metavar="FILE", help="YAML to lay over this host's grains")
    parser.add_argument("--id", help="the minion to compile for (default: the id grain, or check)")
    parser.add_argument(
        "--exclude",
        metavar="GLOB",
        action="append",
        default=[],
        help="SLS names to pass over, such as 'test.*'; may be repeated",
    )
    parser.add_argument(
        "--run-commands",
        action="store_true",
        help="let templates call functions that can change this host, such as cmd.run",
    )
    parser.add_argument("--strict", action="store_true", help="fail on warnings too")


def run(options: argparse.Namespace) -> int:
    with tempfile.TemporaryDirectory(prefix="saltern-check-") as scratch:
        config = _configure(options, scratch)
        node = Standalone(config) if options.run_commands else ReadOnlyNode(config)
        check = Check(Context(config, node), [*_not_states(config), *options.exclude])
        check.run()
    if isinstance(node, ReadOnlyNode):
        check.warnings += sorted(node.warnings)
    for label, findings in (("warning", check.warnings), ("error", check.errors)):
        for finding in findings:
            print(f"{label}: {logs.printable(finding)}\n")
    print(
        f"SLS files: {len(check.covered)}, errors: {len(check.errors)}, "
        f"warnings: {len(check.warnings)}"
    )
    return int(bool(check.errors or (options.strict and check.warnings)))


def _configure(options: argparse.Namespace, scratch: str) -> Config:
    if not options.trees and not options.config_dir:
        raise ArgumentError("Name the root of a state tree, or a config folder with -c")
    for folder in (*options.trees, *options.pillar):
        if not os.path.isdir(folder):
            raise ArgumentError(f"{folder} is not a folder")
    files = ConfigFiles(f"{scratch}/minion", "minion.d/*.conf")
    settings: dict[str, Any] = {}
    if options.config_dir:
        files, settings = _read_config(options.config_dir)
    if options.trees:
        settings |= {"file_roots": {"base": options.trees}, "fileserver_backend": ["roots"]}
    if options.pillar or not options.config_dir:
        settings["pillar_roots"] = {"base": options.pillar}
    given = read_mapping(options.grains, "grains") if options.grains else {}
    settings["grains"] = grains = settings.get("grains", {}) | given
    settings["id"] = options.id or grains.get("id") or settings.get("id") or "check"
    settings |= dict.fromkeys(_PLACES, "") | {"root_dir": scratch, "file_client": "local"}
    return build_config(MinionConfig, "minion", files, settings)


def _read_config(folder: str) -> tuple[ConfigFiles, dict[str, Any]]:
    """The files, and the settings that make a masterless minion see what their daemon sees."""
    for role, kind in (("master", MasterConfig), ("minion", MinionConfig)):
        path = os.path.abspath(os.path.join(folder, role))
        if os.path.isfile(path) or os.path.isdir(f"{path}.d"):
            files = ConfigFiles(path, f"{role}.d/*.conf")
            real = build_config(kind, role, files, {})
            own = {"id": real.id, "grains": real.grains} if role == "minion" else {}
            return files, own | {
                "pillar_dirs": [*real.pillar_dirs, f"{real.extension_modules}/pillar"],
                "top_dirs": [*real.top_dirs, f"{real.extension_modules}/tops"],
            }
    raise ArgumentError(f"{folder} holds neither a master's nor a minion's config")


def _not_states(config: Config) -> list[str]:
    """Globs for the files that end in .sls but hold no states."""
    trees, pillars = (
        [root for roots in each.values() for root in roots]
        for each in (config.file_roots, config.pillar_roots)
    )
    inside = (os.path.relpath(pillar, tree) for tree in trees for pillar in pillars)
    below = [f"{path.replace('/', '.')}.*" for path in inside if not path.startswith(".")]
    return [config.state_top.removeprefix("salt://").removesuffix(".sls"), "top", ".*", *below]
