"""`salt.version` and `salt.utils.versions`."""

import operator
from collections.abc import Callable
from functools import total_ordering
from typing import Any

from saltern import SALT_VERSION
from saltern.dialect.versions import version_key
from saltern.logs import Log

log = Log(__name__)

VERSION = ".".join(map(str, SALT_VERSION))
_OPERATORS = {"<": "lt", "<=": "le", "==": "eq", "!=": "ne", ">=": "ge", ">": "gt"}


@total_ordering
class Version:
    """Compares loosely, with another or with text."""

    def __init__(self, vstring: object) -> None:
        self.vstring = str(vstring)
        self.version = [part for _, part in version_key(self.vstring)]

    def __str__(self) -> str:
        return self.vstring

    def __hash__(self) -> int:
        return hash(version_key(self.vstring))

    def __eq__(self, other: object) -> bool:
        return version_key(self.vstring) == version_key(str(other))

    def __lt__(self, other: object) -> bool:
        return version_key(self.vstring) < version_key(str(other))


def version_cmp(pkg1: object, pkg2: object, ignore_epoch: bool = False) -> int:
    one, other = (Version(str(v).split(":", 1)[-1] if ignore_epoch else v) for v in (pkg1, pkg2))
    return (one > other) - (one < other)


def compare(
    ver1: object = "",
    oper: str = "==",
    ver2: object = "",
    cmp_func: Callable[..., int | None] | None = None,
    ignore_epoch: bool = False,
) -> bool:
    order = (cmp_func or version_cmp)(ver1, ver2, ignore_epoch=ignore_epoch)
    if order is None or oper not in _OPERATORS:
        return False
    return bool(getattr(operator, _OPERATORS[oper])(order, 0))


def warn_until(version: object, message: str, **_: Any) -> None:
    """Log a deprecation. In Salt, one that is overdue raises."""
    log.warning("%s", message.replace("{version}", str(version)).replace("{date}", str(version)))
