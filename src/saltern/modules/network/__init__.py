"""This host's addresses, routes and sockets, and arithmetic on addresses."""
