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
from saltern.gateway.files import StockFileRequest, StockFiles
from saltern.gateway.jobs import Jobs
from saltern.gateway.lines import Lines
from saltern.gateway.minions import Minions
from saltern.gateway.ports import MAX_STRANGERS, REFUSAL, Ports
from saltern.gateway.rollcall import RollCall
from saltern.gateway.signin import Asked, Reception
from saltern.gateway.syndics import Syndics
from saltern.link.door import Handover
from saltern.logs import Log, Throttled
from saltern.master.fleet.presence import Presence
from saltern.master.parts import Parts
from saltern.master.requests.gate import Gate
from saltern.store.keys import KeyRecord

log = Log(__name__)


async def install(parts: Parts, presence: Presence, gate: Gate) -> Handover:
    """Start to serve stock nodes. The door passes their connections to what this returns."""
    core, config = parts.core, parts.core.config
    master_key = MasterKey(config.pki_dir)
    channel = Channel(master_key, config.raw.get("publish_signing_algorithm", "PKCS1v15-SHA1"))
    channel.key_signature()  # a host that cannot sign should not start
    reception, roll_call = Reception(core, master_key, channel), RollCall(channel)
    presence.hub = lines = Lines(presence.hub, gate)
    jobs, files = Jobs(core, lines, channel), StockFiles(config)
    minions = Minions(core, lines, roll_call, jobs)
    commands = Commands(core, lines, minions, Syndics(core, lines, channel, roll_call, jobs))
    parts.from_nodes.add({StockFileRequest: files.serve})
    parts.cleanup.callback(files.close)

    tell_presence = core.keyring.on_change

    def key_changed(old: KeyRecord | None, new: KeyRecord | None) -> None:
        reception.key_changed(old, new)
        tell_presence(old, new)

    core.keyring.on_change = key_changed

    requests = Requests(master_key, reception, commands)
    ports = Ports(requests.answer, roll_call, min(MAX_STRANGERS, os.sysconf("SC_OPEN_MAX") // 2))
    parts.cleanup.push_async_callback(ports.tasks.close)
    parts.cleanup.callback((await _listen(config, ports)).close)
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
    """A sign-in is all that can be asked in the clear."""

    def __init__(self, master_key: MasterKey, reception: Reception, commands: Commands) -> None:
        self._master_key, self._reception, self._commands = master_key, reception, commands
        self._complaints = Throttled(log)

    async def answer(self, data: bytes, address: str) -> tuple[bytes, bool]:
        who = address
        try:
            envelope = wire.open_envelope(data)
            if envelope.enc == "clear":
                reply, is_accepted = await self._reception.sign_in(envelope.clear_load(), address)
                return wire.dumps(reply), is_accepted
            asked = self._reception.identify(envelope, address)
            who = asked.node.id
            return wire.dumps(await self._sealed_answer(asked, envelope)), True
        except WrongKeyError as error:
            log.debug("Refused a stock request from %s: %s", who, error)
        except SalternError as error:
            self._complain(who, error)
        return REFUSAL, False

    async def _sealed_answer(self, asked: Asked, envelope: wire.Envelope) -> Any:
        try:
            value = await self._commands.answer(asked)
        except NotPermittedError as error:
            self._complain(asked.node.id, error)
            value = False
        if asked.command == "_pillar":
            return await asyncio.to_thread(self._for_its_eyes, value, asked, envelope)
        return asked.key.seal(value, asked.nonce)

    def _for_its_eyes(self, pillar: Any, asked: Asked, envelope: wire.Envelope) -> dict[str, bytes]:
        key = SharedKey()
        wrapped = wrap(key.text, asked.node.rsa_key, envelope.enc_algo)
        bundle = wire.dumps({"key": wrapped, "pillar": pillar, "nonce": asked.nonce})
        signed = {"data": bundle, "sig": self._master_key.sign(bundle, envelope.sig_algo)}
        return {"key": wrapped, "pillar": key.seal(signed)}

    def _complain(self, who: str, error: SalternError) -> None:
        subject = (who, type(error))
        self._complaints.warning(subject, "Refused a stock request from %s: %s", who, error)
