"""Grouping minions by what a function gives on them."""

from difflib import unified_diff
from typing import Any, Literal

from saltern.master.runners.salt import execute
from saltern.registry import Context, runner


@runner("survey.hash", effect="writes")
def hash_(
    ctx: Context,
    tgt: Any,
    fun: str,
    *args: Any,
    survey_sort: Literal["up", "down"] = "down",
    tgt_type: str = "compound",
    **kwargs: Any,
) -> list[dict[str, Any]]:
    """Run a function, and list each distinct result with its minions, the largest group first.

    Example: salt-run survey.hash '*' file.get_hash /etc/resolv.conf survey_sort=up
    """
    answers = execute(ctx, tgt, fun, list(args), tgt_type=tgt_type, kwarg=kwargs)
    pools: dict[str, list[str]] = {}
    for minion in sorted(answers):
        pools.setdefault(str(answers[minion]), []).append(minion)
    ranked = sorted(pools.items(), key=lambda pool: len(pool[1]), reverse=survey_sort == "down")
    return [{"pool": minions, "result": result} for result, minions in ranked]


@runner("survey.diff", effect="writes")
def diff(ctx: Context, tgt: Any, fun: str, *args: Any, **kwargs: Any) -> list[dict[str, Any]]:
    """As `survey.hash`, and give each later group its `diff` from the first one's result.

    Example: salt-run survey.diff '*' file.read /etc/resolv.conf
    """
    pools = hash_(ctx, tgt, fun, *args, **kwargs)
    for each in pools[1:]:
        old, new = pools[0]["result"].splitlines(), each["result"].splitlines()
        names = pools[0]["pool"][0], each["pool"][0]
        each["diff"] = "\n".join(unified_diff(old, new, *names, n=0, lineterm=""))
    return pools
