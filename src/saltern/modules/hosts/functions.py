"""The hosts functions. The setting `hosts.file` names the file."""

from collections.abc import Callable
from typing import Any

from saltern.modules.file.systemfile import SystemFile
from saltern.modules.hosts import text as hosts
from saltern.registry import Context, ReadContext, execution
from saltern.registry.types import Texts


def _text(ctx: ReadContext) -> str:
    return SystemFile(ctx.call("config.option", "hosts.file")).text


def _edit(ctx: Context, change: Callable[[str], str]) -> bool:
    with SystemFile.locked(ctx, ctx.call("config.option", "hosts.file")) as file:
        file.store(ctx, change(file.text))
    return True


@execution("hosts.list_hosts", effect="reads")
def list_hosts(ctx: ReadContext) -> dict[str, Any]:
    """Give the hosts file as data, by address.

    Example: salt '*' hosts.list_hosts
    """
    return hosts.describe(_text(ctx))


@execution("hosts.get_ip", effect="reads")
def get_ip(ctx: ReadContext, host: str) -> str:
    """Give the first address of a name; "" if it has none.

    Example: salt '*' hosts.get_ip db1
    """
    return next(iter(hosts.addresses_of(_text(ctx), host)), "")


@execution("hosts.get_alias", effect="reads")
def get_alias(ctx: ReadContext, ip: str) -> list[str]:
    """List the names of an address.

    Example: salt '*' hosts.get_alias 10.0.0.5
    """
    return hosts.names_of(_text(ctx), ip)


@execution("hosts.has_pair", effect="reads")
def has_pair(ctx: ReadContext, ip: str, alias: Texts) -> bool:
    """Tell whether an address has a name, or all of a list of names.

    Example: salt '*' hosts.has_pair 10.0.0.5 db1
    """
    return set(alias) <= set(get_alias(ctx, ip))


@execution("hosts.add_host", effect="writes")
def add_host(ctx: Context, ip: str, alias: str) -> bool:
    """Give an address one more name.

    Example: salt '*' hosts.add_host 10.0.0.5 db1
    """
    return _edit(ctx, lambda text: hosts.with_name(text, ip, alias))


@execution("hosts.set_host", effect="writes")
def set_host(ctx: Context, ip: str, alias: str, comment: str | None = None) -> bool:
    """Replace the names of an address with those in `alias`, between spaces. "" removes it.

    Example: salt '*' hosts.set_host 10.0.0.5 'db1.example.com db1'
    """
    return _edit(ctx, lambda text: hosts.with_only(text, ip, hosts.split_names([alias]), comment))


@execution("hosts.rm_host", effect="writes")
def rm_host(ctx: Context, ip: str, alias: str) -> bool:
    """Take a name from an address.

    Example: salt '*' hosts.rm_host 10.0.0.5 db1
    """
    return _edit(ctx, lambda text: hosts.without_name(text, ip, alias))


@execution("hosts.set_comment", effect="writes")
def set_comment(ctx: Context, ip: str, comment: str) -> bool:
    """Put a comment on the line of an address; False if it has none.

    Example: salt '*' hosts.set_comment 10.0.0.5 'the primary database'
    """
    _edit(ctx, lambda text: hosts.with_comment(text, ip, comment))
    return bool(get_alias(ctx, ip))
