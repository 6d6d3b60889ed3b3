"""The hosts functions. The setting `hosts.file` names the file."""

from typing import Any

from saltern.dialect.values import as_list
from saltern.modules.config import option
from saltern.modules.file.systemfile import SystemFile
from saltern.modules.hosts import text as hosts
from saltern.registry import Context, execution


def hosts_file(ctx: Context) -> SystemFile:
    return SystemFile(option(ctx, "hosts.file"))


@execution("hosts.list_hosts", effect="reads")
def list_hosts(ctx: Context) -> dict[str, Any]:
    """Give the hosts file as data, by address.

    Example: salt '*' hosts.list_hosts
    """
    return hosts.describe(hosts_file(ctx).text)


@execution("hosts.get_ip", effect="reads")
def get_ip(ctx: Context, host: str) -> str:
    """Give the first address of a name; "" if it has none.

    Example: salt '*' hosts.get_ip db1
    """
    return next(iter(hosts.addresses_of(hosts_file(ctx).text, host)), "")


@execution("hosts.get_alias", effect="reads")
def get_alias(ctx: Context, ip: str) -> list[str]:
    """List the names of an address.

    Example: salt '*' hosts.get_alias 10.0.0.5
    """
    return hosts.names_of(hosts_file(ctx).text, ip)


@execution("hosts.has_pair", effect="reads")
def has_pair(ctx: Context, ip: str, alias: Any) -> bool:
    """Tell whether an address has a name, or all of a list of names.

    Example: salt '*' hosts.has_pair 10.0.0.5 db1
    """
    return set(map(str, as_list(alias))) <= set(get_alias(ctx, ip))


@execution("hosts.add_host", effect="writes")
def add_host(ctx: Context, ip: str, alias: str) -> bool:
    """Give an address one more name.

    Example: salt '*' hosts.add_host 10.0.0.5 db1
    """
    file = hosts_file(ctx)
    file.update(hosts.with_name(file.text, ip, alias))
    return True


@execution("hosts.set_host", effect="writes")
def set_host(ctx: Context, ip: str, alias: str, comment: str | None = None) -> bool:
    """Replace the names of an address with those in `alias`, between spaces. "" removes it.

    Example: salt '*' hosts.set_host 10.0.0.5 'db1.example.com db1'
    """
    file = hosts_file(ctx)
    file.update(hosts.with_only(file.text, ip, hosts.split_names(alias), comment))
    return True


@execution("hosts.rm_host", effect="writes")
def rm_host(ctx: Context, ip: str, alias: str) -> bool:
    """Take a name from an address.

    Example: salt '*' hosts.rm_host 10.0.0.5 db1
    """
    file = hosts_file(ctx)
    file.update(hosts.without_name(file.text, ip, alias))
    return True


@execution("hosts.set_comment", effect="writes")
def set_comment(ctx: Context, ip: str, comment: str) -> bool:
    """Put a comment on the line of an address; False if it has none.

    Example: salt '*' hosts.set_comment 10.0.0.5 'the primary database'
    """
    file = hosts_file(ctx)
    file.update(hosts.with_comment(file.text, ip, comment))
    return bool(hosts.names_of(file.text, ip))
