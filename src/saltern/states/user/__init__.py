"""The states of user accounts."""
