"""The exchange on `ret_port`, before there is any trust. Nothing in it is authenticated."""

from typing import Annotated

from msgspec import Meta, Struct

from saltern.messages.base import Message

# A knock and its reply are each this byte, a two-byte length and a message.
MAGIC = b"S"
STOCK_SALT_MAGIC = b"\xff"
MAX_BYTES = 4096

PublicKey = Annotated[bytes, Meta(min_length=32, max_length=32)]


# The standing of a key that an RSA key on record has yet to vouch for: knock again with `proof`.
UNPROVEN = "unproven"


class Knock(Message):
    id: str
    key: PublicKey
    protocol: int
    rsa_key: bytes = b""  # the public key that it had under Salt, as DER
    proof: bytes = b""  # that key's signature on `link.salt_keys.node_statement`


class Endorsement(Struct):
    """The master's RSA key from Salt, and its signature on `link.salt_keys.master_statement`."""

    rsa_key: bytes
    signature: bytes


class DoorReply(Message):
    standing: str  # "accepted", "pending", "rejected", "denied", or "busy": try again later
    master_key: PublicKey
    link_port: Annotated[int, Meta(ge=1, le=65535)]
    protocol: int
    reason: str = ""
    endorsement: Endorsement | None = None
    has_gateway: bool = False  # then `publish_port` is for stock minions, whatever a node's says
