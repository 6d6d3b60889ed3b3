"""Calling an execution function."""

from typing import Any

from msgspec import Struct, structs

from saltern.host.files import digest_of
from saltern.host.found import Found
from saltern.ops.base import OpContext, Operation
from saltern.ops.contents import Contents, Digest
from saltern.ops.encoding import plain


class Call(Operation, frozen=True):
    """The function is found by name when it is applied, so `providers` and users' modules count."""

    function: str
    args: list[Any] = []
    kwargs: dict[str, Any] = {}
    sealed: Digest | None = None  # further keywords

    @classmethod
    def of(cls, function: str, /, *args: Any, **kwargs: Any) -> "Call":
        return cls(function, plain(args), plain(kwargs))

    def with_secrets(self, contents: Contents, /, **kwargs: Any) -> "Call":
        """Add keywords whose values must not stand in a plan."""
        return structs.replace(self, sealed=contents.seal(kwargs)) if kwargs else self

    def answering(self, value: Any) -> "Answer":
        """The expectation that this call, which only reads, still returns `value`."""
        return Answer(self, _digest(value))

    def apply(self, context: OpContext, expected: Found | None = None) -> Any:
        kwargs = self.kwargs | context.contents.unseal(self.sealed)
        return context.call(self.function, *self.args, **kwargs)


class Answer(Struct, frozen=True, tag=True):
    """What a function told a planner, by digest, since it may be secret."""

    call: Call
    digest: Digest

    def still_holds(self, context: OpContext) -> bool:
        return _digest(self.call.apply(context)) == self.digest


def _digest(value: Any) -> Digest:
    return digest_of([ascii(plain(value)).encode()])
