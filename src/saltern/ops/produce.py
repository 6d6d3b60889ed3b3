"""Making content that must not be made while planning, such as a key or a signed certificate."""

from saltern.errors import CommandError
from saltern.host.found import Found
from saltern.ops.base import OpContext, Operation
from saltern.ops.call import Call
from saltern.ops.contents import Digest


class Produce(Operation, frozen=True):
    """What `call` returns becomes the content that later operations know as `content`."""

    call: Call
    content: Digest

    def apply(self, context: OpContext, expected: Found | None) -> None:
        value = self.call.apply(context)
        if not value or not isinstance(value, str | bytes):
            raise CommandError(f"{self.call.function} returned no content")
        context.contents.add(value.encode() if isinstance(value, str) else value, self.content)
