"""salt-key: list, accept, reject and delete minions' keys."""

import contextlib
import os
import sys
from fnmatch import fnmatchcase

from saltern.cli import command
from saltern.cli.command_line import read_command_line
from saltern.cli.printing import Printer, add_output_options
from saltern.client.master import MasterClient, MasterDownError
from saltern.config import MasterConfig, load_master
from saltern.config.identity import ID_RULE, is_valid_id
from saltern.daemon.lifecycle import become_configured_user
from saltern.errors import ArgumentError, SalternError
from saltern.link.keys import KeyPair, create_key_file, fingerprint, own_key, to_pem
from saltern.master.fleet import keys as actions
from saltern.messages.operator import ReloadKeys
from saltern.store.keys import SECTIONS, KeyRecord, KeyStore, Standing

_LISTS: dict[str, Standing] = {
    "acc": "accepted",
    "pre": "pending",
    "un": "pending",
    "rej": "rejected",
    "den": "denied",
}


def main() -> None:
    command.run(_salt_key)


def make_parser() -> command.Parser:
    parser = command.Parser(
        "salt-key",
        "[options]",
        "Manage the keys by which minions prove who they are. IDS is a glob, or a list of them.",
        "  salt-key -f web1 && salt-key -a web1\n  salt-key --label 'db*' role=db\n"
        "  salt-key --syndic paris-hub '*.paris'",
    )
    parser.set_conflict_handler("resolve")  # here, as in Salt, -l lists and does not set the level
    add = parser.add_option
    add("-l", "--list", metavar="STANDING", help="accepted, unaccepted, rejected, denied or all")
    add("-L", "--list-all", dest="list", action="store_const", const="all", help="list every key")
    for name, text in (
        ("accept", "accept"),
        ("reject", "reject"),
        ("print", "print"),
        ("delete", "delete"),
        ("finger", "show the fingerprints of"),
    ):
        add(f"-{name[0]}", f"--{name}", metavar="IDS", help=f"{text} these keys")
        add(
            f"-{name[0].upper()}",
            f"--{name}-all",
            dest=name,
            action="store_const",
            const="*",
            help=f"{text} all",
        )
    for standing in ("all", "accepted", "rejected", "denied"):
        parser.flag(f"--include-{standing}", help=f"let -a or -r take {standing} keys too")
    add("--label", metavar="IDS", help="set the KEY=VALUE words that follow (KEY= removes one)")
    add("--syndic", metavar="ID", help="let it be a syndic, for the ids that fit a following glob")
    add("--no-syndic", metavar="ID", help="take that back")
    add("--gen-keys", metavar="NAME", help="write NAME.pem and NAME.pub, to preseed a minion")
    add("--gen-keys-dir", default=".", metavar="DIR", help="where to write them")
    add("--keysize", help="accepted for Salt's sake: keys are X25519")
    add("-u", "--user", help="run as this user, and not as the master's")
    parser.flag("-y", "--yes", help="do not ask")
    parser.flag("-q", "--quiet", help="print nothing")
    add_output_options(parser)
    return parser


def _salt_key() -> int:
    parser = make_parser()
    options, words = read_command_line(parser)
    if words and not (options.label or options.syndic):
        parser.error(f"unexpected '{words[0]}'; put a glob in quotes")
    if sum(bool(getattr(options, verb)) for verb in ("accept", "reject", "delete")) > 1:
        parser.error("accept, reject or delete, one at a time")
    if options.gen_keys:
        return _generate(options.gen_keys, options.gen_keys_dir)
    config = load_master(options.config_dir, **command.given(options, "user"))
    command.start_logging(config)
    options.output = "quiet" if options.quiet else options.output
    printer = Printer(options, config)
    become_configured_user(config)
    store = KeyStore.of(config)
    store.take_preseeded()
    if options.accept or options.reject or options.delete:
        _change_standing(store, options, printer)
    elif options.label:
        _label(store, options.label, words, printer)
    elif options.syndic or options.no_syndic:
        grant = (words[0] if words else "*") if options.syndic else None
        printer.show(actions.grant_syndic(store, options.syndic or options.no_syndic, grant))
    else:
        _show(store, config, options, printer)
        return 0
    with contextlib.suppress(MasterDownError):  # it reads the store when it starts
        MasterClient(config).ask(ReloadKeys())
    return 0


def _show(
    store: KeyStore, config: MasterConfig, options: command.Options, printer: Printer
) -> None:
    if pattern := options.finger or options.print:
        describe = fingerprint if options.finger else to_pem
        shown = actions.described(actions.matching(store, pattern), describe)
        if any(fnmatchcase(name, pattern) for name in ("master.pub", "master.curve", "master")):
            shown["local"] = {"master.pub": describe(own_key(config.pki_dir, "master").public)}
        if not shown:
            raise SalternError(f"The key glob '{pattern}' does not match any keys.")
        printer.show(shown, "key")
        return
    wanted = [
        standing for start, standing in _LISTS.items() if (options.list or "").startswith(start)
    ]
    if not wanted and options.list not in (None, "all"):
        raise ArgumentError("--list takes accepted, unaccepted, rejected, denied or all")
    printer.show(actions.listed(store.all(), wanted or SECTIONS), "key")


def _change_standing(store: KeyStore, options: command.Options, printer: Printer) -> None:
    verb = "accept" if options.accept else "reject" if options.reject else "delete"
    pattern = getattr(options, verb)
    records = actions.candidates(store, verb, pattern, _included(options))
    if not records:
        kinds = "accepted, unaccepted or rejected" if verb == "delete" else "unaccepted"
        nothing = f"The key glob '{pattern}' does not match any {kinds} keys."
        if pattern != "*" and not actions.is_done_already(store, verb, pattern):
            raise SalternError(nothing)
        printer.remark(nothing)
        return
    done = verb.removesuffix("e") + "ed"
    if printer.is_for_people:
        printer.remark(f"The following keys are going to be {done}:")
        printer.show(actions.listed(records), "key")
    elif not options.yes:  # nobody should agree blind
        command.complain(f"To be {done}: {', '.join(record.id for record in records)}")
    if not options.yes and not _agrees(by_default=verb != "delete"):
        raise SalternError("No key was changed.")
    actions.apply(store, verb, records)
    if printer.is_for_people:
        printer.remark("\n".join(f"Key for minion {record.id} {done}." for record in records))
    else:
        printer.show(actions.listed(_as_they_are(store, records) or records), "key")


def _included(options: command.Options) -> list[Standing]:
    if options.include_all:
        return list(SECTIONS)
    return [each for each in SECTIONS if getattr(options, f"include_{each}", False)]


def _as_they_are(store: KeyStore, records: list[KeyRecord]) -> list[KeyRecord]:
    return [current for record in records if (current := store.by_key(record.key))]


def _agrees(by_default: bool) -> bool:
    print("Proceed? [n/Y] " if by_default else "Proceed? [N/y] ", end="", file=sys.stderr)
    try:
        answer = input().strip().lower()
    except EOFError:
        raise SalternError("\nThere is nobody to ask; pass -y to go ahead.") from None
    return answer.startswith("y") if answer else by_default


def _label(store: KeyStore, pattern: str, words: list[str], printer: Printer) -> None:
    if wrong := [word for word in words if word.find("=") < 1]:
        raise ArgumentError(f"A label is KEY=VALUE, not '{wrong[0]}'")
    printer.show(actions.set_labels(store, pattern, dict(word.split("=", 1) for word in words)))


def _generate(name: str, folder: str) -> int:
    if not is_valid_id(name):
        raise ArgumentError(f"A key's name may hold {ID_RULE}")
    pair, base = KeyPair.generate(), os.path.join(folder, name)
    for path in (f"{base}.pem", f"{base}.pub"):
        if os.path.lexists(path):
            raise SalternError(f"{path} exists already")
    create_key_file(f"{base}.pem", to_pem(pair.secret, "PRIVATE KEY"), 0o400)
    create_key_file(f"{base}.pub", to_pem(pair.public), 0o644)
    return 0
