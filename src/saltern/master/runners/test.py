"""Runners for trying out reactors, schedules and orchestrations."""

import time
from typing import Any

from saltern.registry import Context, runner


@runner("test.arg", "test.raw_arg", effect="data")
def arg(ctx: Context, *args: Any, **kwargs: Any) -> dict[str, Any]:
    """Give the arguments back as they were understood.

    Example: salt-run test.arg 1 two three=3
    """
    return {"args": list(args), "kwargs": kwargs}


@runner("test.sleep", effect="reads")
def sleep(ctx: Context, s_time: float = 10) -> bool:
    """Wait for that many seconds.

    Example: salt-run test.sleep 5
    """
    time.sleep(max(s_time, 0))
    return True


@runner("test.stdout_print", effect="reads")
def stdout_print(ctx: Context) -> str:
    """Print one word and return another.

    Example: salt-run test.stdout_print
    """
    print("foo")
    return "bar"


@runner("test.get_opts", effect="data")
def get_opts(ctx: Context) -> dict[str, Any]:
    """Give the master's settings, defaults included.

    Example: salt-run test.get_opts
    """
    return ctx.opts


@runner("test.metasyntactic", effect="data")
def metasyntactic(ctx: Context, locality: str = "us") -> list[str] | None:
    """Give the placeholder names of `us` or `uk`, as a list to loop over.

    Example: salt-run test.metasyntactic uk
    """
    names = {
        "us": "foo bar baz qux quux quuz corge grault garply waldo fred plugh xyzzy thud",
        "uk": "wibble wobble wubble flob",
    }
    return names[locality].split() if locality in names else None
