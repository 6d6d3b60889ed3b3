"""The states of the keys by which ssh recognises hosts."""

from saltern.modules.ssh.known import KnownHost, Trust, known_hosts_file
from saltern.registry import Change, Context, state
from saltern.registry.legacy import Plan
from saltern.states.file.steps import Action, Discovery


@state("ssh_known_hosts.present")
def present(
    ctx: Context, name: str, user: str | None = None, config: str | None = None, *, trust: Trust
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
    host = KnownHost(known_hosts_file(user, config), name, trust)
    path = host.file.config
    warnings = ["The key is not base64, so ssh will ignore it."] if trust.has_placeholder else []
    if host.is_current():
        return Plan(comment=f"{name} already exists in {path}", warnings=warnings)

    def store() -> Change:
        if trust.key:
            return Change(f"{name}'s key saved to {path} (key: {trust.key})", host.store())
        if trust.fingerprint:
            comment = f"{name}'s key saved to {path} (fingerprint: {trust.fingerprint})"
            return Change(comment, host.store())
        return Change(f"{name}'s key(s) saved to {path}", host.store())

    fate = "updated in" if host.stored() else "added to"
    predicted = Change(f"Key for {name} is set to be {fate} {path}")
    return Plan([Discovery(predicted, store)], warnings=warnings)


@state("ssh_known_hosts.absent")
def absent(
    ctx: Context,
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
    host = KnownHost(known_hosts_file(user, config), name, Trust(port=port))
    if not (old := host.describe(host.stored())):
        return Plan(comment="Host is already absent")
    predicted = Change(f"Key for {name} is set to be removed from {host.file.config}")
    done = Change(f"{name} removed from {host.file.config}", {"old": old, "new": None})
    return Plan([Action(predicted, done, host.forget)])
