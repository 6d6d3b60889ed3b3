"""What all messages have in common, and the envelopes of a request and its answer."""

from typing import ClassVar

from msgspec import Raw, Struct

from saltern import errors

PROTOCOL_VERSION = 1
MAX_MESSAGE_BYTES = 64 * 2**20


class Message(Struct, tag=True, tag_field="type", omit_defaults=True):
    """The class name is the wire name. Unknown fields are ignored, so new ones need defaults."""


class Request(Message):
    """A message that gets exactly one answer."""

    is_repeatable: ClassVar[bool] = True  # asking twice does no more than asking once


class Call(Message):
    """The request stays packed, so that one which this release lacks can still be answered."""

    number: int
    request: Raw


class Failure(Struct, omit_defaults=True):
    """An error on its way to the process that asked."""

    kind: str
    problems: list[str]

    @classmethod
    def of(cls, error: errors.SalternError) -> "Failure":
        problems = error.problems if isinstance(error, errors.ErrorList) else [str(error)]
        return cls(type(error).__name__, problems)

    def error(self) -> errors.SalternError:
        if self.kind == "PillarError":
            return errors.PillarError(self.problems)
        return _PLAIN_ERRORS.get(self.kind, errors.SalternError)("\n".join(self.problems))


_PLAIN_ERRORS: dict[str, type[errors.SalternError]] = {
    kind.__name__: kind
    for kind in (
        errors.ArgumentError,
        errors.CommandError,
        errors.DiskFullError,
        errors.LinkError,
        errors.NotLoggedInError,
        errors.NotPermittedError,
        errors.StoreError,
        errors.TargetError,
        errors.TooManyLoginsError,
        errors.TreeError,
    )
}


class Answer(Message):
    """`more` marks one part of a stream; the last answer to a call lacks it."""

    number: int
    value: Raw
    failure: Failure | None = None
    more: bool = False
