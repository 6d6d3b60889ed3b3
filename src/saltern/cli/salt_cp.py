"""salt-cp: copy files from the master to minions."""

import hashlib
import os
import stat
from collections.abc import Iterator
from typing import Any

from saltern.cli import command
from saltern.cli.command_line import read_command_line
from saltern.cli.printing import Printer, add_output_options
from saltern.cli.targets import NoMatchError, add_target_options, read_target, warn_of_unjudged
from saltern.client.master import MasterClient
from saltern.config import load_master
from saltern.errors import ArgumentError
from saltern.messages.jobs import Job

_PIECE = 2**20


def main() -> None:
    command.run(_salt_cp)


def make_parser() -> command.Parser:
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
    return parser


def _salt_cp() -> int:
    parser = make_parser()
    options, words = read_command_line(parser)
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
        for minion, outcome in _send(client, sorted(outcomes), source, dest, config.timeout):
            outcomes[minion][dest] = outcome
    printer.show(outcomes)
    return int(any(done is not True for each in outcomes.values() for done in each.values()))


def _send(
    client: MasterClient, minions: list[str], source: str, dest: str, timeout: float
) -> Iterator[tuple[str, Any]]:
    """Give each minion's answer to each piece. One that fails gets no more of this file."""
    for arguments in _pieces(source, dest):
        job = Job("cp.recv_chunked", [], arguments, "", command.operator_name(), minions, "list")
        answers: dict[str, Any] = dict.fromkeys(minions, "No accepted minion has this id.")
        answers |= {result.minion: result.shown() for result in client.run(job, max(timeout, 30))}
        yield from answers.items()
        if not (minions := [minion for minion, answer in answers.items() if answer is True]):
            return


def _copies(sources: list[str], dest: str) -> Iterator[tuple[str, str]]:
    """Each path with its destination, checked before anything is sent."""
    if not os.path.isabs(dest):
        raise ArgumentError(f"The destination must be an absolute path, not '{dest}'")
    for source in map(os.path.abspath, sources):
        is_into = dest.endswith("/") or len(sources) > 1 or os.path.isdir(source)
        yield from _walk(source, os.path.join(dest, os.path.basename(source)) if is_into else dest)


def _walk(source: str, dest: str, above: tuple[str, ...] = ()) -> Iterator[tuple[str, str]]:
    if not stat.S_ISDIR(mode := os.stat(source).st_mode) and not stat.S_ISREG(mode):
        raise ArgumentError(f"{source} is neither a file nor a folder")
    if not os.access(source, os.R_OK):
        raise ArgumentError(f"{source}: Permission denied")
    if (real := os.path.realpath(source)) in above:
        raise ArgumentError(f"{source} is a link to a folder above it")
    yield source, dest
    for name in sorted(os.listdir(source)) if stat.S_ISDIR(mode) else ():
        yield from _walk(os.path.join(source, name), os.path.join(dest, name), (*above, real))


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
