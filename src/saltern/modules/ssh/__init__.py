"""OpenSSH's files of public keys."""
