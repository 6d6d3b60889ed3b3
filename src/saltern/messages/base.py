"""What all messages have in common."""

from msgspec import Struct

PROTOCOL_VERSION = 1


class Message(Struct, tag=True, tag_field="type", omit_defaults=True):
    """The class name is the wire name. Unknown fields are ignored, so new ones need defaults."""


class Request(Message):
    """A message that gets exactly one answer."""
