"""User accounts: reading them, and changing them through shadow-utils."""
