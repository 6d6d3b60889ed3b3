"""The `archive.*` execution functions, and the reading and unpacking of archives."""
