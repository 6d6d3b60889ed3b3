"""Functions of the C library that Python does not offer."""

import ctypes
import os

LIBC = ctypes.CDLL(None, use_errno=True)


def call(name: str, *arguments: object, subject: str | None = None) -> int:
    """Call a function that fails by returning -1. The OSError then names `subject`."""
    result: int = getattr(LIBC, name)(*arguments)
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number), subject)
    return result
