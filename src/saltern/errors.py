"""Every failure that Saltern expects, named by its cause.

The text of an error is written for an operator. Job, state and command boundaries turn a
`SalternError` into a result or one line; anything else that reaches them is a bug.
"""

from collections.abc import Iterable, Sequence
from typing import Any


class SalternError(Exception):
    """An expected failure."""

    retcode = 1


class ConfigError(SalternError):
    """A config file cannot be read, or holds a bad value."""

    retcode = 2


class ArgumentError(SalternError):
    """A function or command was given arguments that it cannot use."""


class UnknownFunctionError(SalternError):
    """No such function exists here, or its module failed to load."""

    retcode = 255


class CommandError(SalternError):
    """A function could not do its work on this host."""


class MissingKeyError(CommandError):
    """Pillar lacks a key that has no default."""


class ConflictError(CommandError):
    """The host is no longer as it was when a change was planned, so the change was not made."""


class StateError(SalternError):
    """A state failed. `changes` holds whatever it did change on the way."""

    def __init__(self, message: str, changes: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.changes = changes or {}


class TargetError(SalternError):
    """A target expression is malformed."""


class TimeLimitError(SalternError):
    """A match or a look-up passed its time limit, so its answer is not known."""


class TreeError(SalternError):
    """A file of a state or pillar tree is missing, unreadable or out of bounds."""


class LinkError(SalternError):
    """A daemon cannot be reached, or broke the protocol."""


class NotPermittedError(SalternError):
    """The caller may not do this."""


class NotLoggedInError(NotPermittedError):
    """A password is wrong, or a token is missing or no longer good."""


class TooManyLoginsError(NotPermittedError):
    """The caller must wait before it tries another password."""


class StoreError(SalternError):
    """A database cannot be opened or written."""


class DiskFullError(StoreError):
    """A database's disk has no room for what was written."""


class RestartError(SalternError):
    """A daemon can go on only by starting afresh, which it then does."""

    def __init__(self, reason: str, command: list[str] | None = None) -> None:
        super().__init__(reason)
        self.command = command  # to run in place of its own


class SourceError(SalternError):
    """A fault at a known place in a file that a user wrote.

    `cause` and `source` may quote secrets; `place` never does.
    """

    def __init__(
        self, cause: str, file: str, line: int | None = None, source: str | None = None
    ) -> None:
        super().__init__(cause)
        self.cause, self.file, self.line, self.source = cause, file, line, source

    @property
    def place(self) -> str:
        return f"{self.file}, line {self.line}" if self.line else self.file

    def __str__(self) -> str:
        if self.line and self.source:
            return f"{self.place}: {self.cause}\n{excerpt(self.source, self.line)}"
        return f"{self.place}: {self.cause}"


class YamlError(SourceError):
    """Text is not valid in Salt's dialect of YAML."""


class RenderError(SourceError):
    """A template or a renderer failed."""


class ErrorList(SalternError):
    """Several faults found in one pass. A function's result is then the list, as in Salt."""

    def __init__(self, problems: Sequence[str]) -> None:
        super().__init__("\n".join(problems))
        self.problems = list(problems)


class CompileError(ErrorList):
    """A state tree does not compile."""


class PillarError(ErrorList):
    """A minion's pillar is incomplete, so it has none.

    `problems` may go to the minion. `detail` can quote secrets, and stays where it was rendered.
    """

    retcode = 5

    def __init__(self, problems: Sequence[str], detail: str = "") -> None:
        super().__init__(problems)
        self.detail = detail


class IncompleteGrainsError(PillarError):
    """Collecting grains failed, so pillar and states would be chosen wrongly."""

    def __init__(self, cause: str) -> None:
        super().__init__([incomplete_grains(cause)])


def incomplete_grains(cause: str) -> str:
    return f"Grains are incomplete, so this minion gets no pillar and runs no states. {cause}"


def excerpt(source: str, line: int, around: int = 2) -> str:
    """Show the numbered lines around `line`, with that one marked."""
    first = max(1, line - around)
    lines = source.split("\n")[first - 1 : line + around]
    return "\n".join(
        f"{'>' if number == line else ' '} {number:4} | {text[:200]}".rstrip()
        for number, text in enumerate(lines, first)
    )


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Suggest the nearest known name as a sentence to append; "" if none is near."""
    import difflib

    nearest = difflib.get_close_matches(name, list(known), n=1, cutoff=0.7)
    return f" Did you mean '{nearest[0]}'?" if nearest else ""


def how_to_install(extra: str) -> str:
    """Saltern is not on PyPI, where its name could bring someone else's package."""
    import os
    import sys

    # The whole path, since the `salt-pip` on PATH may be Salt's.
    salt_pip = os.path.join(os.path.dirname(sys.base_prefix), "bin", "salt-pip")
    if __file__.startswith(sys.base_prefix + os.sep) and os.path.exists(salt_pip):
        return f"run {salt_pip} install 'saltern[{extra}]'"
    return f"run pip install '.[{extra}]' in Saltern's source folder"


def socket_fault(error: OSError) -> str:
    """The system's words for a failed connect or bind, without Python's additions."""
    import os

    return os.strerror(error.errno) if error.errno and error.errno > 0 else describe_os_error(error)


def is_out_of_descriptors(error: BaseException | None) -> bool:
    import errno

    return getattr(error, "errno", None) in (errno.EMFILE, errno.ENFILE)


def describe_os_error(error: OSError) -> str:
    """Word an OSError without Python's "[Errno 13]" prefix."""
    reason = error.strerror or str(error) or type(error).__name__
    return f"{error.filename}: {reason}" if error.filename else reason
