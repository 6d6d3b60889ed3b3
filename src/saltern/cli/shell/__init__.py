"""Completion and manual pages, both made from the commands' own parsers."""
