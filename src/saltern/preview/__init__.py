"""Compiling a host's highstate without running it, and comparing two such compiles."""
