"""SDB on the master, with the profiles in its own config."""

from typing import Any

from saltern.modules import sdb
from saltern.registry import Context, runner


@runner("sdb.get", effect="reads")
def get(ctx: Context, uri: Any) -> Any:
    """Give the value at an address, or None. One without a profile is given back.

    Example: salt-run sdb.get sdb://vault/secret/db/password
    """
    return sdb.get(ctx, uri)


@runner("sdb.set", effect="writes")
def set_(ctx: Context, uri: str, value: Any) -> Any:
    """Store a value at an address, and give the driver's answer.

    Example: salt-run sdb.set sdb://vault/secret/db/password s3cret
    """
    return sdb.set_(ctx, uri, value)


@runner("sdb.delete", effect="writes")
def delete(ctx: Context, uri: str) -> Any:
    """Delete the value at an address, if its driver can.

    Example: salt-run sdb.delete sdb://redis/old
    """
    return sdb.delete(ctx, uri)


@runner("sdb.get_or_set_hash", effect="writes")
def get_or_set_hash(ctx: Context, uri: str, length: int = 8, chars: str = sdb.CHARACTERS) -> Any:
    """Give the value at an address, first setting it to random text if there is none.

    Example: salt-run sdb.get_or_set_hash sdb://vault/secret/db/password 32
    """
    return sdb.get_or_set_hash(ctx, uri, length, chars)
