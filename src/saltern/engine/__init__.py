"""Compiling, ordering and running states."""
