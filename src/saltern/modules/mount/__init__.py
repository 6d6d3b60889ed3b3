"""Mounted file systems, swap, and the fstab."""
