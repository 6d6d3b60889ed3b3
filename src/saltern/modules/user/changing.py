"""The user functions that change accounts. Each returns True, or fails in its tool's words."""

from saltern.errors import CommandError
from saltern.host.providers import is_freebsd
from saltern.modules.user import records
from saltern.modules.user.interface import NewUser, UserChange
from saltern.modules.user.provider import open_accounts
from saltern.modules.user.tools import Gecos, account_name
from saltern.registry import ArgumentGroup, Context, execution
from saltern.registry.types import Names


class Creation(ArgumentGroup, frozen=True, kw_only=True):
    """What matters only while an account is made."""

    unique: bool = True
    system: bool = False
    createhome: bool = True
    nologinit: bool = False
    usergroup: bool | None = None


@execution("user.add", effect="writes", unsupported=("local",))
def add(
    ctx: Context,
    name: str,
    uid: int | None = None,
    gid: str | None = None,
    groups: Names = (),
    home: str | None = None,
    shell: str | None = None,
    *,
    creation: Creation,
    gecos: Gecos,
    loginclass: str | None = None,
    root: str | None = None,
) -> bool:
    """Create an account. `gid` is a number or a name; `usergroup` makes a group of the same name.

    Example: salt '*' user.add deploy shell=/bin/bash groups=adm,www-data
    """
    wanted = [account_name(group) for group in groups]
    if not gid and (creation.usergroup or name in wanted) and records.find_group(name, root):
        gid = name  # or useradd would refuse to make that group a second time
    if gid and len(wanted) == 1 and _is_group(wanted[0], gid, root):
        wanted = []
    user = NewUser(
        uid=uid,
        gid=account_name(gid) if gid else None,
        groups=wanted or None,
        home=home or None,
        shell=shell or None,
        comment=gecos.over({}) or None,
        loginclass=loginclass,
        non_unique=not creation.unique and uid is not None,
        system=creation.system,
        createhome=creation.createhome,
        nologinit=creation.nologinit,
        usergroup=creation.usergroup,
    )
    open_accounts(ctx, root).add_user(account_name(name), user)
    return True


def _is_group(name: str, name_or_gid: str, root: str | None) -> bool:
    group = records.find_group(name, root)
    return group is not None and name_or_gid in (name, str(group.gr_gid))


@execution("user.delete", effect="writes", unsupported=("local",))
def delete(
    ctx: Context, name: str, remove: bool = False, force: bool = False, root: str | None = None
) -> bool:
    """Delete an account: with `remove` its home too, and with `force` even while it is in use.

    Example: salt '*' user.delete deploy remove=True
    """
    open_accounts(ctx, root).delete_user(account_name(name), remove, force)
    return True


@execution("user.rename", effect="writes")
def rename(ctx: Context, name: str, new_name: str, root: str | None = None) -> bool:
    """Give an account another name. Its home and its group keep theirs.

    Example: salt '*' user.rename deploy release
    """
    if records.find_user(new_name, root):
        raise CommandError(f"User '{new_name}' already exists")
    return _modify(ctx, name, root, UserChange(new_name=account_name(new_name)))


@execution("user.chuid", effect="writes")
def chuid(
    ctx: Context, name: str, uid: int, root: str | None = None, non_unique: bool = False
) -> bool:
    """Change a user's number, which `non_unique` lets them share with another.

    Files outside the home keep the old one.

    Example: salt '*' user.chuid deploy 1500
    """
    return _modify(ctx, name, root, UserChange(uid=uid, non_unique=non_unique))


@execution("user.chgid", effect="writes")
def chgid(ctx: Context, name: str, gid: str, root: str | None = None) -> bool:
    """Change a user's primary group, given by number or by name.

    Example: salt '*' user.chgid deploy 1500
    """
    return _modify(ctx, name, root, UserChange(gid=account_name(gid)))


@execution("user.chshell", effect="writes")
def chshell(ctx: Context, name: str, shell: str, root: str | None = None) -> bool:
    """Change a user's login shell.

    Example: salt '*' user.chshell deploy /bin/zsh
    """
    return _modify(ctx, name, root, UserChange(shell=shell))


@execution("user.chhome", effect="writes")
def chhome(
    ctx: Context, name: str, home: str, persist: bool = False, root: str | None = None
) -> bool:
    """Change a user's home. `persist` moves the old one there.

    Example: salt '*' user.chhome deploy /srv/deploy persist=True
    """
    return _modify(ctx, name, root, UserChange(home=home, move_home=persist))


@execution("user.chgroups", effect="writes")
def chgroups(
    ctx: Context, name: str, groups: Names, append: bool = False, root: str | None = None
) -> bool:
    """Set a user's supplementary groups or, with `append`, add to them.

    Example: salt '*' user.chgroups deploy adm,www-data append=True
    """
    listed = [account_name(group) for group in groups]
    return _modify(ctx, name, root, UserChange(groups=listed, append_groups=append))


@execution("user.chfullname", effect="writes")
def chfullname(ctx: Context, name: str, fullname: str, root: str | None = None) -> bool:
    """Change a user's full name.

    Example: salt '*' user.chfullname ada 'Ada Lovelace'
    """
    return _change_gecos(ctx, name, root, Gecos(fullname=fullname))


@execution("user.chroomnumber", effect="writes")
def chroomnumber(ctx: Context, name: str, roomnumber: str, root: str | None = None) -> bool:
    """Change a user's room number.

    Example: salt '*' user.chroomnumber ada 101
    """
    return _change_gecos(ctx, name, root, Gecos(roomnumber=roomnumber))


@execution("user.chworkphone", effect="writes")
def chworkphone(ctx: Context, name: str, workphone: str, root: str | None = None) -> bool:
    """Change a user's work phone number.

    Example: salt '*' user.chworkphone ada 555-0100
    """
    return _change_gecos(ctx, name, root, Gecos(workphone=workphone))


@execution("user.chhomephone", effect="writes")
def chhomephone(ctx: Context, name: str, homephone: str, root: str | None = None) -> bool:
    """Change a user's home phone number.

    Example: salt '*' user.chhomephone ada 555-0199
    """
    return _change_gecos(ctx, name, root, Gecos(homephone=homephone))


@execution("user.chother", effect="writes")
def chother(ctx: Context, name: str, other: str, root: str | None = None) -> bool:
    """Change the free text at the end of a user's comment field.

    Example: salt '*' user.chother ada ada@example.com
    """
    return _change_gecos(ctx, name, root, Gecos(other=other))


def _change_gecos(ctx: Context, name: str, root: str | None, gecos: Gecos) -> bool:
    with ctx.applier.hold_named(f"comment field of {name}"):  # its parts are written together
        current = records.split_gecos(records.require_user(name, root).pw_gecos)
        return _modify(ctx, name, root, UserChange(comment=gecos.over(current)))


@execution("user.chloginclass", effect="writes")
def chloginclass(ctx: Context, name: str, loginclass: str, root: str | None = None) -> bool:
    """Change a user's login class, on FreeBSD.

    Example: salt '*' user.chloginclass ada staff
    """
    if not is_freebsd(ctx.grains):
        raise CommandError("Only FreeBSD has login classes")
    return _modify(ctx, name, root, UserChange(loginclass=loginclass))


def _modify(ctx: Context, name: str, root: str | None, change: UserChange) -> bool:
    open_accounts(ctx, root).change_user(account_name(name), change)
    return True
