"""Changing physical volumes and volume groups."""

from typing import Any

from saltern.errors import CommandError
from saltern.modules.disk.devices import require_empty
from saltern.modules.lvm.reports import pvdisplay, vgdisplay
from saltern.modules.lvm.tool import device_list, lvm, name_of, options
from saltern.registry import Context, ReadContext, execution
from saltern.registry.types import Names

PV_SIGNATURE = "LVM2_member"

_PV_OPTIONS = (
    "dataalignment dataalignmentoffset labelsector metadatacopies metadataignore metadatasize "
    "pvmetadatacopies restorefile setphysicalvolumesize"
)
_VG_OPTIONS = (
    "addtag alloc autobackup clustered maxlogicalvolumes maxphysicalvolumes metadatacopies "
    "metadatatype physicalextentsize vgmetadatacopies zero"
)


@execution("lvm.pvcreate", effect="writes")
def pvcreate(
    ctx: Context, devices: Names, override: bool = True, force: bool = False, **kwargs: Any
) -> bool:
    """Make devices physical volumes. One that holds data is refused unless `force` is set.

    One that is a physical volume already is left alone or, without `override`, is an error.
    Further keywords are options of `pvcreate`, such as `dataalignment`.

    Example: salt 'db1' lvm.pvcreate /dev/sdb,/dev/sdc
    """
    more = options(kwargs, _PV_OPTIONS, "norestorefile")
    if new := _select(ctx, devices, are_volumes=False, skip_others=override):
        if not force:
            require_empty(ctx, new)
        lvm("pvcreate", *new, *more, yes=force)
    return True


@execution("lvm.pvremove", effect="writes")
def pvremove(ctx: Context, devices: Names, override: bool = True, force: bool = True) -> bool:
    """Remove LVM's label from devices. One that belongs to a group is always refused.

    Example: salt 'db1' lvm.pvremove /dev/sdb
    """
    if volumes := _select(ctx, devices, are_volumes=True, skip_others=override):
        lvm("pvremove", *volumes, yes=force)
    return True


@execution("lvm.pvresize", effect="writes")
def pvresize(ctx: Context, devices: Names, override: bool = True, force: bool = True) -> bool:
    """Fit physical volumes to the present size of their devices.

    Example: salt 'db1' lvm.pvresize /dev/sdb
    """
    if volumes := _select(ctx, devices, are_volumes=True, skip_others=override):
        lvm("pvresize", *volumes, yes=force)
    return True


@execution("lvm.vgcreate", effect="writes")
def vgcreate(
    ctx: Context, vgname: str, devices: Names, force: bool = False, **kwargs: Any
) -> dict[str, Any]:
    """Create a volume group. A device that holds data is refused unless `force` is set.

    Further keywords are options of `vgcreate`, such as `physicalextentsize`.

    Example: salt 'db1' lvm.vgcreate data /dev/sdb,/dev/sdc
    """
    _add_devices(ctx, "vgcreate", vgname, devices, force, *options(kwargs, _VG_OPTIONS))
    said = f'Volume group "{vgname}" successfully created'
    return {**vgdisplay(ctx, vgname), "Output from vgcreate": said}


@execution("lvm.vgextend", effect="writes")
def vgextend(ctx: Context, vgname: str, devices: Names, force: bool = False) -> dict[str, str]:
    """Add devices to a volume group. One that holds data is refused unless `force` is set.

    Example: salt 'db1' lvm.vgextend data /dev/sdd
    """
    _add_devices(ctx, "vgextend", vgname, devices, force)
    return {"Output from vgextend": f'Volume group "{vgname}" successfully extended'}


@execution("lvm.vgremove", effect="writes")
def vgremove(ctx: Context, vgname: str, force: bool = False) -> str:
    """Remove a volume group. If it has logical volumes, `force` must be set, and they are lost.

    Example: salt 'db1' lvm.vgremove data
    """
    vgname = name_of(vgname, "vgname")
    group = vgdisplay(ctx, vgname).get(vgname)
    if group and int(group["Current Logical Volumes"]) and not force:
        raise CommandError(f"{vgname} has logical volumes. To remove them too, set force=True")
    lvm("vgremove", vgname, yes=force)
    return f'Volume group "{vgname}" successfully removed'


def _add_devices(
    ctx: Context, command: str, vgname: str, devices: Names, force: bool, *more: str
) -> None:
    words = [name_of(vgname, "vgname"), *device_list(devices), *more]
    if not force:  # LVM itself refuses a physical volume of another group
        require_empty(ctx, devices, allowed=[PV_SIGNATURE])
    lvm(command, *words, yes=force)


def _select(ctx: ReadContext, devices: Names, are_volumes: bool, skip_others: bool) -> list[str]:
    selected = []
    for device in device_list(devices):
        if bool(pvdisplay(ctx, device)) == are_volumes:
            selected.append(device)
        elif not skip_others:
            verb = "is not" if are_volumes else "is already"
            raise CommandError(f"{device} {verb} a physical volume")
    return selected
