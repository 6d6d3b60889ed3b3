"""Keeping a minion's part of the mine up to date."""

from saltern.daemon.requests import Table
from saltern.minion.agent import Agent
from saltern.minion.service import Caller


def install(agent: Agent, table: Table[Caller]) -> None:
    pass
