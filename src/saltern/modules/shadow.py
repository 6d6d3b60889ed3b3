"""Passwords and their ageing. Days count from 1970, and -1 stands for an empty field."""

from collections.abc import Iterator
from typing import Any

from saltern.errors import ArgumentError
from saltern.host.inputs import one_line
from saltern.host.providers import is_freebsd
from saltern.modules.user.interface import AGEING
from saltern.modules.user.provider import open_accounts
from saltern.modules.user.pw import master_entries
from saltern.modules.user.records import rows
from saltern.modules.user.tools import account_name
from saltern.registry import Context, execution

_COLUMNS = ("name", "passwd", *AGEING)


def _entries(ctx: Context, root: str | None) -> Iterator[dict[str, Any]]:
    if is_freebsd(ctx.grains):
        yield from master_entries(root)
        return
    for row in rows("shadow", 9, root):
        days = (int(field) if field.isdecimal() else -1 for field in row[2:8])
        yield dict(zip(_COLUMNS, (*row[:2], *days), strict=True))


@execution("shadow.info", effect="reads")
def info(ctx: Context, name: str, root: str | None = None) -> dict[str, Any]:
    """Give a user's entry in /etc/shadow; every value is "" if there is none to be read.

    Example: salt '*' shadow.info deploy
    """
    try:
        return next(entry for entry in _entries(ctx, root) if entry["name"] == name)
    except (StopIteration, FileNotFoundError, PermissionError):
        return dict.fromkeys(_COLUMNS, "")


@execution("shadow.list_users", effect="reads")
def list_users(ctx: Context, root: str | None = None) -> list[str]:
    """List the users that /etc/shadow names.

    Example: salt '*' shadow.list_users
    """
    return sorted(entry["name"] for entry in _entries(ctx, root))


@execution("shadow.default_hash", effect="reads")
def default_hash(ctx: Context) -> str:
    """Give what stands in place of a hash until a password is set.

    Example: salt '*' shadow.default_hash
    """
    return "*" if is_freebsd(ctx.grains) else "!"


@execution("shadow.gen_password", effect="reads")
def gen_password(
    ctx: Context, password: str, crypt_salt: str | None = None, algorithm: str = "sha512"
) -> str:
    """Hash a password with md5, sha256 or sha512, for `shadow.set_password`.

    Example: salt-call --local shadow.gen_password 'correct horse'
    """
    from saltern.modules.random import shadow_hash

    return shadow_hash(ctx, crypt_salt, password, algorithm)


@execution("shadow.set_password", effect="writes")
def set_password(
    ctx: Context, name: str, password: str, use_usermod: bool = False, root: str | None = None
) -> bool:
    """Store a password's hash. `use_usermod` is ignored: it would put the hash on a command line.

    Example: salt '*' shadow.set_password deploy '$6$pepper$...'
    """
    hashed = one_line(password or "", "the password hash", ":")
    open_accounts(ctx, root).set_hash(account_name(name), hashed)
    return True


@execution("shadow.del_password", effect="writes")
def del_password(ctx: Context, name: str, root: str | None = None) -> bool:
    """Empty a user's password. Where PAM allows that, they log in without one.

    Example: salt '*' shadow.del_password kiosk
    """
    open_accounts(ctx, root).set_hash(account_name(name), "")
    return True


@execution("shadow.lock_password", effect="writes")
def lock_password(ctx: Context, name: str, root: str | None = None) -> bool:
    """Disable a user's password, and keep it for `shadow.unlock_password`.

    Example: salt '*' shadow.lock_password ada
    """
    if not info(ctx, name, root)["passwd"].startswith("!"):  # pw and BusyBox refuse a second lock
        open_accounts(ctx, root).set_locked(account_name(name), True)
    return True


@execution("shadow.unlock_password", effect="writes")
def unlock_password(ctx: Context, name: str, root: str | None = None) -> bool:
    """Enable a locked password; False if the account has none to enable.

    Example: salt '*' shadow.unlock_password ada
    """
    held = info(ctx, name, root)["passwd"]
    if held and not held.strip("!"):
        return False
    for _ in range(len(held) - len(held.lstrip("!"))):  # RHEL's passwd locks with two marks
        open_accounts(ctx, root).set_locked(account_name(name), False)
    return bool(info(ctx, name, root)["name"])


@execution("shadow.set_date", effect="writes")
def set_date(ctx: Context, name: str, date: str, root: str | None = None) -> bool:
    """Set the day of the last password change. 0 forces a change at the next login.

    Example: salt '*' shadow.set_date ada 0
    """
    return _set_days(ctx, name, "lstchg", day_number(date), root)


@execution("shadow.set_expire", effect="writes")
def set_expire(ctx: Context, name: str, expire: str, root: str | None = None) -> bool:
    """Set the day on which an account ends, as a number or a date; -1 for never.

    Example: salt '*' shadow.set_expire intern 2031-09-30
    """
    return _set_days(ctx, name, "expire", day_number(expire), root)


@execution("shadow.set_mindays", effect="writes")
def set_mindays(ctx: Context, name: str, mindays: int, root: str | None = None) -> bool:
    """Set how many days must pass between password changes.

    Example: salt '*' shadow.set_mindays ada 1
    """
    return _set_days(ctx, name, "min", mindays, root)


@execution("shadow.set_maxdays", effect="writes")
def set_maxdays(ctx: Context, name: str, maxdays: int, root: str | None = None) -> bool:
    """Set how many days a password lasts.

    Example: salt '*' shadow.set_maxdays ada 365
    """
    return _set_days(ctx, name, "max", maxdays, root)


@execution("shadow.set_warndays", effect="writes")
def set_warndays(ctx: Context, name: str, warndays: int, root: str | None = None) -> bool:
    """Set how many days before a password runs out its user is warned.

    Example: salt '*' shadow.set_warndays ada 14
    """
    return _set_days(ctx, name, "warn", warndays, root)


@execution("shadow.set_inactdays", effect="writes")
def set_inactdays(ctx: Context, name: str, inactdays: int, root: str | None = None) -> bool:
    """Set how many days after a password runs out the account is locked.

    Example: salt '*' shadow.set_inactdays ada 30
    """
    return _set_days(ctx, name, "inact", inactdays, root)


def _set_days(ctx: Context, name: str, column: str, days: int, root: str | None) -> bool:
    open_accounts(ctx, root).set_days(account_name(name), column, days)
    return True


def day_number(day: object) -> int:
    """Read a count of days, or a date. FreeBSD's users give seconds, which are far larger."""
    text = str(day)
    if text.removeprefix("-").isdecimal():
        return int(text) // 86400 if int(text) > 10**8 else int(text)
    from datetime import date

    try:
        return (date.fromisoformat(text) - date(1970, 1, 1)).days
    except ValueError:
        raise ArgumentError(f"Invalid day {text!r}: give days since 1970, or YYYY-MM-DD") from None
