"""User accounts: reading them, and changing them through the platform's tools."""
