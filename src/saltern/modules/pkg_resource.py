"""Comparing package versions in a template."""

import operator
from typing import Any

from saltern.errors import ArgumentError
from saltern.modules.pkg import query
from saltern.modules.pkg.interface import Options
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


@execution("pkg_resource.version", effect="reads")
def version(ctx: Context, *names: Any, versions_as_list: bool = False) -> Any:
    """As `pkg.version`, also where a user's module supplies only `pkg.list_pkgs`.

    Example: salt '*' pkg_resource.version openssl
    """
    return query.version(ctx, *names, versions_as_list=versions_as_list, options=Options())
