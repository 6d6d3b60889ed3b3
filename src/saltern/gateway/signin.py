"""Authenticating stock nodes.

A sign-in proves nothing by itself: it only encrypts a session key to an accepted RSA key. A request
that is sealed with that session key, and is not a replay, comes from that key's id.
"""

import asyncio
import itertools
import os
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from saltern.errors import LinkError
from saltern.gateway import wire
from saltern.gateway.channel import Channel
from saltern.gateway.crypto import MasterKey, SharedKey, WrongKeyError, wrap
from saltern.link.keys import der_of
from saltern.link.pacing import RateLimit, clock
from saltern.link.rsa import load_public, public_der
from saltern.master.fleet.keyring import KeyRing
from saltern.messages.base import PROTOCOL_VERSION
from saltern.messages.door import Knock
from saltern.store.keys import KeyRecord

Nonce = Annotated[str, Meta(pattern=r"\A[0-9a-f]{32}\Z")]

# Replays are recognised by their MACs. A key is replaced once this many are stored.
REQUESTS_FOR_A_KEY = 4096
_MAC_BYTES_KEPT = 8
_KEY_LIFETIME = 86_400


class SignIn(Struct):
    cmd: Literal["_auth"]
    id: str
    pub: str
    nonce: Nonce
    token: Any = None  # a secret for this master to decrypt and send back
    enc_algo: str = "OAEP-SHA1"
    sig_algo: str = "PKCS1v15-SHA1"


class _Header(Struct):
    cmd: str
    id: str
    nonce: Nonce


class Node:
    """An accepted RSA key that has signed in since this master started."""

    def __init__(self, node_id: str, rsa_key: bytes) -> None:
        self.id, self.rsa_key = node_id, rsa_key
        self.address = ""  # of its latest request
        self.event_epoch, self.event_numbers = os.urandom(8).hex(), itertools.count(1)
        self.starting: set[str] = set()  # the roles whose start has yet to be announced
        self.pillarenv: list[str | None] = []  # of its first request for pillar
        self.peer_results: dict[str, dict[str, Any]] = {}  # by job, until it collects them
        self._renew()

    def session_key(self) -> SharedKey:
        """The same for every sign-in, as each of a minion's processes signs in by itself."""
        is_used_up = len(self._seen) >= REQUESTS_FOR_A_KEY * _MAC_BYTES_KEPT
        if is_used_up or clock() - self._since > _KEY_LIFETIME:
            self._renew()
        return self._key

    def check_not_replayed(self, sealed: bytes) -> None:
        if (mark := sealed[-_MAC_BYTES_KEPT:]) in self._seen:
            raise LinkError(f"it repeats a request of {self.id}")
        self._seen += mark

    def _renew(self) -> None:
        self._key, self._seen, self._since = SharedKey(), bytearray(), clock()


class NodeRequest(Struct, frozen=True):
    """A request whose sender is known."""

    node: Node
    command: str
    load: dict[str, Any]
    nonce: str
    key: SharedKey


class Authenticator:
    def __init__(
        self, keyring: KeyRing, master_key: MasterKey, channel: Channel, publish_port: int
    ) -> None:
        self._keyring, self._master_key, self._channel = keyring, master_key, channel
        self._publish_port = publish_port
        self._nodes: dict[str, Node] = {}
        self._sign_ins = RateLimit(per_second=200, burst=2000)
        self._one_at_a_time = asyncio.Semaphore()  # so sign-ins use one CPU core at most

    async def sign_in(self, load: Any, address: str) -> tuple[dict[str, bytes], bool]:
        """Give the reply, and whether the key is accepted."""
        request = wire.typed(load, SignIn)
        if not self._sign_ins.allows(address, clock()):
            raise LinkError("too many sign-ins come from this address")
        rsa_key = public_der(load_public(der_of(request.pub.encode())))
        knock = Knock(request.id, rsa_key, PROTOCOL_VERSION)
        standing, _ = await self._keyring.admit(knock, address)
        async with self._one_at_a_time:
            record = self._keyring.identify(rsa_key)
            if standing != "accepted" or not record:
                reply = {"ret": standing not in ("rejected", "denied")}  # true: try again
                return await asyncio.to_thread(self._signed, reply, request), False
            node = self._nodes.setdefault(record.id, Node(record.id, rsa_key))
            keys = (self._channel.key, self._channel.key_signature(), node.session_key())
            return await asyncio.to_thread(self._acceptance, request, rsa_key, *keys), True

    def identify(self, envelope: wire.Envelope, address: str) -> NodeRequest:
        sealed, node = envelope.sealed_load(), self._nodes.get(envelope.id)
        if node is None:
            raise WrongKeyError("it has not signed in")
        key = node.session_key()
        load = key.open(sealed)
        node.check_not_replayed(sealed)
        header = wire.typed(load, _Header)
        if header.id != node.id:
            raise LinkError(f"{node.id} speaks as {header.id!r:.80}")
        node.address = address
        return NodeRequest(node, header.cmd, load, header.nonce, key)

    def key_changed(self, old: KeyRecord | None, new: KeyRecord | None) -> None:
        if old and old.rsa_key and not (new and new.rsa_key == old.rsa_key):
            self._nodes.pop(old.id, None)
            self._channel.rotate_key()

    def _acceptance(
        self, request: SignIn, rsa_key: bytes, publish: SharedKey, proof: bytes, session: SharedKey
    ) -> dict[str, bytes]:
        secrets = {"aes": publish.text, "session": session.text}
        # If the token cannot be decrypted, the minion rightly reports a changed master key.
        if request.token and (
            token := self._master_key.unwrap(wire.as_bytes(request.token), request.enc_algo)
        ):
            secrets["token"] = token
        reply: dict[str, Any] = {
            name: wrap(secret, rsa_key, request.enc_algo) for name, secret in secrets.items()
        }
        reply |= {"enc": "pub", "pub_key": self._master_key.public_pem, "sig": proof}
        return self._signed(reply | {"publish_port": self._publish_port}, request)

    def _signed(self, reply: dict[str, Any], request: SignIn) -> dict[str, bytes]:
        load = wire.dumps(reply | {"nonce": request.nonce})
        return {"enc": b"clear", "load": load, "sig": self._master_key.sign(load, request.sig_algo)}
