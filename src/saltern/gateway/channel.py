"""The publish channel: jobs in Salt's form, sealed with the key that all stock nodes share."""

import asyncio
import itertools
import secrets
from collections.abc import Callable
from typing import Any

from saltern.gateway import wire
from saltern.gateway.crypto import MasterKey, SharedKey
from saltern.gateway.zmtp import Peer
from saltern.messages.jobs import Job, new_jid

_NAMES_IN_A_PUBLISH = 100  # a publish costs one signature, but all its readers get all names
_INTERNAL_JID_DIGITS = 19


def internal_job(function: str, *args: str) -> Job:
    """A job of the gateway's own, which no store records. Its id cannot be guessed."""
    jid = f"{new_jid()[:20]}_{secrets.randbelow(10**_INTERNAL_JID_DIGITS):0{_INTERNAL_JID_DIGITS}}"
    return Job(function, list(args), jid=jid, user="root")


def is_internal_job(jid: str) -> bool:
    return len(jid.partition("_")[2]) == _INTERNAL_JID_DIGITS


class Subscriber:
    """A connection to the publish port. `discovery` finds out which node it belongs to."""

    def __init__(self, peer: Peer, is_filtered: bool) -> None:
        self.peer = peer
        self._topic = [b"broadcast"] if is_filtered else []  # for `zmq_filtering`
        self.on_pong: Callable[[], None] = lambda: None
        self.on_close: Callable[[], None] = lambda: None

    def send(self, payload: bytes) -> None:
        self.peer.send(*self._topic, payload)

    def ping(self) -> None:
        """The peer's ZeroMQ answers by itself, so this tests the process and the path."""
        self.peer.command(b"PING", bytes(2))


class Channel:
    def __init__(self, master_key: MasterKey, signing_algorithm: str) -> None:
        self._master_key, self._algorithm = master_key, signing_algorithm
        self._serials = itertools.count(1)
        self._waiting: dict[str, tuple[Job, list[tuple[Subscriber, str]]]] = {}
        self.rotate_key()

    def rotate_key(self) -> None:
        """Each node signs in again when it next gets a publish that it cannot decrypt."""
        self.key, self._key_signature = SharedKey(), b""

    def key_signature(self) -> bytes:
        self._key_signature = self._key_signature or self._master_key.sign_key(self.key)
        return self._key_signature

    def to_minion(self, job: Job, subscriber: Subscriber, minion: str) -> None:
        """The minions that get a job in one turn of the loop share its publishes."""
        if not self._waiting:
            asyncio.get_running_loop().call_soon(self._flush)
        self._waiting.setdefault(job.jid, (job, []))[1].append((subscriber, minion))

    def to_site(self, job: Job, subscriber: Subscriber, minions: list[str]) -> None:
        """A syndic gets a publish of its own, since it passes the whole list of targets on."""
        subscriber.send(self._payload(job, minions, "list"))

    def to_all(self, job: Job, subscriber: Subscriber) -> None:
        subscriber.send(self._payload(job, "*", "glob"))

    def _flush(self) -> None:
        waiting, self._waiting = self._waiting, {}
        for job, recipients in waiting.values():
            for start in range(0, len(recipients), _NAMES_IN_A_PUBLISH):
                group = recipients[start : start + _NAMES_IN_A_PUBLISH]
                payload = self._payload(job, [minion for _, minion in group], "list")
                for subscriber, _ in group:
                    subscriber.send(payload)

    def _payload(self, job: Job, target: str | list[str], target_type: str) -> bytes:
        load: dict[str, Any] = {"fun": job.function, "arg": job.salt_arguments, "jid": job.jid}
        load |= {"tgt": target, "tgt_type": target_type, "ret": ",".join(job.returners)}
        load |= {"user": job.user, "serial": next(self._serials)}
        sealed = self.key.seal(load | ({"metadata": job.metadata} if job.metadata else {}))
        signed = {"sig": self._master_key.sign(sealed, self._algorithm)}
        return wire.dumps({"enc": "aes", "load": sealed, "sig_algo": self._algorithm} | signed)
