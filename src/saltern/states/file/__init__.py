"""The `file.*` states."""
