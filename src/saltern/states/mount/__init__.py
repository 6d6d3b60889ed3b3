"""The states of mounts, swap and the fstab."""
