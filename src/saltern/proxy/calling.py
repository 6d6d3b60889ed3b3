"""`salt-call --proxyid`: running a function in the proxy that holds a device's connection."""

import contextlib
import glob
import hashlib
import os

from saltern.client.channel import Channel
from saltern.config import MinionConfig
from saltern.errors import LinkError, NotPermittedError
from saltern.messages.jobs import Job, Result
from saltern.messages.local import CallDevice
from saltern.registry.running import Returned


def socket_path(config: MinionConfig) -> str:
    """One for each process, beside its devices' folders. An id can be too long to name it."""
    digest = hashlib.sha256(config.id.encode()).hexdigest()[:16]
    return os.path.join(os.path.dirname(config.cachedir), f".{digest}.sock")


def call_device(config: MinionConfig, job: Job, record: bool) -> Returned:
    folder = os.path.dirname(config.cachedir)
    if os.path.isdir(folder) and not os.access(folder, os.R_OK | os.X_OK):
        raise NotPermittedError(f"Permission denied on {folder}. Run this as the proxy's user.")
    for name in glob.glob(".*.sock", root_dir=folder):
        try:
            channel = Channel.connect(os.path.join(folder, name), "proxy")
        except ConnectionRefusedError:  # left by a proxy that has stopped
            continue
        with contextlib.closing(channel):
            if result := channel.ask(CallDevice(config.id, job, record), Result | None):
                return Returned(
                    result.shown(), result.retcode or int(not result.ok), outputter=result.outputter
                )
    raise LinkError(f"No salt-proxy on this host serves {config.id}")
