"""The exchange on `ret_port`, before there is any trust. Nothing in it is authenticated."""

from typing import Annotated

from msgspec import Meta

from saltern.messages.base import Message

# A knock and its reply are each this byte, a two-byte length and a message.
MAGIC = b"S"
STOCK_SALT_MAGIC = b"\xff"
MAX_BYTES = 2048

PublicKey = Annotated[bytes, Meta(min_length=32, max_length=32)]


class Knock(Message):
    id: str
    key: PublicKey
    protocol: int


class DoorReply(Message):
    standing: str  # "accepted", "pending", "rejected", "denied", or "busy": try again later
    master_key: PublicKey
    link_port: Annotated[int, Meta(ge=1, le=65535)]
    protocol: int
    reason: str = ""
