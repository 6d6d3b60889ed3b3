"""Kernel modules. In their names, "-" and "_" are the same."""
