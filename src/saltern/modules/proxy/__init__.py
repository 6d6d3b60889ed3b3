"""The session between a proxy minion and its device."""
