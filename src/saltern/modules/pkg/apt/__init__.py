"""The provider for Debian and its relatives."""
