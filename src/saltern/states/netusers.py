"""A network device's accounts."""

from typing import Any

from saltern.errors import ArgumentError
from saltern.ops import Call
from saltern.registry import Plan, ReadContext, state
from saltern.registry.types import Table
from saltern.states._device import device_steps, read_device

Users = dict[str, dict[str, Any]]


@state("netusers.managed", on="device")
def managed(
    ctx: ReadContext, name: str, users: Table | None = None, defaults: Table | None = None
) -> Plan:
    """Keep exactly the users of `defaults` and `users`; ALL others are removed.

    Each may have a `level`, the hash of a `password`, and `sshkeys`.

    Example:
        accounts:
          netusers.managed:
            - users:
                netops: {level: 15, password: {{ pillar.netops_hash }}}
    """
    wanted = {**(defaults or {}), **(users or {})}
    if not wanted:
        raise ArgumentError("No users were given, and that would remove every user of the device")
    for user, details in wanted.items():
        if not details or not isinstance(details, dict):
            raise ArgumentError(f"Please provide details for username {user}.")
    held, seen = read_device(ctx, "users.config")
    drift = {
        user: {field: value for field, value in details.items() if held[user].get(field) != value}
        for user, details in wanted.items()
        if user in held
    }
    changes = {
        "added": {user: details for user, details in wanted.items() if user not in held},
        "updated": {user: fields for user, fields in drift.items() if fields},
        "removed": {user: details for user, details in held.items() if user not in wanted},
    }

    def call(word: str) -> Call:
        if word == "removed":  # with details, a template removes those and keeps the user
            return Call.of("users.delete_users", {user: {} for user in changes[word]})
        whole = {user: wanted[user] for user in changes[word]}
        return Call.of("users.set_users").with_secrets(ctx.contents, users=whole)

    work = [(call(word), {word: _shown(some)}) for word, some in changes.items() if some]
    return Plan(device_steps(ctx, seen, work), "Users already configured as needed.")


def _shown(users: Users) -> Users:
    hidden = {"password": "<redacted>"}
    return {user: each | hidden if each.get("password") else each for user, each in users.items()}
