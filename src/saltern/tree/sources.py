"""The state tree that a config describes."""

from typing import TYPE_CHECKING

from saltern.config import Config, MasterConfig
from saltern.errors import ConfigError, TreeError
from saltern.registry.services import Files
from saltern.tree.backend import Backend, Layers
from saltern.tree.roots import Roots

if TYPE_CHECKING:
    from saltern.tree.gitfs import GitRemote, Remote
    from saltern.tree.repository import Repository

_BACKENDS = {"roots": "roots", "git": "gitfs", "gitfs": "gitfs"}


class StateTree:
    """Opens the `fileserver_backend`s, and reuses what it has read of git until that moves.

    Git remotes are fetched if they never were, or longer than `max_age` seconds ago.
    """

    def __init__(self, config: Config, max_age: float | None = None) -> None:
        self._config, self._max_age = config, max_age
        self._backends = _backends(config)
        self._remotes = _remotes(config)
        self._git: dict[int, GitRemote] = {}

    def open(self) -> Backend:
        layers: list[Backend] = []
        for backend in self._backends:
            if backend == "roots" and isinstance(self._config, MasterConfig):
                from saltern.tree.private import ServedRoots

                layers.append(ServedRoots(self._config))
            elif backend == "roots":
                layers.append(Roots(self._config.file_roots, self._config))
            else:
                layers += map(self._open_remote, range(len(self._remotes)))
        return layers[0] if len(layers) == 1 else Layers(layers)

    def _open_remote(self, index: int) -> Backend:
        from saltern.tree.gitfs import GitRemote

        opened = self._git.get(index)
        if not opened or not opened.is_current():
            opened = self._git[index] = GitRemote(self._remotes[index], self._config, self._max_age)
        return opened


def open_state_tree(config: Config) -> Files:
    """The tree for one job on this host."""
    return StateTree(config, config.gitfs_update_interval).open()


def update_remotes(config: Config) -> list[str]:
    """Fetch every git remote, and return a line for each that failed and keeps its old commits."""
    from concurrent.futures import ThreadPoolExecutor

    def update(copy: "Repository") -> str:
        try:
            return copy.update()
        except TreeError as error:
            return str(error)

    with ThreadPoolExecutor(8) as threads:
        return list(filter(None, threads.map(update, gitfs_repositories(config))))


def gitfs_repositories(config: Config) -> "list[Repository]":
    if not (remotes := _remotes(config)):
        return []
    from saltern.tree.repository import Repository

    by_url = {remote.url: remote.credentials for remote in remotes}
    return [Repository(url, config.cachedir, credentials) for url, credentials in by_url.items()]


def _backends(config: Config) -> list[str]:
    for name in config.fileserver_backend:
        if name not in _BACKENDS:
            raise ConfigError(f"fileserver_backend: Saltern has roots and gitfs, but not '{name}'")
    return list(dict.fromkeys(_BACKENDS[name] for name in config.fileserver_backend))


def _remotes(config: Config) -> "list[Remote]":
    if not config.gitfs_remotes or "gitfs" not in _backends(config):
        return []
    from saltern.tree.gitfs import parse_remotes

    return parse_remotes(config)
