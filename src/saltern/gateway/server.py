"""Building the parts of the gateway, and opening the publish port."""

import asyncio
import os

from saltern.config import MasterConfig
from saltern.errors import ConfigError, LinkError, socket_fault
from saltern.gateway.channel import Channel
from saltern.gateway.commands import Commands
from saltern.gateway.crypto import MasterKey
from saltern.gateway.discovery import Discovery
from saltern.gateway.files import StockFileRequest, StockFiles
from saltern.gateway.jobs import Jobs
from saltern.gateway.minions import Minions
from saltern.gateway.ports import MAX_UNAUTHENTICATED, Ports
from saltern.gateway.requests import Requests
from saltern.gateway.sessions import StockSessions
from saltern.gateway.signin import Authenticator
from saltern.gateway.syndics import Syndics
from saltern.host.tcp import bound_socket
from saltern.link.address import endpoint
from saltern.link.descriptors import ListeningSocket
from saltern.link.door import Handover
from saltern.master.fleet.presence import Presence
from saltern.master.requests.gate import Gate
from saltern.master.wiring import Master


async def install(master: Master, presence: Presence, gate: Gate) -> Handover:
    """Start to serve stock nodes. The door passes their connections to what this returns."""
    config, store, tasks = master.config, master.store, master.tasks
    master_key = MasterKey(config.pki_dir)
    channel = Channel(master_key, config.raw.get("publish_signing_algorithm", "PKCS1v15-SHA1"))
    channel.key_signature()  # a host that cannot sign should not start
    authenticator = Authenticator(master.keyring, master_key, channel, config.publish_port)
    master.keyring.listeners.insert(0, authenticator.key_changed)  # first, as the rest can fail

    presence.transport = sessions = StockSessions(presence.transport, gate)
    discovery, jobs = Discovery(channel), Jobs(store.jobs, sessions, channel, tasks)
    minions = Minions(store.minions, master.bus, sessions, discovery, jobs, tasks)
    syndics = Syndics(store.jobs, master.directory, sessions, channel, discovery, jobs, tasks)
    commands = Commands(config, sessions, minions, syndics)
    files = StockFiles(config)
    master.node_requests.add({StockFileRequest: files.serve})
    master.cleanup.callback(files.close)

    requests = Requests(master_key, authenticator, commands)
    ports = Ports(
        requests.answer, discovery, min(MAX_UNAUTHENTICATED, os.sysconf("SC_OPEN_MAX") // 2)
    )
    master.cleanup.push_async_callback(ports.tasks.close)
    master.cleanup.callback((await _listen(config, ports)).close)
    return ports.take_requester


async def _listen(config: MasterConfig, ports: Ports) -> asyncio.Server:
    if config.link_port in (config.publish_port, config.ret_port):
        raise ConfigError("link_port must differ from publish_port and ret_port")
    try:
        bound = bound_socket(config.interface, config.publish_port)
        return await asyncio.start_server(
            ports.take_subscriber, sock=ListeningSocket(bound), backlog=4096
        )
    except OSError as error:
        where = endpoint(config.interface, config.publish_port)
        raise LinkError(f"Cannot listen on {where} (publish_port): {socket_fault(error)}") from None
