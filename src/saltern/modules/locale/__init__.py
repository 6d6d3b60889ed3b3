"""The locales that a host has, and its default one."""
