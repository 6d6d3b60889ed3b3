"""The `file.*` execution functions, and the sources that files come from."""
