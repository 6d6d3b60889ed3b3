"""The state tree, a file at a time, as Salt's file client asks for it."""

import asyncio
import gzip
import os
import stat
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any, Literal

from msgspec import Meta

from saltern.config import MasterConfig
from saltern.master.fleet.sessions import Session
from saltern.messages.base import Request
from saltern.messages.files import PIECE_SIZE, Offset, Path, Saltenv
from saltern.messages.link import TREE_SETTINGS
from saltern.tree.backend import Backend, Found
from saltern.tree.lru_cache import LruCache
from saltern.tree.sources import StateTree
from saltern.tree.urls import normalize, unreadable

FileCommand = Literal[
    "_dir_list",
    "_file_envs",
    "_file_find",
    "_file_hash",
    "_file_hash_and_stat",
    "_file_list",
    "_file_list_emptydirs",
    "_master_opts",
    "_serve_file",
    "_symlink_list",
]

_THREADS = 4
_DIGESTS_KEPT = 50_000


class StockFileRequest(Request):
    """Answer: what Salt's master would give. It passes the gate, but never crosses a socket."""

    cmd: FileCommand
    saltenv: Saltenv | int | None = None
    path: Path = ""
    prefix: Path | None = None
    loc: Offset = 0
    gzip: Annotated[int, Meta(ge=0, le=9)] | None = None

    @property
    def env(self) -> str:
        return "base" if self.saltenv is None else str(self.saltenv)


class StockFiles:
    def __init__(self, config: MasterConfig) -> None:
        self._config, self._tree = config, StateTree(config)
        self._threads = ThreadPoolExecutor(_THREADS, "stock files")
        self._digests: LruCache[str] = LruCache(_DIGESTS_KEPT)

    def serve(self, _: Session, request: StockFileRequest) -> "asyncio.Future[Any]":
        return asyncio.get_running_loop().run_in_executor(self._threads, self.answer, request)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    def answer(self, request: StockFileRequest) -> Any:
        tree = self._tree.open()
        match request.cmd:
            case "_file_envs":
                return tree.environments()
            case "_master_opts":
                settings = {name: getattr(self._config, name) for name in TREE_SETTINGS}
                return settings | {"file_roots": {env: [] for env in tree.environments()}}
            case "_dir_list" | "_file_list" | "_file_list_emptydirs" | "_symlink_list":
                return _listing(tree, request)
        path = normalize(request.path.removeprefix("|")) or ""  # the bar escapes a "?" in a name
        found = tree.inspect(path, request.env) if path else None
        match request.cmd:
            case "_serve_file":
                return _piece(tree, path, request) if found else {"data": "", "dest": ""}
            case "_file_find" if found:
                return {"path": path, "rel": path, "stat": _status(found)}
            case "_file_find":
                return {"path": "", "rel": ""}
        digest = self._digest(tree, path, request.env, found) if found else ""
        return digest if request.cmd == "_file_hash" else [digest, found and _status(found)]

    def _digest(self, tree: Backend, path: str, saltenv: str, found: Found) -> dict[str, str]:
        if not (digest := self._digests.get(found.version)):
            has_settled = found.settles < time.time()
            digest = tree.digest(path, saltenv)
            if has_settled and tree.inspect(path, saltenv) == found:
                self._digests.add(found.version, digest)
        return {"hsum": digest, "hash_type": "sha256"}


def _listing(tree: Backend, request: StockFileRequest) -> list[str] | dict[str, str]:
    """Salt's prefix is plain text, not a folder: "web" lists "webapp.sls" too."""
    prefix = (request.prefix or "").strip("/")
    listing = tree.walk(os.path.dirname(prefix), request.env)
    if request.cmd == "_symlink_list":
        return {path: to for path, to in listing.links.items() if path.startswith(prefix)}
    if request.cmd == "_file_list":
        paths = listing.files
    elif request.cmd == "_dir_list":
        paths = [".", *listing.folders] if listing.files or listing.folders else []
    else:
        parents = set(map(os.path.dirname, listing.files + listing.folders))
        paths = [folder for folder in listing.folders if folder not in parents]
    return [path for path in paths if path.startswith(prefix)]


def _piece(tree: Backend, path: str, request: StockFileRequest) -> dict[str, Any]:
    try:
        with open(tree.local_path(path, request.env), "rb", buffering=0) as file:
            data = os.pread(file.fileno(), PIECE_SIZE, request.loc)
    except OSError as error:
        raise unreadable(path, request.env, error) from None
    if data and request.gzip:
        return {"data": gzip.compress(data, request.gzip), "dest": path, "gzip": request.gzip}
    return {"data": data, "dest": path}


def _status(found: Found) -> list[int]:
    """In the order of `os.stat`. A minion reads the mode, for `keep`."""
    return [stat.S_IFREG | found.mode, 0, 0, 1, 0, 0, found.size, 0, 0, 0]
