"""Requests to list the minions that the master knows, and to drop what it has cached of them."""

from msgspec.structs import replace

from saltern.daemon.requests import Handlers
from saltern.daemon.turns import taking_turns
from saltern.master.access.operators import Operator
from saltern.master.fleet.directory import Directory
from saltern.messages.automation import Forget
from saltern.messages.hierarchy import Member
from saltern.messages.operator import ListPresence
from saltern.store.master import MasterStore


class InventoryRequests:
    def __init__(self, store: MasterStore, directory: Directory) -> None:
        self._store, self._directory = store, directory

    def handlers(self) -> Handlers[Operator]:
        return {ListPresence: self._list, Forget: self._forget}

    async def _list(self, _: Operator, request: ListPresence) -> list[Member]:
        directory, only = self._directory, request.only
        members = directory.members() if only is None else filter(None, map(directory.member, only))
        return [
            member if request.with_grains else replace(member, grains=b"")
            async for member in taking_turns(members)
        ]

    async def _forget(self, _: Operator, request: Forget) -> None:
        for minion in request.minions:
            for kind in request.kinds:
                if kind != "grains":
                    self._store.minions.set_fact(minion, kind, None)
                # A linked minion's grains are current, and it would not send them again.
                elif (member := self._directory.own(minion)) and not member.connected:
                    self._directory.update(replace(member, grains=b""))
        await self._store.db.committed()
