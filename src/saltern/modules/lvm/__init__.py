"""LVM: physical volumes, volume groups and logical volumes."""
