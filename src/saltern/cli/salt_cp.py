"""salt-cp: copy files from the master to minions."""

import hashlib
import os
from collections.abc import Iterator
from typing import Any

from saltern.cli import command
from saltern.cli.printing import Printer, add_output_options
from saltern.cli.salt import NoMatchError, warn_of_unjudged
from saltern.cli.targets import add_target_options, read_target
from saltern.client.master import MasterClient
from saltern.config import load_master
from saltern.errors import ArgumentError
from saltern.messages.jobs import Job

_PIECE = 2**20


def main() -> None:
    command.run(_salt_cp)


def _salt_cp() -> int:
    parser = command.Parser(
        "salt-cp",
        "[options] TARGET SOURCE... DEST",
        "Copy files and folders to minions. Each file is replaced in one step. The content passes "
        "through the job store, so serve large files from the state tree instead.",
        "  salt-cp 'web*' motd /etc/motd",
    )
    parser.add_option("-t", "--timeout", type="float", help="seconds that minions have to answer")
    for names in (["--chunked"], ["-n", "--no-compression"]):
        parser.flag(*names, help="accepted for Salt's sake: files always go in plain pieces")
    add_target_options(parser)
    add_output_options(parser)
    options, words = parser.parse_args()
    if len(words) < 3:
        parser.error("name a target, at least one source, and a destination")
    config = load_master(options.config_dir, **command.given(options, "timeout"))
    command.start_logging(config)
    printer, client = Printer(options, config), MasterClient(config)
    target, copies = read_target(options, words[0]), list(_copies(words[1:-1], words[-1]))
    found = client.resolve(target, options.target_type, options.delimiter)
    warn_of_unjudged(found.unjudged)
    if not found.matched:
        raise NoMatchError
    outcomes: dict[str, dict[str, Any]] = {minion: {} for minion in found.matched + found.unknown}
    for source, dest in copies:
        going = sorted(outcomes)
        for arguments in _pieces(source, dest):
            job = Job("cp.recv_chunked", [], arguments, "", command.operator_name(), going, "list")
            for result in client.run(job, max(config.timeout, 30), only=going) if going else ():
                outcomes[result.minion][dest] = result.shown()
            going = [minion for minion in going if outcomes[minion].get(dest) is True]
    printer.show(outcomes)
    return int(any(done is not True for each in outcomes.values() for done in each.values()))


def _copies(sources: list[str], dest: str) -> Iterator[tuple[str, str]]:
    if not os.path.isabs(dest):
        raise ArgumentError(f"The destination must be an absolute path, not '{dest}'")
    for source in map(os.path.normpath, sources):
        os.stat(source)
        is_into = dest.endswith("/") or len(sources) > 1 or os.path.isdir(source)
        top = os.path.join(dest, os.path.basename(os.path.abspath(source))) if is_into else dest
        yield source, top
        for parent, folders, files in os.walk(source):
            for path in (os.path.join(parent, name) for name in folders + files):
                yield path, os.path.join(top, os.path.relpath(path, source))


def _pieces(source: str, dest: str) -> Iterator[dict[str, Any]]:
    if os.path.isdir(source):
        yield {"dest": dest, "chunk": None}
        return
    with open(source, "rb") as file:
        facts = {"dest": dest, "mode": os.fstat(file.fileno()).st_mode & 0o777}
        facts["name"] = os.path.basename(source)
        digest, chunk, append = hashlib.sha256(), file.read(_PIECE), False
        while True:
            digest.update(chunk)
            following = file.read(_PIECE)
            piece = facts | {"chunk": chunk, "append": append, "final": not following}
            yield piece if following else piece | {"digest": digest.hexdigest()}
            if not following:
                return
            chunk, append = following, True
