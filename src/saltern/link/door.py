"""The door: one short exchange in which a node offers its key and learns if it is accepted."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from msgspec.structs import replace

from saltern.errors import LinkError, SalternError, socket_fault
from saltern.link.address import peer_ip
from saltern.link.origin import Origin, Route
from saltern.logs import Log, Throttled
from saltern.messages.base import Message
from saltern.messages.codec import pack, unpack
from saltern.messages.door import MAGIC, MAX_BYTES, STOCK_SALT_MAGIC, DoorReply, Knock

log = Log(__name__)

PATIENCE = 10.0
MAX_VISITORS = 4096
MAX_VISITORS_FROM_ONE_ADDRESS = 1024

# Takes over a connection whose first byte, now read, was stock Salt's.
Handover = Callable[[asyncio.StreamReader, asyncio.StreamWriter], None]


class StockSaltError(LinkError):
    """The peer speaks Salt's own protocol."""


async def knock(
    host: str, port: int, offer: Knock, origin: Origin | None = None
) -> tuple[DoorReply, Route]:
    """Return the master's reply, and the addresses between which it came."""
    try:
        async with asyncio.timeout(PATIENCE):
            reader, writer, route = await (origin or Origin()).connect(host, port, PATIENCE)
            try:
                writer.write(_frame(offer))
                return await _read(reader, DoorReply), route
            finally:
                writer.close()
    except TimeoutError:
        raise LinkError(f"no answer within {PATIENCE:.0f} s") from None
    except asyncio.IncompleteReadError:
        raise LinkError("it hung up") from None
    except UnicodeError:
        raise LinkError("that is not a host name") from None
    except OSError as error:
        raise LinkError(socket_fault(error)) from None


class Door:
    def __init__(
        self, admit: Callable[[Knock, str], Awaitable[DoorReply]], gateway: Handover | None = None
    ) -> None:
        self._admit, self._gateway = admit, gateway
        self._visitors: dict[str, int] = {}
        self._total = 0
        self._complaints = Throttled(log)
        self._stock_minions = Throttled(log, interval=86_400)

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        address = peer_ip((writer.get_extra_info("peername") or ("?",))[0])
        is_handed_over = False
        self._total += 1
        self._visitors[address] = self._visitors.get(address, 0) + 1
        try:
            crowded = self._visitors[address] > MAX_VISITORS_FROM_ONE_ADDRESS
            if not crowded and self._total <= MAX_VISITORS:
                async with asyncio.timeout(PATIENCE):
                    writer.write(_frame(await self._admit(await _read(reader, Knock), address)))
        except StockSaltError:
            if self._gateway:
                self._gateway(reader, writer)
                is_handed_over = True
            else:
                message = "A stock Salt minion at %s knocked; to serve it, set stock_minions: true"
                self._stock_minions.warning(address, message, address)
        except SalternError as error:
            self._complaints.warning(address, "Dropped a knock from %s: %s", address, error)
        except (OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            pass  # port scans and health checks, or the master is stopping
        finally:
            if not is_handed_over:
                writer.close()
            self._total -= 1
            self._visitors[address] -= 1
            if not self._visitors[address]:
                del self._visitors[address]


def busy_reply(template: DoorReply) -> bytes:
    """What a caller is sent when the master has no descriptor to serve it with."""
    return _frame(replace(template, standing="busy", reason="Too many open files"))


def _frame(message: Message) -> bytes:
    body = pack(message)
    return MAGIC + len(body).to_bytes(2) + body


async def _read(reader: asyncio.StreamReader, kind: type[Message]) -> Any:
    first = await reader.readexactly(1)
    if first == STOCK_SALT_MAGIC:
        raise StockSaltError("it speaks Salt's protocol, or that is not its ret_port")
    if first != MAGIC:
        raise LinkError("it does not speak Saltern's protocol")
    size = int.from_bytes(await reader.readexactly(2))
    if size > MAX_BYTES:
        raise LinkError(f"its message of {size} bytes is over the limit of {MAX_BYTES}")
    return unpack(await reader.readexactly(size), kind)
