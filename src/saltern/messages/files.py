"""Requests for a master's file tree."""

from saltern.messages.base import Request


class TakeSnapshot(Request):
    """Ask for the tree as it is now."""


FileRequest = TakeSnapshot
