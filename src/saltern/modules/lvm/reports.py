"""What LVM has."""

import os

from saltern.modules.lvm.tool import display, lvm
from saltern.registry import ReadContext, execution

Report = dict[str, dict[str, str]]

_PV_FIELDS = (
    "Physical Volume Device",
    "Volume Group Name",
    "Physical Volume Size (kB)",
    "Internal Physical Volume Number",
    "Physical Volume Status",
    "Physical Volume (not) Allocatable",
    "Current Logical Volumes Here",
    "Physical Extent Size (kB)",
    "Total Physical Extents",
    "Free Physical Extents",
    "Allocated Physical Extents",
)
_VG_FIELDS = (
    "Volume Group Name",
    "Volume Group Access",
    "Volume Group Status",
    "Internal Volume Group Number",
    "Maximum Logical Volumes",
    "Current Logical Volumes",
    "Open Logical Volumes",
    "Maximum Logical Volume Size",
    "Maximum Physical Volumes",
    "Current Physical Volumes",
    "Actual Physical Volumes",
    "Volume Group Size (kB)",
    "Physical Extent Size (kB)",
    "Total Physical Extents",
    "Allocated Physical Extents",
    "Free Physical Extents",
    "UUID",
)
_LV_FIELDS = (
    "Logical Volume Name",
    "Volume Group Name",
    "Logical Volume Access",
    "Logical Volume Status",
    "Internal Logical Volume Number",
    "Open Logical Volumes",
    "Logical Volume Size",
    "Current Logical Extents Associated",
    "Allocated Logical Extents",
    "Allocation Policy",
    "Read Ahead Sectors",
    "Major Device Number",
    "Minor Device Number",
)


@execution("lvm.version", effect="reads")
def version(ctx: ReadContext) -> str:
    """Give the version of LVM.

    Example: salt '*' lvm.version
    """
    return fullversion(ctx)["LVM version"]


@execution("lvm.fullversion", effect="reads")
def fullversion(ctx: ReadContext) -> dict[str, str]:
    """Give the versions of LVM, its library and the kernel's driver.

    Example: salt '*' lvm.fullversion
    """
    lines = (line.partition(":") for line in lvm("version").stdout.splitlines())
    return {key.strip(): value.strip() for key, _, value in lines}


@execution("lvm.pvdisplay", effect="reads")
def pvdisplay(
    ctx: ReadContext, pvname: str = "", real: bool = False, quiet: bool = False
) -> Report:
    """Describe each physical volume, or one. `real` resolves the links in their names.

    Example: salt '*' lvm.pvdisplay /dev/sdb
    """
    found = display("pvdisplay", pvname, _PV_FIELDS, more=1)
    if not real:
        return found
    resolved = ((os.path.realpath(device), facts) for device, facts in found.items())
    return {path: facts | {"Real Physical Volume Device": path} for path, facts in resolved}


@execution("lvm.vgdisplay", effect="reads")
def vgdisplay(ctx: ReadContext, vgname: str = "", quiet: bool = False) -> Report:
    """Describe each volume group, or one.

    Example: salt '*' lvm.vgdisplay data
    """
    return display("vgdisplay", vgname, _VG_FIELDS)


@execution("lvm.lvdisplay", effect="reads")
def lvdisplay(ctx: ReadContext, lvname: str = "", quiet: bool = False) -> Report:
    """Describe each logical volume, or one. Sizes are in sectors of 512 bytes.

    Example: salt '*' lvm.lvdisplay /dev/data/logs
    """
    return display("lvdisplay", lvname, _LV_FIELDS)
