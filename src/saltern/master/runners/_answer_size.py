"""Refusing an answer that would take too much memory, before it is decoded."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from saltern.errors import CommandError
from saltern.master.workers.node import master_config
from saltern.registry import Context

Item = TypeVar("Item")


def within_limit(
    ctx: Context, items: Iterable[Item], size_of: Callable[[Item], int], advice: str
) -> list[Item]:
    """Gather packed items, which take up to 16 times as much once decoded. One is never refused."""
    limit, gathered, size = master_config(ctx).max_runner_answer_mb, list[Item](), 0
    for item in items:
        size += size_of(item)
        if gathered and size > limit * 2**20:
            raise CommandError(f"The answer is over max_runner_answer_mb, {limit} MB; {advice}")
        gathered.append(item)
    return gathered
