"""Applying a change in waves, and halting at the first sign of harm."""
