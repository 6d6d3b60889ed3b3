"""What a minion asks of its master about its own key."""

from saltern.messages.base import Request


class RevokeKey(Request):
    """Delete the key of the minion that asks, within seconds. Answer: None."""
