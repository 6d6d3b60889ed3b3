"""Authenticating one request of a stock node, and encrypting the reply."""

import asyncio
from typing import Any

from saltern.errors import NotPermittedError, SalternError
from saltern.gateway import wire
from saltern.gateway.commands import Commands
from saltern.gateway.crypto import MasterKey, SharedKey, WrongKeyError, wrap
from saltern.gateway.ports import REFUSAL
from saltern.gateway.signin import Authenticator, NodeRequest
from saltern.logs import Log, Throttled

log = Log(__name__)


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
