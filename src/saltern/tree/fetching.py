"""The program that fetches git remotes, each in a process that ends itself at a deadline.

`repository.start_fetches` runs it, and gives it each copy's lock. Nobody has to wait for it.
"""

import glob
import os
import re
import select
import shutil
import signal
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, wait
from typing import Any

import msgspec
from dulwich.client import SSHGitClient, get_transport_and_path
from dulwich.config import apply_instead_of
from dulwich.object_store import peel_sha
from dulwich.objects import ObjectID
from dulwich.refs import DictRefsContainer
from dulwich.repo import Repo

from saltern.errors import TreeError
from saltern.tree.git_config import http_pool, read_git_config, ssh_command
from saltern.tree.repository import FetchOrder, Refs, Repository
from saltern.tree.urls import is_text

SILENCE_SECONDS = 60
MAX_PACKS = 100

_STAGGER_SECONDS = 0.5  # between starts, so that many remotes do not all unpack at once


def main() -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    orders = msgspec.json.decode(sys.stdin.buffer.read(), type=list[FetchOrder])
    while orders:
        order = orders.pop(0)
        if (child := os.fork()) == 0:
            os.setpgid(0, 0)
            try:
                for other in orders:
                    os.close(other.lock)
                _carry_out(order)
            finally:
                os.killpg(0, signal.SIGKILL)  # with ssh, and a thread that may be stuck
        os.close(order.lock)
        until = time.monotonic() + _STAGGER_SECONDS
        while orders and time.monotonic() < until and not os.waitpid(child, os.WNOHANG)[0]:
            time.sleep(0.01)


def _carry_out(order: FetchOrder) -> None:
    os.utime(order.lock)  # when the fetch began
    os.set_inheritable(order.lock, False)
    copy, outcome = Repository(order.url, order.cachedir, order.credentials), Future[Refs]()
    old = copy.stored_refs()

    def attempt() -> None:
        try:
            outcome.set_result(fetch(copy, old))
        except Exception as error:  # noqa: BLE001 - dulwich's transports share no base class
            outcome.set_exception(error)

    threading.Thread(target=attempt, daemon=True).start()
    deadline = time.monotonic() + order.time_limit
    lifeline = select.poll()
    if order.lifeline is not None:
        lifeline.register(order.lifeline, select.POLLIN)
    while not wait([outcome], 0.2).done and time.monotonic() < deadline:
        if lifeline.poll(0):
            return
    if not outcome.done():
        copy.record_failure(old, TreeError(f"it took longer than {order.time_limit:g} s"))
    elif error := outcome.exception():
        copy.record_failure(old, error)
    else:
        copy.record(outcome.result())


def fetch(copy: Repository, old: Refs) -> Refs:
    client, path = _client(copy)
    # dulwich asks for version 2 with ssh's SetEnv, which OpenSSH refuses before 7.8.
    version = 0 if isinstance(client, SSHGitClient) else None
    _prepare(copy)
    with copy.open() as repo:
        # Only what a whole fetch brought is known to be here with all that it refers to.
        have = {oid.encode() for oid in (*old.branches.values(), *old.tags.values())}
        have = {oid for oid in have if oid in repo.object_store}
        heads: dict[Any, Any] = {b"refs/heads/" + oid: oid for oid in have}
        repo.refs = DictRefsContainer(heads)

        def wants(offered: dict[bytes, bytes], depth: int | None = None) -> list[bytes]:
            oids = {oid for _, _, oid in _branches_and_tags(offered)} - have
            return [oid for oid in oids if not _is_tag_of(repo, oid, have)]

        new = Refs(fetched=True)
        fetched = client.fetch(path, repo, wants, protocol_version=version)
        for kind, name, oid in _branches_and_tags(fetched.refs):
            commit = peel_sha(repo.object_store, ObjectID(oid))[1]
            if commit.type_name == b"commit":
                (new.branches if kind == "heads" else new.tags)[name] = commit.id.decode()
        if len(repo.object_store.packs) > MAX_PACKS:
            repo.object_store.repack()
    return new


def _prepare(copy: Repository) -> None:
    """Make the repository, and clear away what a killed fetch left in it."""

    path = f"{copy.folder}/repo"
    if not os.path.isdir(path):
        shutil.rmtree(f"{path}.new", ignore_errors=True)
        Repo.init_bare(f"{path}.new", mkdir=True).close()
        os.rename(f"{path}.new", path)
    for pattern in ("objects/tmp*", "objects/pack/tmp*", "objects/pack/*.lock"):
        for leftover in glob.glob(pattern, root_dir=path):
            os.unlink(f"{path}/{leftover}")


def _client(copy: Repository) -> tuple[Any, str]:
    given, config = copy.credentials, read_git_config()
    url = apply_instead_of(config, copy.url)
    if given.password and url.startswith("http://") and not given.insecure_auth:
        raise TreeError("its password would travel in the clear. Use https, or insecure_auth")
    is_http = url.startswith(("http://", "https://"))
    return get_transport_and_path(
        copy.url,
        config=config,
        username=(is_http and given.user) or None,
        password=(is_http and given.password) or None,
        key_filename=given.privkey or None,
        ssh_command=ssh_command(config),
        pool_manager=http_pool(config, url, given.ssl_verify, SILENCE_SECONDS, given.proxy)
        if is_http
        else None,
        timeout=SILENCE_SECONDS,
    )


def _branches_and_tags(refs: dict[bytes, bytes]) -> Iterator[tuple[str, str, bytes]]:
    for ref, oid in sorted(refs.items()):
        named = re.fullmatch(r"refs/(heads|tags)/([^^]+)", ref.decode(errors="surrogateescape"))
        if named and oid and is_text(named[2]):
            yield named[1], named[2], oid


def _is_tag_of(repo: Any, oid: bytes, commits: set[bytes]) -> bool:
    """Whether `oid` is an annotated tag that is here already, with its commit."""
    tag = repo.object_store[oid] if oid in repo.object_store else None  # noqa: SIM401 - no `get`
    return tag is not None and tag.type_name == b"tag" and tag.object[1] in commits


if __name__ == "__main__":
    main()
