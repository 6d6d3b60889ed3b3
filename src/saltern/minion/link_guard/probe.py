"""Whether the minion could link to a master now.

It takes new connections: most firewalls let the open link go on, and block only the next one.
"""

import asyncio

from saltern.errors import LinkError, socket_fault
from saltern.link.address import Address
from saltern.link.door import knock
from saltern.link.origin import Origin
from saltern.messages.door import Knock
from saltern.minion.link_guard.orders import Setup

_LONGEST_TRY = 10.0


async def why_unreachable(setup: Setup, offer: Knock) -> str:
    """Try each master once; "" as soon as one answers."""
    limit = min(setup.timeout, _LONGEST_TRY)
    tries = [
        asyncio.create_task(_why_not(master, setup.origin, offer, limit))
        for master in setup.masters
    ]
    try:
        for next_done in asyncio.as_completed(tries):
            if not await next_done:
                return ""
        return "; ".join(each.result() for each in tries)
    finally:
        for each in tries:
            each.cancel()


async def _why_not(master: Address, origin: Origin, offer: Knock, limit: float) -> str:
    port = master.port
    try:
        async with asyncio.timeout(limit):
            reply, route = await knock(master.host, port, offer, origin)
            port = reply.link_port if reply.has_gateway else master.link_port or reply.link_port
            reader, writer, _ = await origin.connect(route.ip, port, limit)
            try:
                await reader.readexactly(1)  # ZeroMQ greets first
            finally:
                writer.close()
        return ""
    except TimeoutError:
        cause = f"no answer within {limit:g} s"
    except asyncio.IncompleteReadError:
        cause = "it hung up"
    except OSError as error:
        cause = socket_fault(error)
    except LinkError as error:
        cause = str(error)
    return f"{Address(master.host, port)}: {cause}"
