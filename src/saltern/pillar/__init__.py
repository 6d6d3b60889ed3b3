"""Rendering one minion's pillar: all of it, or an error."""
