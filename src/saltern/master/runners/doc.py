"""The documentation of functions, as this master has them."""

from typing import Any

from saltern.messages.automation import WHEEL
from saltern.registry import Context, runner


@runner("doc.runner", effect="reads")
def runners(ctx: Context) -> Any:
    """Give the documentation of every runner function.

    Example: salt-run doc.runner
    """
    return ctx.call("sys.runner_doc")


@runner("doc.wheel", effect="reads")
def wheel(ctx: Context) -> Any:
    """Give the documentation of every wheel function.

    Example: salt-run doc.wheel
    """
    return ctx.call("sys.runner_doc", *WHEEL)


@runner("doc.execution", effect="reads")
def execution(ctx: Context) -> Any:
    """Give the documentation of every execution function, without asking any minion.

    Example: salt-run doc.execution
    """
    return ctx.call("sys.doc")
