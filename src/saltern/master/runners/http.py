"""HTTP requests from the master, as for a reaction that calls a webhook."""

from typing import Any

from saltern.modules.http import query as module
from saltern.modules.http.sending import Request
from saltern.registry import Context, runner


@runner("http.query", effect="writes")
def query(
    ctx: Context, url: str, output: bool = True, *, request: Request, parts: module.Parts
) -> dict[str, Any]:
    """Send a request, with the arguments and the result of the execution function.

    Example: salt-run http.query https://chat.example.com/hook method=POST data='{"text": "hi"}'
    """
    result = module.query(ctx, url, request, parts)
    ctx.retcode = int("error" in result)
    return result
