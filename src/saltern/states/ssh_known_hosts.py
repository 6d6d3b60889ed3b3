"""The states of the keys by which ssh recognises hosts."""

from typing import Any

from msgspec import convert

from saltern.errors import StateError
from saltern.modules.ssh.known import Trust, known_hosts_file
from saltern.modules.ssh.known_text import HostKey, host_label
from saltern.ops import Call
from saltern.registry import Change, Plan, ReadContext, Step, reporter, state
from saltern.states._calls import given


@state("ssh_known_hosts.present")
def present(
    ctx: ReadContext, name: str, user: str | None = None, config: str | None = None, *, trust: Trust
) -> Plan:
    """Keep a host's key in the known_hosts file of `user`, or in the system's.

    Give the `key` and its type `enc`, or a `fingerprint` by which to pick it from those that the
    host offers. With neither, whatever the host offers is trusted, anew on each run.

    Example:
        git.example.com:
          ssh_known_hosts.present:
            - user: deploy
            - fingerprint: SHA256:uNiVztksCsDhcc0u9e8BujQXVUpKZIDTMczCvj3tD2s
    """
    path = known_hosts_file(user, config).config
    trust.host_key(host_label(name, trust.port))  # a dry run refuses a bad one too
    warnings = ["The key is not base64, so ssh will ignore it."] if trust.has_placeholder else []
    sought = given(
        key=trust.key,
        fingerprint=trust.fingerprint,
        config=path,
        port=trust.port,
        fingerprint_hash_type=trust.fingerprint_hash_type,
    )
    need = ctx.call("ssh.check_known_host", user, name, **sought)
    is_pinned = trust.key or trust.fingerprint
    if need == "exists" and (is_pinned or _has_all_offered(ctx, name, user, path, trust)):
        return Plan(comment=f"{name} already exists in {path}", warnings=warnings)
    if trust.key:
        saved = f"{name}'s key saved to {path} (key: {trust.key})"
    elif trust.fingerprint:
        saved = f"{name}'s key saved to {path} (fingerprint: {trust.fingerprint})"
    else:
        saved = f"{name}'s key(s) saved to {path}"
    verb = "added to" if need == "add" else "updated in"
    step = Step(
        op=Call.of("ssh.set_known_host", user, name, config=path, **trust.given()),
        expect=Call.of("ssh.check_known_host", user, name, **sought).answering(need),
        predicted=Change(f"Key for {name} is set to be {verb} {path}"),
        done=_stored(saved, f"{name} already exists in {path}"),
    )
    return Plan([step], warnings=warnings)


def _has_all_offered(
    ctx: ReadContext, name: str, user: str | None, path: str, trust: Trust
) -> bool:
    port = given(port=trust.port)
    stored = ctx.call("ssh.get_known_host_entries", user, name, config=path, **port)
    how = given(enc=trust.enc, timeout=trust.timeout) | port
    if not (offered := ctx.call("ssh.recv_known_host_entries", name, **how)):
        raise StateError("Unable to receive remote host keys")
    return trust.has_all(convert(stored or [], list[HostKey]), convert(offered, list[HostKey]))


@reporter
def _stored(ctx: ReadContext, answer: dict[str, Any], saved: str, unchanged: str) -> Change:
    if _status(answer) == "exists":
        return Change(unchanged)
    return Change(saved, {"old": answer.get("old"), "new": answer.get("new")})


@state("ssh_known_hosts.absent")
def absent(
    ctx: ReadContext,
    name: str,
    user: str | None = None,
    config: str | None = None,
    port: int | None = None,
) -> Plan:
    """Keep a host's keys out of the known_hosts file of `user`, or out of the system's.

    Example:
        old.example.com:
          ssh_known_hosts.absent:
            - user: deploy
    """
    path = known_hosts_file(user, config).config
    where = given(config=path, port=port)
    if not (old := ctx.call("ssh.get_known_host_entries", user, name, **where)):
        return Plan(comment="Host is already absent")
    step = Step(
        op=Call.of("ssh.rm_known_host", user, name, **where),
        expect=Call.of("ssh.get_known_host_entries", user, name, **where).answering(old),
        predicted=Change(f"Key for {name} is set to be removed from {path}"),
        done=_removed(Change(f"{name} removed from {path}", {"old": old, "new": None})),
    )
    return Plan([step])


@reporter
def _removed(ctx: ReadContext, answer: dict[str, Any], done: Change) -> Change:
    _status(answer)
    return done


def _status(answer: dict[str, Any]) -> str:
    """Salt's functions, and so users', return a failure instead of raising it."""
    if answer["status"] == "error":
        raise StateError(answer["error"])
    return str(answer["status"])
