"""Comparing package versions in a template."""

import operator

from saltern.errors import ArgumentError
from saltern.registry import Context, execution

_OPERATORS = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    "<>": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}


@execution("pkg_resource.version_compare", effect="reads")
def version_compare(
    ctx: Context, ver1: str, oper: str, ver2: str, ignore_epoch: bool = False
) -> bool:
    """Compare two versions by the rules of the host's package manager.

    Example: salt '*' pkg_resource.version_compare 1.9 '<' 1.10-2
    """
    if oper not in _OPERATORS:
        raise ArgumentError(f"'oper' must be one of {', '.join(_OPERATORS)}, not {oper!r}")
    order = ctx.call("pkg.version_cmp", ver1, ver2, ignore_epoch=ignore_epoch)
    return bool(_OPERATORS[oper](order, 0))
