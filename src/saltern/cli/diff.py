"""saltern diff: `salt-run fleet.diff` with no master, from exported grains."""

import argparse
import os
import tempfile
from contextlib import closing
from typing import Any

from msgspec import ValidationError, convert

from saltern import output
from saltern.config import load_master
from saltern.dialect.yaml import load_yaml_file
from saltern.errors import ArgumentError, describe_os_error
from saltern.master.workers.preview_pool import PreviewPool
from saltern.preview.offsite import Host
from saltern.preview.proposal import find_proposal
from saltern.preview.report import report

_FORMATS = {"text": "preview", "markdown": "markdown", "json": "json"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("hosts", metavar="FILE", help="from fleet.export, or grains by minion id")
    pair = {"nargs": "+", "metavar": ("TODAY", "PROPOSED"), "default": []}
    add: Any = parser.add_argument
    add("--states", **pair, help="today's folder, and any folder or git ref to compare with it")
    add("--pillar", **pair, help="the same for pillar")
    add("-c", "--config-dir", metavar="DIR", help="a master's config, for nodegroups and the like")
    add("--cache", metavar="DIR", help="keep results here, to make the next run quicker")
    add("--out", choices=_FORMATS, default="text")


def run(options: argparse.Namespace) -> int:
    trees = {"file_roots": options.states, "pillar_roots": options.pillar}
    if not options.states or any(len(given) > 2 for given in trees.values()):
        raise ArgumentError("Give --states TODAY [PROPOSED], and perhaps --pillar TODAY [PROPOSED]")
    for folder in (*options.states[:1], *options.pillar[:1]):
        if not os.path.isdir(folder):
            raise ArgumentError(f"{folder} is not a folder")
    hosts = read_hosts(options.hosts)
    with tempfile.TemporaryDirectory(prefix="saltern-diff-") as scratch:
        config = load_master(options.config_dir or scratch, root_dir=scratch)
        config.cachedir = os.path.abspath(options.cache or scratch)
        for name, given in trees.items():
            roots = getattr(config, name) if name in config.raw else {}
            if given or not roots:
                first = list(map(os.path.abspath, given[:1]))
                setattr(config, name, roots | {"base": first + roots.get("base", [])[1:]})
        states, pillar = (next(iter(given[1:]), None) for given in trees.values())
        with closing(PreviewPool(config, is_master=False)) as pool:
            replies = pool.preview(find_proposal(config, states, pillar, "base"), hosts)
    result = report({name: reply.verdict for name, reply in replies.items()})
    print(output.render(result, _FORMATS[options.out], output.Style()))
    return int(bool(result["failed"]))


def read_hosts(path: str) -> list[Host]:
    try:
        data = load_yaml_file(path)
    except OSError as error:
        raise ArgumentError(f"Cannot read {describe_os_error(error)}") from None
    if not data or not isinstance(data, dict):
        raise ArgumentError(f"{path} must map each minion's id to its grains")
    hosts = []
    for name, known in data.items():
        is_export = isinstance(known, dict) and known.keys() == {"grains", "settings", "labels"}
        try:
            hosts.append(
                convert((known if is_export else {"grains": known}) | {"id": str(name)}, Host)
            )
        except ValidationError:
            raise ArgumentError(f"{path} has no mapping of grains for {name}") from None
    return hosts
