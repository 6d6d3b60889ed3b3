"""The controller's tree, which is hashed once for all hosts."""

import contextlib
import glob
import os

from saltern.client.ssh import SshRun
from saltern.config import MasterConfig
from saltern.errors import SalternError
from saltern.messages.files import TakeSnapshot
from saltern.modules.saltutil.copying import MINION_KINDS
from saltern.ssh.protocol import RAW
from saltern.tree.server import TreeServer

_servers: dict[str, TreeServer] = {}  # by job id


def server_of(run: SshRun) -> TreeServer:
    if run.job.jid not in _servers:
        _servers[run.job.jid] = TreeServer(run.config)
    return _servers[run.job.jid]


def read_ahead(run: SshRun) -> None:
    """Hash the files now if hosts will ask for them, so that a later snapshot need only look."""
    function = run.job.function
    # Hosts' processes must not share an open git repository.
    if function == RAW or run.config.gitfs_remotes or run.job.jid in _servers:
        return
    if function.startswith("state.") or may_have_extensions(run.config):
        with contextlib.suppress(SalternError, OSError):  # each host that asks is told
            server_of(run).answer(TakeSnapshot())


def may_have_extensions(config: MasterConfig) -> bool:
    """A quick check, so that most jobs need no snapshot of the tree."""
    roots = [root for roots in config.file_roots.values() for root in roots]
    return bool(config.gitfs_remotes) or any(
        glob.has_magic(root) or "__env__" in root or os.path.isdir(f"{root}/_{kind}")
        for root in roots
        for kind in MINION_KINDS
    )
