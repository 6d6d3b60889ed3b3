"""What the daemons share: their life cycle, their Unix sockets and their worker processes."""
