"""What the devices of one process share."""

import fcntl
import hashlib
import os
import threading
from collections.abc import Collection

import zmq

from saltern import logs
from saltern.config.proxy import ProxyConfig
from saltern.daemon.lifecycle import AlreadyRunningError
from saltern.daemon.watched_files import essential_files
from saltern.link.socket_reader import Socket
from saltern.proxy.threads import Slots
from saltern.secrecy.redaction import Redactor


class Secrets:
    """Every device's passwords, kept out of the one log that they share."""

    def __init__(self) -> None:
        self._known: set[str] = set()
        self._redactors: list[Redactor] = []
        self._lock = threading.Lock()
        logs.censor(self._hide)

    def add(self, secrets: Collection[str]) -> None:
        with self._lock:
            if new := set(secrets) - self._known:
                self._known |= new
                self._redactors.append(Redactor(new))

    def _hide(self, text: str) -> str:
        for redactor in self._redactors:
            text = redactor.text(text)
        return text


class DeviceLocks:
    """Keeps two processes from serving one device. Each device is a locked byte of one file."""

    def __init__(self, folder: str) -> None:
        path = os.path.join(folder, ".devices.lock")
        self._file = os.open(path, os.O_CREAT | os.O_RDWR, 0o600)
        essential_files.add(path)

    def take(self, device: str) -> None:
        try:
            fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, _byte_of(device))
        except (BlockingIOError, PermissionError):
            raise AlreadyRunningError(f"Another salt-proxy on this host serves {device}") from None

    def release(self, device: str) -> None:
        fcntl.lockf(self._file, fcntl.LOCK_UN, 1, _byte_of(device))


class Shared:
    def __init__(self, config: ProxyConfig, context: zmq.Context[Socket]) -> None:
        self.zmq = context
        self.job_slots = Slots(config.proxy_max_concurrent)
        self.internal_slots = Slots(32)  # logins, checks, and jobs that need no device
        self.secrets = Secrets()
        self.device_locks = DeviceLocks(os.path.dirname(config.cachedir))


def _byte_of(device: str) -> int:
    return int.from_bytes(hashlib.sha256(device.encode()).digest()[:7])
