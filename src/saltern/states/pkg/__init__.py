"""The pkg states."""
