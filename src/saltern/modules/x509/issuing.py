"""Getting a certificate, from a key on this host or from a CA among the other minions."""

from typing import Any, ClassVar

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from saltern.errors import ArgumentError, CommandError, LinkError, NotPermittedError
from saltern.messages.peers import PeerPublish
from saltern.modules.publish import ask_peers
from saltern.modules.x509.drafting import (
    ARGUMENTS,
    CONTENT,
    SUBJECT_KEYS,
    Draft,
    Request,
    draft_certificate,
    own_key,
    parse_request,
    sign,
)
from saltern.modules.x509.encoding import Packaging, public_pem
from saltern.modules.x509.loading import load_certificate, load_chain, load_csr, load_public_key
from saltern.modules.x509.policies import apply_policy, local_policy
from saltern.registry import ArgumentGroup, Context, ReadContext

_PATIENCE = 60


class Authority(ArgumentGroup, frozen=True, kw_only=True):
    """Who signs, and under which policy."""

    signer: ClassVar[str] = "x509.sign_remote_certificate"

    ca_server: str | None = None
    signing_policy: str | None = None

    def local_policy(self, ctx: Context, name: str) -> Request:
        return local_policy(ctx, name)

    def policy(self, ctx: Context) -> Request:
        if not self.ca_server:
            return self.local_policy(ctx, self.signing_policy) if self.signing_policy else {}
        known = ctx.shared(_remote_policies)
        if self not in known:
            known[self] = self.ask(ctx, {}, only_policy=True)
        return dict(known[self])

    def ask(self, ctx: Context, request: Request, only_policy: bool = False) -> Any:
        ca, args = self.ca_server or "", [self.signing_policy, request, only_policy]
        try:
            results = ask_peers(ctx, PeerPublish(ca, self.signer, args, timeout=_PATIENCE))
        except NotPermittedError as error:
            raise CommandError(f"Asking the CA {ca} is not permitted. {error}") from None
        except (LinkError, CommandError) as error:
            raise CommandError(f"The CA {ca} could not be asked. {error}") from None
        if not results:
            raise CommandError(
                f"The CA {ca} is unknown: no minion at or below this minion's master has that id"
            )
        result = max(results, key=lambda each: (each.ok, each.returned))
        answer = result.shown()
        if not result.returned:
            why = result.cause or f"It did not answer in {_PATIENCE} s."
            raise CommandError(f"The CA {ca} is down. {why}")
        if not isinstance(answer, dict) or "data" not in answer:
            raise CommandError(f"The CA {ca} failed: {answer!s:.500}")
        if answer.get("errors"):
            raise CommandError(f"The CA {ca} refused: {' '.join(map(str, answer['errors']))}")
        return answer["data"]


def _remote_policies(ctx: Context) -> dict[Authority, Request]:
    return {}


class Order:
    """One certificate as its user asked for it."""

    def __init__(
        self, ctx: ReadContext, authority: Authority, packaging: Packaging, written: dict[str, Any]
    ) -> None:
        self._ctx, self._authority, self.packaging = ctx, authority, packaging
        asked = parse_request(written, ARGUMENTS, "A certificate")
        kept = (*CONTENT, *SUBJECT_KEYS) if authority.ca_server else ARGUMENTS
        self._asked = {k: v for k, v in asked.items() if v is not None and k in kept}
        if not (
            asked.get("signing_private_key") or authority.signing_policy or authority.ca_server
        ):
            raise ArgumentError("A certificate needs a signing_private_key, or else a ca_server")
        if (ca := authority.ca_server) and not authority.signing_policy:
            raise ArgumentError(f"The CA {ca} signs only under a signing_policy; name one")
        is_self_signed = "signing_private_key" in self._asked and "signing_cert" not in self._asked
        packaging.check(has_private_key="private_key" in self._asked or is_self_signed)

    def request(self) -> Request:
        named = self._authority.given()
        policy = (
            self._ctx.call("x509.get_signing_policy", **named)
            if self._authority.signing_policy
            else {}
        )
        return apply_policy(policy, self._asked)

    def draft(self) -> Draft:
        return draft_certificate(self.request())

    def issue(self, ctx: Context) -> x509.Certificate:
        if not self._authority.ca_server:
            return sign(self.draft(), self.request())
        return load_certificate(self._authority.ask(ctx, self._without_secrets()))

    def package(self, certificate: x509.Certificate) -> bytes:
        key = own_key(self._asked) if self.packaging.encoding == "pkcs12" else None
        return self.packaging.encode([certificate, *load_chain(self.packaging.append_certs)], key)

    def embedded_key(self) -> Request:
        """The private key that goes into the certificate's file, as arguments."""
        if self.packaging.encoding != "pkcs12":
            return {}
        name = "private_key" if "private_key" in self._asked else "signing_private_key"
        passphrase = self._asked.get(f"{name}_passphrase")
        return {"private_key": self._asked[name], "private_key_passphrase": passphrase}

    def _without_secrets(self) -> Request:
        asked = self._asked
        request = {key: value for key, value in asked.items() if key in CONTENT}
        if key := own_key(asked):
            request["public_key"] = public_pem(key.public_key())
        elif "public_key" in asked:
            request["public_key"] = public_pem(load_public_key(asked["public_key"]))
        if "csr" in asked:
            request["csr"] = load_csr(asked["csr"]).public_bytes(Encoding.PEM).decode()
        return request
