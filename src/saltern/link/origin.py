"""Which addresses a node uses to reach its master: the master's, and its own."""

import asyncio
import contextlib
import socket
from typing import Any

from msgspec import Struct

from saltern.config import MinionConfig
from saltern.errors import LinkError, socket_fault


class Route(Struct, frozen=True):
    ip: str  # the master's
    source: str = ""  # this node's, if it must use one


class Origin(Struct, frozen=True):
    prefers_ipv6: bool | None = None  # None leaves the order to the host's resolver
    address: str = ""
    interface: str = ""  # it wins over `address`, as in Salt

    @classmethod
    def of(cls, config: MinionConfig) -> "Origin":
        return cls(config.ipv6, config.source_address.strip("[]"), config.source_interface_name)

    async def connect(
        self, host: str, port: int, timeout: float
    ) -> tuple[asyncio.StreamReader, asyncio.StreamWriter, Route]:
        """Try each address for its share of `timeout`, so that a silent one hides no other."""
        *others, last = await self._routes(host)
        for route in others:
            with contextlib.suppress(OSError, LinkError):
                async with asyncio.timeout(timeout / (len(others) + 1)):
                    return *await self._open(route, port), route
        return *await self._open(last, port), last

    async def _open(
        self, route: Route, port: int
    ) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        local = (route.source, 0) if route.source else None
        try:
            return await asyncio.open_connection(route.ip, port, local_addr=local)
        except OSError as error:
            if not local:
                raise
            raise LinkError(f"{socket_fault(error)}, with {self}") from None

    async def _routes(self, host: str) -> list[Route]:
        ips = await _resolve(host)
        if self.prefers_ipv6 is not None:
            ips.sort(key=lambda ip: (":" in ip) != self.prefers_ipv6)
        if not self.interface and not self.address:
            return [Route(ip) for ip in ips]
        sources = self._sources()
        routes = [Route(ip, source) for ip in ips if (source := _source_for(ip, sources))]
        if not routes:
            raise LinkError(f"{self} has no address of the same kind as {', '.join(ips)}")
        return routes

    def __str__(self) -> str:
        if self.interface:
            return f"source_interface_name {self.interface}"
        return f"source_address {self.address}"

    def _sources(self) -> list[str]:
        """Read at each attempt, since an interface may get its address after the daemon starts."""
        if not self.interface:
            try:
                return _numeric(self.address)
            except socket.gaierror:
                raise LinkError(f"{self} is not an IP address") from None
        import psutil

        if (assigned := psutil.net_if_addrs().get(self.interface)) is None:
            raise LinkError(f"{self} is not an interface of this host")
        families = socket.AF_INET, socket.AF_INET6
        return [each.address for each in assigned if each.family in families]


def _source_for(ip: str, sources: list[str]) -> str | None:
    """It must be of the same family, and link-local (with a %scope) only if `ip` is."""
    kind = ":" in ip, "%" in ip
    return next((source for source in sources if (":" in source, "%" in source) == kind), None)


async def _resolve(host: str) -> list[str]:
    try:
        return _numeric(host)  # this needs no thread
    except socket.gaierror:
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
        return list(dict.fromkeys(_text(each[4]) for each in found))


def _numeric(host: str) -> list[str]:
    found = socket.getaddrinfo(host.encode(), None, 0, socket.SOCK_STREAM, 0, socket.AI_NUMERICHOST)
    return [_text(each[4]) for each in found]


def _text(address: Any) -> str:
    return socket.getnameinfo(address, socket.NI_NUMERICHOST | socket.NI_NUMERICSERV)[0]
