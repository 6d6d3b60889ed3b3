"""Errors on their way between users' code and Saltern's."""

from collections.abc import Iterator
from contextlib import contextmanager

from saltern.compat.adapters.exceptions import (
    CommandExecutionError,
    SaltException,
    SaltInvocationError,
    SaltRenderError,
)
from saltern.compat.dunders import MissingFunctionError
from saltern.errors import (
    ArgumentError,
    CommandError,
    ErrorList,
    MissingKeyError,
    RenderError,
    SalternError,
    SourceError,
    describe_os_error,
)

# Marks the globals of users' code, and holds its runtime.
MARKER = "__saltern__"


class UserCodeError(SourceError, CommandError):
    """An exception left users' code."""


class _MissingKey(CommandExecutionError, KeyError):
    """Salt raises a KeyError here. Code that catches any failed call gets it too."""

    def __str__(self) -> str:
        return str(self.args[0])  # a KeyError would put quotes around it


def locate(error: BaseException, file: str, cache: str) -> UserCodeError:
    """Name the last line of users' code that an exception passed; `file` if it passed none.

    Copies in the folder `cache` are named as in the state tree, where they are edited.
    """
    from traceback import walk_tb

    line = None
    for frame, number in walk_tb(error.__traceback__):
        if MARKER in frame.f_globals:
            file, line = frame.f_code.co_filename, number
    if isinstance(error, SyntaxError) and error.filename and not error.filename.startswith("<"):
        file, line = error.filename, error.lineno
    if file.startswith(f"{cache}/"):
        file = "_" + file.removeprefix(f"{cache}/")
    return UserCodeError(_cause(error), file, line)


def _cause(error: BaseException) -> str:
    name = type(error).__name__
    if isinstance(error, SalternError | MissingFunctionError):
        return str(error) or name
    if isinstance(error, SyntaxError):
        return f"{name}: {error.msg}"
    text = describe_os_error(error) if isinstance(error, OSError) else str(error)
    return f"{name}: {text}" if text else name


@contextmanager
def as_salt_errors() -> Iterator[None]:
    """Raise Saltern's errors as the classes that users' code catches."""
    try:
        yield
    except (SaltException, ErrorList):
        raise
    except ArgumentError as error:
        raise SaltInvocationError(str(error)) from None
    except MissingKeyError as error:
        raise _MissingKey(str(error)) from None
    except RenderError as error:
        raise SaltRenderError(str(error)) from None
    except SalternError as error:
        raise CommandExecutionError(str(error)) from None
