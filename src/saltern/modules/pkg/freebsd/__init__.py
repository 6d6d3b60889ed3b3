"""The provider for FreeBSD."""
