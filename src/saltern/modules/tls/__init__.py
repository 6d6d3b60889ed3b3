"""A small certificate authority in a folder, laid out as by Salt's `tls` module."""
