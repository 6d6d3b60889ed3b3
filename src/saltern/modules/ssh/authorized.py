"""The keys that may log in as a user."""

from typing import Any

from saltern.errors import CommandError
from saltern.modules.ssh.authorized_text import (
    AuthorizedKey,
    key_status,
    make_key,
    parse_keys,
    with_keys,
    without_keys,
)
from saltern.modules.ssh.keys import KeyFile, fingerprint_of
from saltern.modules.user.asking import list_users
from saltern.registry import Context, ReadContext, execution
from saltern.registry.types import Texts

AUTHORIZED_KEYS = ".ssh/authorized_keys"


@execution("ssh.auth_keys", effect="reads")
def auth_keys(
    ctx: Context,
    user: Any = None,
    config: str = AUTHORIZED_KEYS,
    fingerprint_hash_type: str | None = None,
) -> dict[str, Any]:
    """Describe a user's authorized keys; for a list of users or for all, by user.

    Example: salt '*' ssh.auth_keys deploy
    """
    if not user or isinstance(user, list):
        names = user or list_users(ctx)
        found = {name: auth_keys(ctx, name, config, fingerprint_hash_type) for name in names}
        return {name: keys for name, keys in found.items() if keys}
    return {
        each.key: {
            "enc": each.enc,
            "comment": each.comment,
            "options": each.option_list(),
            "fingerprint": fingerprint_of(each.key, fingerprint_hash_type),
        }
        for each in parse_keys(KeyFile(str(user), config).read())
    }


@execution("ssh.check_key", effect="reads")
def check_key(
    ctx: Context,
    user: str,
    key: str,
    enc: str,
    comment: str,
    options: Texts,
    config: str = AUTHORIZED_KEYS,
    fingerprint_hash_type: str | None = None,
) -> str:
    """Tell what setting a key would take: "add", "update" or "exists".

    Example: salt '*' ssh.check_key deploy AAAAC3Nz... ed25519 ada@laptop '[no-pty]'
    """
    return key_status(KeyFile(user, config).read(), make_key(key, enc, comment, options))


@execution("ssh.check_key_file", effect="reads")
def check_key_file(
    ctx: Context,
    user: str,
    source: str,
    config: str = AUTHORIZED_KEYS,
    saltenv: str | None = None,
    fingerprint_hash_type: str | None = None,
) -> dict[str, str]:
    """Do as `ssh.check_key` for each key in a file.

    Example: salt '*' ssh.check_key_file deploy salt://keys/ada.pub
    """
    text = KeyFile(user, config).read()
    return {
        each.key: key_status(text, each) for each in keys_in_source(ctx, source, saltenv=saltenv)
    }


@execution("ssh.set_auth_key", effect="writes")
def set_auth_key(
    ctx: Context,
    user: str,
    key: str,
    enc: str = "ssh-rsa",
    comment: str = "",
    options: Texts = (),
    config: str = AUTHORIZED_KEYS,
    fingerprint_hash_type: str | None = None,
) -> str:
    """Let a key log in as a user. The answer is "new", "replace" or "no change".

    Example: salt '*' ssh.set_auth_key deploy AAAAC3Nz... enc=ed25519 comment=ada@laptop
    """
    return _set(ctx, KeyFile(user, config), [make_key(key, enc, comment, options)])


@execution("ssh.set_auth_key_from_file", effect="writes")
def set_auth_key_from_file(
    ctx: Context,
    user: str,
    source: str,
    config: str = AUTHORIZED_KEYS,
    saltenv: str | None = None,
    fingerprint_hash_type: str | None = None,
    options: Texts = (),
) -> str:
    """Do as `ssh.set_auth_key` for the keys in a file. `options` replace their own.

    Example: salt '*' ssh.set_auth_key_from_file deploy salt://keys/ada.pub
    """
    return _set(ctx, KeyFile(user, config), keys_in_source(ctx, source, options, saltenv))


@execution("ssh.rm_auth_key", effect="writes")
def rm_auth_key(
    ctx: Context,
    user: str,
    key: str,
    config: str = AUTHORIZED_KEYS,
    fingerprint_hash_type: str | None = None,
) -> str:
    """Stop a key from logging in as a user.

    Example: salt '*' ssh.rm_auth_key deploy AAAAC3Nz...
    """
    return _remove(ctx, KeyFile(user, config), [key])


@execution("ssh.rm_auth_key_from_file", effect="writes")
def rm_auth_key_from_file(
    ctx: Context,
    user: str,
    source: str,
    config: str = AUTHORIZED_KEYS,
    saltenv: str | None = None,
    fingerprint_hash_type: str | None = None,
) -> str:
    """Do as `ssh.rm_auth_key` for the keys in a file.

    Example: salt '*' ssh.rm_auth_key_from_file deploy salt://keys/ada.pub
    """
    keys = keys_in_source(ctx, source, saltenv=saltenv)
    return _remove(ctx, KeyFile(user, config), [each.key for each in keys])


def keys_in_source(
    ctx: ReadContext, source: Any, options: Texts = (), saltenv: str | None = None
) -> list[AuthorizedKey]:
    from saltern.modules.file.sources import fetch_source

    found = fetch_source(ctx, source, skip_verify=True, saltenv=saltenv)
    keys = {each.key: each for each in parse_keys(found.read().decode(errors="replace"))}
    if not keys:
        raise CommandError(f"No keys detected in {found.url}")
    return [
        make_key(each.key, each.enc, each.comment, options if any(options) else each.option_list())
        for each in keys.values()
    ]


def _set(ctx: Context, file: KeyFile, keys: list[AuthorizedKey]) -> str:
    with file.locked(ctx) as text:
        needs = {key_status(text, each) for each in keys}
        if needs == {"exists"}:
            return "no change"
        file.write(ctx, with_keys(text, keys))
    return "replace" if "update" in needs else "new"


def _remove(ctx: Context, file: KeyFile, keys: list[str]) -> str:
    with file.locked(ctx) as text:
        if (rest := without_keys(text, keys)) == text:
            return "Key not present"
        file.write(ctx, rest)
    return "Key removed"
