"""Putting the gateway together, and the path of one request through it."""

import asyncio
import os
from typing import Any

from saltern.config import MasterConfig
from saltern.errors import ConfigError, LinkError, NotPermittedError, SalternError, socket_fault
from saltern.gateway import wire
from saltern.gateway.channel import Channel
from saltern.gateway.commands import Commands
from saltern.gateway.crypto import MasterKey, SharedKey, WrongKeyError, wrap
from saltern.gateway.discovery import Discovery
from saltern.gateway.files import StockFileRequest, StockFiles
from saltern.gateway.jobs import Jobs
from saltern.gateway.minions import Minions
from saltern.gateway.ports import MAX_UNAUTHENTICATED, REFUSAL, Ports
from saltern.gateway.sessions import StockSessions
from saltern.gateway.signin import Authenticator, NodeRequest
from saltern.gateway.syndics import Syndics
from saltern.link.door import Handover
from saltern.logs import Log, Throttled
from saltern.master.fleet.presence import Presence
from saltern.master.requests.gate import Gate
from saltern.master.wiring import Master

log = Log(__name__)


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
        return await asyncio.start_server(
            ports.take_subscriber, config.interface, config.publish_port, backlog=4096
        )
    except OSError as error:
        where = f"{config.interface}:{config.publish_port}"
        raise LinkError(f"Cannot listen on {where} (publish_port): {socket_fault(error)}") from None


class Requests:
    """Only a sign-in is accepted unencrypted."""

    def __init__(
        self, master_key: MasterKey, authenticator: Authenticator, commands: Commands
    ) -> None:
        self._master_key, self._authenticator, self._commands = master_key, authenticator, commands
        self._throttled_log = Throttled(log)

    async def answer(self, data: bytes, address: str) -> tuple[bytes, bool]:
        who = address
        try:
            envelope = wire.open_envelope(data)
            if envelope.enc == "clear":
                reply, is_accepted = await self._authenticator.sign_in(
                    envelope.clear_load(), address
                )
                return wire.dumps(reply), is_accepted
            request = self._authenticator.identify(envelope, address)
            who = request.node.id
            return wire.dumps(await self._sealed_answer(request, envelope)), True
        except WrongKeyError as error:
            log.debug("Refused a stock request from %s: %s", who, error)
        except SalternError as error:
            self._log_refusal(who, error)
        return REFUSAL, False

    async def _sealed_answer(self, request: NodeRequest, envelope: wire.Envelope) -> Any:
        try:
            value = await self._commands.answer(request)
        except NotPermittedError as error:
            self._log_refusal(request.node.id, error)
            value = False
        if request.command == "_pillar":
            return await asyncio.to_thread(self._encrypt_pillar, value, request, envelope)
        return request.key.seal(value, request.nonce)

    def _encrypt_pillar(
        self, pillar: Any, request: NodeRequest, envelope: wire.Envelope
    ) -> dict[str, bytes]:
        key = SharedKey()
        wrapped = wrap(key.text, request.node.rsa_key, envelope.enc_algo)
        bundle = wire.dumps({"key": wrapped, "pillar": pillar, "nonce": request.nonce})
        signed = {"data": bundle, "sig": self._master_key.sign(bundle, envelope.sig_algo)}
        return {"key": wrapped, "pillar": key.seal(signed)}

    def _log_refusal(self, who: str, error: SalternError) -> None:
        subject = (who, type(error))
        self._throttled_log.warning(subject, "Refused a stock request from %s: %s", who, error)
