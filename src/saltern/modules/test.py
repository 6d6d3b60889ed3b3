"""Functions for checking that a minion works."""

from saltern.registry import Context, execution


@execution("test.ping", pure=True)
def ping(ctx: Context) -> bool:
    """Answer True, to show that the minion is there.

    Example: salt '*' test.ping
    """
    return True
