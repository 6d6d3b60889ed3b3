"""Execution functions for a range of a file's bytes, which leave the rest unread."""

import os
from typing import Any

from saltern.errors import ArgumentError
from saltern.ops import Truncate
from saltern.registry import Context, execution


@execution("file.seek_read", effect="reads")
def seek_read(ctx: Context, path: str, size: int, offset: int) -> bytes:
    """Give up to `size` bytes of a file, from `offset` on.

    Example: salt '*' file.seek_read /var/log/syslog 4096 0
    """
    _require_not_negative(size=size, offset=offset)
    with open(os.path.expanduser(path), "rb") as file:
        file.seek(offset)
        return file.read(size)


@execution("file.seek_write", effect="writes")
def seek_write(ctx: Context, path: str, data: Any, offset: int) -> int:
    """Overwrite a file's bytes from `offset` on, and say how many. This is not journalled.

    Example: salt '*' file.seek_write /srv/disk.img 'label' 4096
    """
    _require_not_negative(offset=offset)
    real = os.path.realpath(os.path.expanduser(path))
    with ctx.applier.hold(real), open(real, "r+b") as file:
        file.seek(offset)
        count = file.write(data if isinstance(data, bytes) else str(data).encode())
        file.flush()
        os.fsync(file)
    return count


@execution("file.truncate", effect="writes")
def truncate(ctx: Context, path: str, length: int) -> None:
    """Cut a file off at `length` bytes, or fill it up to that with zeros.

    Example: salt '*' file.truncate /var/log/app.log 0
    """
    _require_not_negative(length=length)
    ctx.applier.apply(Truncate(os.path.realpath(os.path.expanduser(path)), length))


def _require_not_negative(**numbers: int) -> None:
    for name, number in numbers.items():
        if number < 0:
            raise ArgumentError(f"'{name}' cannot be negative")
