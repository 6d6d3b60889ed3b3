"""saltern store: move a master's keys and jobs to PostgreSQL, or back them up."""

import argparse
import os

from msgspec.structs import replace

from saltern.config import MasterConfig, load_master
from saltern.daemon.lifecycle import AlreadyRunningError, only_instance
from saltern.errors import ArgumentError
from saltern.store.copying import Stores, copy_stores
from saltern.store.epochs import Epochs
from saltern.store.keys import KeyStore
from saltern.store.master import MasterStore
from saltern.store.place import FilePlace


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    copy = actions.add_parser("copy", help="copy a stopped master's files into an empty database")
    copy.add_argument("url", nargs="?", help="postgresql://...; default: the `store` setting")
    backup = actions.add_parser("backup", help="write keys.db and store.db; the master may be up")
    backup.add_argument("folder", help="a new or empty folder")
    for action in (copy, backup):
        action.add_argument("-c", "--config-dir", metavar="DIR", help="default: /etc/salt")


def run(options: argparse.Namespace) -> int:
    config = load_master(options.config_dir)
    if options.action == "backup":
        _back_up(config, os.path.abspath(options.folder))
    else:
        _copy(config, options.url or config.store)
    return 0


def _back_up(config: MasterConfig, folder: str) -> None:
    if os.path.exists(folder) and os.listdir(folder):
        raise ArgumentError(f"{folder} is not empty")
    source = _open(config) if config.store else _open_files(config)
    files = _open(replace(config, store="", pki_dir=folder, cachedir=folder))
    _transfer(source, files, is_backup=True)


def _copy(config: MasterConfig, url: str) -> None:
    if not url:
        raise ArgumentError("Give a postgresql:// URL, or set `store` in the master's config")
    source = _open_files(config)
    try:
        with only_instance("master", config.cachedir, os.path.join(config.cachedir, "copy.pid")):
            _transfer(source, _open(replace(config, store=url)))
    except AlreadyRunningError as error:
        raise ArgumentError(
            f"{error}. Stop it first, or its later jobs would stay behind."
        ) from None


def _open_files(config: MasterConfig) -> Stores:
    if not os.path.exists(path := os.path.join(config.pki_dir, "keys.db")):
        raise ArgumentError(f"There is nothing to copy: {path} does not exist")
    return _open(replace(config, store=""))


def _open(config: MasterConfig) -> Stores:
    store = MasterStore.of(config)
    return KeyStore(config.pki_dir, store.shared).db, store.db


def _transfer(source: Stores, destination: Stores, is_backup: bool = False) -> None:
    counts = copy_stores(source, destination)
    if is_backup:
        destination[1].write("UPDATE identity SET epoch = ?", os.urandom(16).hex())
    # A store that is only moved is as good as the original. A restored one lacks later jobs.
    is_moved = not is_backup and Epochs(source[1]).is_at(FilePlace(source[1]))
    destination[1].write("UPDATE place SET files = ?, boot = ''", "" if is_moved else "a copy")
    destination[1].commit()
    for database in {*source, *destination}:
        database.close()
    print(
        f"Copied {counts['keys']} keys, {counts['jobs']} jobs and {counts['targets']} results "
        f"to {' and '.join(dict.fromkeys(database.name for database in destination))}"
    )
