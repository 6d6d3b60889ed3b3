"""Applying a change in waves."""
