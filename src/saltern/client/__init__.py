"""Talking to a daemon on this host, through its Unix socket."""
