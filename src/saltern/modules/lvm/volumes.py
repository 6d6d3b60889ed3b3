"""Changing logical volumes."""

from typing import Any

from saltern.errors import ArgumentError, CommandError
from saltern.host.inputs import one_word, operand
from saltern.modules.lvm.reports import lvdisplay
from saltern.modules.lvm.tool import lvm, name_of, options
from saltern.registry import Context, execution
from saltern.registry.types import Names

REDUCING_NEEDS_FORCE = "To reduce a Logical Volume option 'force' must be True."

_OPTIONS = (
    "activate chunksize contiguous discards minor mirrors monitor permission persistent "
    "poolmetadatasize readahead regionsize stripes stripesize type virtualsize zero"
)
_SWITCHES = "ignoremonitoring nosync noudevsync thin"


@execution("lvm.lvcreate", effect="writes")
def lvcreate(
    ctx: Context,
    lvname: str,
    vgname: str,
    size: Any = None,
    extents: Any = None,
    snapshot: str | None = None,
    pv: Names = (),
    thinvolume: bool = False,
    thinpool: bool = False,
    force: bool = False,
    **kwargs: Any,
) -> dict[str, Any]:
    """Create a logical volume of a `size` such as `10G`, or of `extents` such as `100%FREE`.

    `snapshot` names the volume of which it is a snapshot. For a `thinvolume`, `vgname` is
    `GROUP/POOL`. `force` wipes what an earlier volume has left in its place. Further keywords are
    options of `lvcreate`, such as `stripes`.

    Example: salt 'db1' lvm.lvcreate logs data size=10G
    """
    lvname, vgname = name_of(lvname, "lvname"), one_word(vgname, "vgname")
    option, amount = _amount(size, extents)
    if thinvolume and thinpool:
        raise ArgumentError("Please set only one of thinvolume or thinpool to True")
    if thinvolume and extents:
        raise ArgumentError("Thin volume size cannot be specified as extents")
    words = ["--thinpool" if thinpool else "--name", lvname]
    words += ["--thin", "--virtualsize", amount] if thinvolume else [option, amount]
    words += ["--snapshot", f"{vgname}/{snapshot}"] if snapshot else [vgname]
    words += [operand(device, "pv") for device in pv if device]
    lvm("lvcreate", *words, *options(kwargs, _OPTIONS, _SWITCHES), yes=force)
    said = f'Logical volume "{lvname}" created.'
    return {**lvdisplay(ctx, volume_path(vgname, lvname)), "Output from lvcreate": said}


@execution("lvm.lvremove", effect="writes")
def lvremove(ctx: Context, lvname: str, vgname: str, force: bool = True) -> str:
    """Remove a logical volume with its data. One that is in use is refused.

    Example: salt 'db1' lvm.lvremove logs data
    """
    lvm("lvremove", f"{name_of(vgname, 'vgname')}/{name_of(lvname, 'lvname')}", yes=force)
    return f'Logical volume "{lvname}" successfully removed'


@execution("lvm.lvresize", effect="writes")
def lvresize(
    ctx: Context,
    size: Any = None,
    lvpath: str = "",
    extents: Any = None,
    force: bool = False,
    resizefs: bool = False,
) -> dict[str, str]:
    """Resize a logical volume and, with `resizefs`, its file system. To shrink it, set `force`.

    Example: salt 'db1' lvm.lvresize +5G /dev/data/logs resizefs=True
    """
    words = _resizing(size, lvpath, extents, resizefs)
    if force:
        lvm("lvresize", *words, "--force", yes=True)
    elif str(size or extents).startswith("-"):
        raise CommandError(REDUCING_NEEDS_FORCE)
    else:  # `lvresize` would shrink an inactive volume without asking
        lvm("lvextend", *words)
    return {"Output from lvresize": f'Logical volume "{lvpath}" successfully resized.'}


@execution("lvm.lvextend", effect="writes")
def lvextend(
    ctx: Context,
    size: Any = None,
    lvpath: str = "",
    extents: Any = None,
    force: bool = False,
    resizefs: bool = False,
) -> dict[str, str]:
    """Grow a logical volume and, with `resizefs`, its file system.

    Example: salt 'db1' lvm.lvextend lvpath=/dev/data/logs extents=+100%FREE
    """
    lvm("lvextend", *_resizing(size, lvpath, extents, resizefs), yes=force)
    return {"Output from lvextend": f'Logical volume "{lvpath}" successfully extended.'}


def volume_path(vgname: Any, lvname: str) -> str:
    group = one_word(vgname, "vgname").partition("/")[0]
    return f"/dev/{name_of(group, 'vgname')}/{name_of(lvname, 'logical volume')}"


def _resizing(size: Any, lvpath: str, extents: Any, resizefs: bool) -> list[str]:
    words = [*_amount(size, extents), operand(lvpath, "lvpath")]
    return [*words, "--resizefs"] if resizefs else words


def _amount(size: Any, extents: Any) -> tuple[str, str]:
    if bool(size) == bool(extents):
        raise ArgumentError("Please specify one of size or extents, and only one")
    return ("--size", str(size)) if size else ("--extents", str(extents))
