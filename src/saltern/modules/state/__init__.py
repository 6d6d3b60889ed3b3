"""Compiling and running states."""
