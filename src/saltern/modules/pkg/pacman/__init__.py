"""The provider for Arch Linux and its relatives."""
